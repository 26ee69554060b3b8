pkg_check_modules(DAEMON_DEPS REQUIRED IMPORTED_TARGET libuv jansson libibmad)

add_library(ibweave-flags INTERFACE)
target_include_directories(ibweave-flags INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(ibweave-flags INTERFACE _GNU_SOURCE)
target_compile_options(ibweave-flags INTERFACE
	-Wall -Wextra -Werror -Wno-unused-parameter -Wshadow -Wmissing-prototypes -Wformat=2
	-fno-strict-aliasing -UNDEBUG)

# A folder is one library, and includes only folders that come before it here. They are object
# libraries because most files are reached only through the tables of base/registry.h.
set(in_both base wire cq proto trace fabric objects connectx transport)
set(in_program preload)
set(in_command topology mad agents uapi daemon cli)

foreach(folder IN LISTS in_both in_program in_command)
	file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
	if(NOT sources)
		continue()
	endif()
	add_library(ibweave-${folder} OBJECT ${sources})
	target_link_libraries(ibweave-${folder} PUBLIC ibweave-flags)
	set_target_properties(ibweave-${folder} PROPERTIES
		POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
	if(folder IN_LIST in_command)
		target_link_libraries(ibweave-${folder} PUBLIC PkgConfig::DAEMON_DEPS)
	endif()
	if(NOT folder IN_LIST in_command)
		list(APPEND program_parts ibweave-${folder})
	endif()
	if(NOT folder IN_LIST in_program)
		list(APPEND command_parts ibweave-${folder})
	endif()
endforeach()

# Fortified headers would turn the functions that it defines into inline wrappers.
# It must also pass on the null pointers that those headers declare impossible.
target_compile_options(ibweave-preload PRIVATE -U_FORTIFY_SOURCE -fno-delete-null-pointer-checks)

# Programs and a daemon share memory, so they work together only if built from the same layouts.
list(TRANSFORM in_both APPEND "/*.h" OUTPUT_VARIABLE patterns)
file(GLOB shared_headers CONFIGURE_DEPENDS ${patterns})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shared_headers})
foreach(header IN LISTS shared_headers)
	file(SHA1 ${header} hash)
	string(SHA1 layout "${layout}${hash}")
endforeach()
string(SUBSTRING ${layout} 0 8 layout)
configure_file(proto/version.h.in ${CMAKE_BINARY_DIR}/include/proto/version.h)
target_include_directories(ibweave-flags INTERFACE ${CMAKE_BINARY_DIR}/include)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(cli/library.c PROPERTIES
	COMPILE_DEFINITIONS IBWEAVE_LIBRARY="${bin_to_lib}/ibweave/libibweave.so")

add_library(libibweave MODULE)
target_link_libraries(libibweave PRIVATE ${program_parts})
# When one interposer calls another, a sanitizer's of the same name must not lead back to the first.
target_link_options(libibweave PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(libibweave PROPERTIES
	OUTPUT_NAME ibweave
	LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin/${bin_to_lib}/ibweave)
install(TARGETS libibweave DESTINATION ${CMAKE_INSTALL_LIBDIR}/ibweave)

add_executable(ibweave)
target_link_libraries(ibweave PRIVATE ${command_parts})
install(TARGETS ibweave)

pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET libpcap)
add_library(pcap-writer MODULE cli/pcap/writer.c)
target_link_libraries(pcap-writer PRIVATE ibweave-flags PkgConfig::PCAP)
set_target_properties(pcap-writer PROPERTIES
	PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin/${bin_to_lib}/ibweave)
add_dependencies(ibweave pcap-writer)
install(TARGETS pcap-writer DESTINATION ${CMAKE_INSTALL_LIBDIR}/ibweave)
