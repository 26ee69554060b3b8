# One libFuzzer program, fuzz-NAME, for each NAME.c. scripts/fuzz builds and runs them.
file(GLOB targets CONFIGURE_DEPENDS *.c)
pkg_check_modules(DAEMON_DEPS REQUIRED IMPORTED_TARGET libuv jansson libibmad)

if(NOT IBWEAVE_FUZZ)
	# They are compiled all the same, so that they keep up with the product and lint sees them.
	add_library(ibweave-fuzz-objects OBJECT ${targets})
	target_link_libraries(ibweave-fuzz-objects PRIVATE ibweave-flags PkgConfig::DAEMON_DEPS)
	return()
endif()
if(NOT CMAKE_C_COMPILER_ID MATCHES Clang)
	message(FATAL_ERROR "IBWEAVE_FUZZ needs clang")
endif()

# All of the daemon. Objects rather than an archive, which would leave out the files that are
# reached only through the tables of base/registry.h.
set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
sources_in(product ${in_both} ${in_daemon})
add_library(ibweave-instrumented OBJECT ${product})
target_compile_definitions(ibweave-instrumented PUBLIC IBWEAVE_DEBUG)
target_compile_options(ibweave-instrumented PUBLIC ${sanitize} -fsanitize=fuzzer-no-link -O1 -g1)
target_link_libraries(ibweave-instrumented PUBLIC ibweave-flags PkgConfig::DAEMON_DEPS)

foreach(source IN LISTS targets)
	get_filename_component(name ${source} NAME_WE)
	add_executable(fuzz-${name} ${source})
	target_link_libraries(fuzz-${name} PRIVATE ibweave-instrumented)
	target_link_options(fuzz-${name} PRIVATE ${sanitize} -fsanitize=fuzzer)
endforeach()
