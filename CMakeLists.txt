cmake_minimum_required(VERSION 3.18)
project(ibweave VERSION 0.1.0 LANGUAGES C
	DESCRIPTION "An InfiniBand or RoCE fabric in user space")

option(BUILD_TESTING "Build the tests" ON)
option(IBWEAVE_TOOLS "Build gcnpatch and bpflines" ON)
option(IBWEAVE_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
if(BUILD_TESTING)
	enable_testing()
endif()

add_subdirectory(src)
if(BUILD_TESTING)
	add_subdirectory(tests)
endif()

file(GLOB parts CONFIGURE_DEPENDS
	bench/CMakeLists.txt examples/CMakeLists.txt fuzz/CMakeLists.txt man/CMakeLists.txt
	examples/mpi/CMakeLists.txt packaging/CMakeLists.txt)
if(IBWEAVE_TOOLS)
	file(GLOB tools CONFIGURE_DEPENDS tools/*/CMakeLists.txt)
endif()
foreach(list_file IN LISTS parts tools)
	get_filename_component(folder ${list_file} DIRECTORY)
	add_subdirectory(${folder})
endforeach()
