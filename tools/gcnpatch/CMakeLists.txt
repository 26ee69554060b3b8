cmake_minimum_required(VERSION 3.18)
project(gcnpatch VERSION 0.1.0 LANGUAGES C
	DESCRIPTION "Replaces an AMD GPU kernel's machine code inside its binary")

option(BUILD_TESTING "Build the tests" ON)
option(IBWEAVE_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Werror)
add_compile_definitions(_GNU_SOURCE)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GCNPATCH_LIBS REQUIRED IMPORTED_TARGET libelf libzstd zlib libmd)
pkg_search_module(GCNPATCH_MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)
pkg_check_modules(GCNPATCH_JANSSON REQUIRED IMPORTED_TARGET jansson)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)

# The library's code, compiled with extra options that also reach whatever links it.
function(gcnpatch_objects name)
	add_library(${name} OBJECT ${library_sources})
	set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
	target_include_directories(${name} PUBLIC
		${gcnpatch_SOURCE_DIR}/include ${gcnpatch_SOURCE_DIR}/src)
	target_link_libraries(${name} PUBLIC PkgConfig::GCNPATCH_LIBS PkgConfig::GCNPATCH_MSGPACK)
	target_compile_options(${name} PUBLIC ${ARGN})
	target_link_options(${name} PUBLIC ${ARGN})
endfunction()

gcnpatch_objects(gcnpatch-objects)

add_library(gcnpatch-library SHARED)
target_link_libraries(gcnpatch-library PRIVATE gcnpatch-objects)
target_link_options(gcnpatch-library PRIVATE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/gcnpatch.map)
set_target_properties(gcnpatch-library PROPERTIES
	OUTPUT_NAME gcnpatch VERSION ${PROJECT_VERSION} SOVERSION 0)

# The command carries the library's code, so it runs from wherever it is copied.
add_executable(gcnpatch ${command_sources})
target_compile_definitions(gcnpatch PRIVATE GCNPATCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(gcnpatch PRIVATE gcnpatch-objects PkgConfig::GCNPATCH_JANSSON)

install(TARGETS gcnpatch gcnpatch-library)
install(FILES include/gcnpatch.h TYPE INCLUDE)
install(FILES data/gcnpatch.bash RENAME gcnpatch
	DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pkgconfig_to_include ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(data/gcnpatch.pc.in gcnpatch.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gcnpatch.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

find_program(SCDOC scdoc)
if(SCDOC)
	set(manual ${CMAKE_CURRENT_SOURCE_DIR}/gcnpatch.1.scd)
	add_custom_command(OUTPUT gcnpatch.1 DEPENDS ${manual}
		COMMAND ${SCDOC} < ${manual} > gcnpatch.1)
	add_custom_target(gcnpatch-manual ALL DEPENDS gcnpatch.1)
	install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gcnpatch.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
else()
	message(STATUS "scdoc is missing, so gcnpatch(1) is not built")
endif()

if(BUILD_TESTING)
	enable_testing()
	add_subdirectory(tests)
endif()
add_subdirectory(fuzz)
