cmake_minimum_required(VERSION 3.18)
project(bpflines VERSION 0.1.0 LANGUAGES C
	DESCRIPTION "Profiles of BPF programs by source line")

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
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
pkg_check_modules(BPFLINES_DEPS REQUIRED IMPORTED_TARGET libbpf>=1.0 libzstd)
pkg_check_modules(BPFLINES_COMMAND_DEPS REQUIRED IMPORTED_TARGET jansson libdw libelf zlib)
# Only its header: cli/disassembler.c loads the library when it is needed.
pkg_check_modules(BPFLINES_CAPSTONE REQUIRED capstone>=4)
find_program(SCDOC scdoc REQUIRED)

# The tests and the fuzzer build these two again, with their own instrumentation.
function(bpflines_add_library target)
	file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/*.c)
	add_library(${target} STATIC ${sources})
	target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include)
	target_link_libraries(${target} PUBLIC PkgConfig::BPFLINES_DEPS)
endfunction()

function(bpflines_add_command target library)
	file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/*.c)
	add_executable(${target} ${sources})
	target_compile_definitions(${target} PRIVATE BPFLINES_VERSION="${PROJECT_VERSION}")
	target_include_directories(${target} SYSTEM PRIVATE ${BPFLINES_CAPSTONE_INCLUDE_DIRS})
	target_link_libraries(${target} ${library} PkgConfig::BPFLINES_COMMAND_DEPS ${CMAKE_DL_LIBS})
endfunction()

bpflines_add_library(bpflines-library)
set_target_properties(bpflines-library PROPERTIES
	OUTPUT_NAME bpflines POSITION_INDEPENDENT_CODE ON)
bpflines_add_command(bpflines bpflines-library)

set(manual ${PROJECT_BINARY_DIR}/bpflines.1)
add_custom_command(OUTPUT ${manual}
	COMMAND ${SCDOC} < ${PROJECT_SOURCE_DIR}/doc/bpflines.1.scd > ${manual}
	DEPENDS doc/bpflines.1.scd)
add_custom_target(bpflines-manual ALL DEPENDS ${manual})

# The pkg-config file finds the rest from its own place, so an installed tree can be moved.
file(RELATIVE_PATH include_from_pc
	${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(lib/bpflines.pc.in bpflines.pc @ONLY)

install(TARGETS bpflines bpflines-library)
install(FILES include/bpflines.h TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/bpflines.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES cli/completion.bash RENAME bpflines
	DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

if(BUILD_TESTING)
	enable_testing()
	add_subdirectory(tests)
endif()
if(IBWEAVE_FUZZ)
	add_subdirectory(fuzz)
endif()
