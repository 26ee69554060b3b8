# Each NAME.c makes one classic mistake, and is built as build/examples/bugs/NAME. To see it named:
#
#   ibweave run --explain build/examples/bugs/NAME
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(bug-setup STATIC lib/setup.c)
target_compile_options(bug-setup PUBLIC -O1 -Wall -Wextra -Werror)
target_link_libraries(bug-setup PUBLIC PkgConfig::EXAMPLE_DEPS)

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
	get_filename_component(name ${source} NAME_WE)
	add_executable(bug-${name} ${source})
	set_target_properties(bug-${name} PROPERTIES OUTPUT_NAME ${name})
	target_link_libraries(bug-${name} bug-setup)
endforeach()
