# Each NAME.c is an ordinary rdma-core program, built as build/examples/NAME.
pkg_check_modules(EXAMPLE_DEPS REQUIRED IMPORTED_TARGET libibverbs libmlx5 librdmacm)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
	get_filename_component(name ${source} NAME_WE)
	add_executable(example-${name} ${source})
	set_target_properties(example-${name} PROPERTIES OUTPUT_NAME ${name})
	target_compile_options(example-${name} PRIVATE -Wall -Wextra -Werror)
	target_link_libraries(example-${name} PkgConfig::EXAMPLE_DEPS)
endforeach()

file(GLOB bugs CONFIGURE_DEPENDS bugs/CMakeLists.txt)
if(bugs)
	add_subdirectory(bugs)
endif()
