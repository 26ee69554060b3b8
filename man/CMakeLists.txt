find_program(SCDOC scdoc REQUIRED)

add_custom_command(OUTPUT ibweave.1
	COMMAND ${SCDOC} < ${CMAKE_CURRENT_SOURCE_DIR}/ibweave.1.scd > ibweave.1
	DEPENDS ibweave.1.scd)
add_custom_target(ibweave-manual ALL DEPENDS ibweave.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ibweave.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
