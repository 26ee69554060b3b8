install(FILES ibweave.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
	RENAME ibweave)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
	DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples
	DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME ${PROJECT_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The ibweave project")
set(CPACK_PACKAGE_DESCRIPTION
"Unmodified rdma-core programs (verbs, rdma_cm, OpenSM, the diagnostics,
perftest, UCX, MPI) run on it with no adapter, kernel module or root.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libibverbs loads the mlx5 provider at run time, so no binary names it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS ibverbs-providers)
# bpflines loads Capstone only for --asm, so dpkg-shlibdeps does not see it.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ibverbs-utils, libcapstone4")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "infiniband-diags, opensm, perftest, rdmacm-utils")

include(CPack)
