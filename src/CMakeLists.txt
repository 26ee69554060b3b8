pkg_check_modules(DAEMON_DEPS REQUIRED IMPORTED_TARGET libuv jansson libibmad)

add_library(ibweave-flags INTERFACE)
target_include_directories(ibweave-flags INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(ibweave-flags INTERFACE _GNU_SOURCE $<$<CONFIG:Debug>:IBWEAVE_DEBUG>)
target_compile_options(ibweave-flags INTERFACE
	-Wall -Wextra -Werror -Wno-unused-parameter -Wshadow -Wmissing-prototypes -Wformat=2
	-fno-strict-aliasing -UNDEBUG)

# A folder is one library, and uses only folders that come before it here: tests/layers checks that.
# They are object libraries because most files are reached only through base/registry.h's tables.
set(in_both base wire cq ipc shm mem net net/ib net/eth objects mlx5 debug
	transport transport/requester transport/responder carrier
	debug/capture debug/fault debug/strict carrier/udp)
set(in_program engine preload preload/pin preload/device preload/host preload/libc)
set(in_daemon netdev topology hca mad mgmt/sma mgmt/pma mgmt/sm mgmt/sa cm cma
	uapi uapi/sysfs uapi/uverbs uapi/devx uapi/umad uapi/ucma uapi/nldev
	daemon)
set(in_command ${in_daemon} cli)
set(folders ${in_both} ${in_program} ${in_command})

# For the tests and the fuzzers, which build the sources again in their own ways.
function(sources_in variable)
	list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c")
	file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
	set(${variable} ${sources} PARENT_SCOPE)
endfunction()
foreach(list IN ITEMS in_both in_program in_daemon folders)
	set(${list} ${${list}} PARENT_SCOPE)
endforeach()

foreach(folder IN LISTS folders)
	string(REPLACE / - library ibweave-${folder})
	sources_in(sources ${folder})
	add_library(${library} OBJECT ${sources})
	target_link_libraries(${library} PUBLIC ibweave-flags)
	set_target_properties(${library} PROPERTIES
		POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
	if(folder IN_LIST in_command)
		target_link_libraries(${library} PUBLIC PkgConfig::DAEMON_DEPS)
	else()
		list(APPEND program_parts ${library})
	endif()
	if(NOT folder IN_LIST in_program)
		list(APPEND command_parts ${library})
	endif()
	# Fortified headers would turn the functions that these define into inline wrappers. They
	# must also pass on the null pointers that those headers declare impossible.
	if(folder MATCHES ^preload)
		target_compile_options(${library} PRIVATE
			-U_FORTIFY_SOURCE -fno-delete-null-pointer-checks)
	endif()
endforeach()

# Programs and a daemon share memory, so they work together only if built from the same layouts.
list(TRANSFORM in_both APPEND "/*.h" OUTPUT_VARIABLE patterns)
file(GLOB shared_headers CONFIGURE_DEPENDS ${patterns})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shared_headers})
foreach(header IN LISTS shared_headers)
	file(SHA1 ${header} hash)
	string(SHA1 layout "${layout}${hash}")
endforeach()
string(SUBSTRING ${layout} 0 8 layout)
configure_file(ipc/version.h.in ${CMAKE_BINARY_DIR}/include/ipc/version.h)
target_include_directories(ibweave-flags INTERFACE ${CMAKE_BINARY_DIR}/include)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(cli/library.c PROPERTIES
	COMPILE_DEFINITIONS IBWEAVE_LIBRARY="${bin_to_lib}/ibweave/libibweave.so")

add_library(libibweave MODULE)
target_link_libraries(libibweave PRIVATE ${program_parts})
# When one interposer calls another, a sanitizer's of the same name must not lead back to the first.
target_link_options(libibweave PRIVATE LINKER:-Bsymbolic-functions)
# Lazy binding would take kilobytes of whichever stack makes the first call.
target_link_options(libibweave PRIVATE LINKER:-z,now)
target_link_options(libibweave PRIVATE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload/versions.map)
set_target_properties(libibweave PROPERTIES
	OUTPUT_NAME ibweave
	LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin/${bin_to_lib}/ibweave)
install(TARGETS libibweave DESTINATION ${CMAKE_INSTALL_LIBDIR}/ibweave)

add_executable(ibweave)
target_link_libraries(ibweave PRIVATE ${command_parts})
install(TARGETS ibweave)
add_custom_command(TARGET ibweave POST_BUILD
	COMMAND ${CMAKE_COMMAND} -E create_symlink ibweave ${CMAKE_BINARY_DIR}/bin/ibweave-rsh)
install(FILES ${CMAKE_BINARY_DIR}/bin/ibweave-rsh TYPE BIN)

pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET libpcap)
add_library(pcap-writer MODULE cli/pcap/writer.c)
target_link_libraries(pcap-writer PRIVATE ibweave-flags PkgConfig::PCAP)
set_target_properties(pcap-writer PROPERTIES
	PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin/${bin_to_lib}/ibweave)
add_dependencies(ibweave pcap-writer)
install(TARGETS pcap-writer DESTINATION ${CMAKE_INSTALL_LIBDIR}/ibweave)
