pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(RDMA REQUIRED IMPORTED_TARGET libibverbs libmlx5 librdmacm libibumad)
find_program(BATS bats REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

# unit/: cmocka programs, linked with a copy of the product that is built with sanitizers. It is an
# archive, so a test gets only the files that it calls.
set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
sources_in(product ${in_both} ${in_daemon})
list(FILTER product EXCLUDE REGEX "/src/daemon/[^/]*$")
add_library(ibweave-sanitized STATIC ${product})
target_compile_options(ibweave-sanitized PUBLIC ${sanitize} -O1 -g1)
target_compile_definitions(ibweave-sanitized PUBLIC IBWEAVE_DEBUG)
target_link_options(ibweave-sanitized PUBLIC ${sanitize} LINKER:-u,ib_link_layer,-u,eth_link_layer)
pkg_check_modules(DAEMON_DEPS REQUIRED IMPORTED_TARGET libuv jansson libibmad)
target_link_libraries(ibweave-sanitized PUBLIC ibweave-flags PkgConfig::DAEMON_DEPS)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
foreach(source IN LISTS unit_tests)
	get_filename_component(name ${source} NAME_WE)
	add_executable(unit-${name} ${source})
	target_link_libraries(unit-${name} ibweave-sanitized PkgConfig::CMOCKA Threads::Threads)
	add_test(NAME unit-${name} COMMAND unit-${name})
	set_tests_properties(unit-${name} PROPERTIES TIMEOUT 120)
endforeach()

# verbs/: programs for the stock libraries, which e2e/ runs on a fabric. They share verbs/lib/.
file(GLOB helpers CONFIGURE_DEPENDS verbs/lib/*.c)
if(helpers)
	add_library(verbs-helpers STATIC ${helpers})
	target_link_libraries(verbs-helpers PUBLIC ibweave-flags PkgConfig::RDMA PkgConfig::CMOCKA)
	set(helper_library verbs-helpers)
endif()
file(GLOB verbs_tests CONFIGURE_DEPENDS verbs/*.c)
foreach(source IN LISTS verbs_tests)
	get_filename_component(name ${source} NAME_WE)
	add_executable(verbs-${name} ${source})
	target_compile_options(verbs-${name} PRIVATE -O1)
	target_link_libraries(verbs-${name} ${helper_library} ibweave-flags PkgConfig::RDMA
		PkgConfig::CMOCKA Threads::Threads)
endforeach()

# The preload library once more, with ThreadSanitizer and the check of the lock order.
sources_in(preloaded ${in_both} ${in_program})
add_library(ibweave-tsan MODULE ${preloaded})
target_compile_definitions(ibweave-tsan PRIVATE IBWEAVE_DEBUG)
# gcc warns that the sanitizer does not understand fences.
target_compile_options(ibweave-tsan PRIVATE -fsanitize=thread -O1 -g1 -U_FORTIFY_SOURCE
	-fno-delete-null-pointer-checks $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
target_link_options(ibweave-tsan PRIVATE -fsanitize=thread LINKER:-Bsymbolic-functions
	LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/preload/versions.map)
target_link_libraries(ibweave-tsan PRIVATE ibweave-flags)
set_target_properties(ibweave-tsan PROPERTIES C_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)

add_executable(verbs-threads-tsan verbs/threads.c)
target_compile_options(verbs-threads-tsan PRIVATE -fsanitize=thread -O1)
target_link_options(verbs-threads-tsan PRIVATE -fsanitize=thread)
target_link_libraries(verbs-threads-tsan verbs-helpers Threads::Threads)
set_target_properties(verbs-threads-tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB e2e_tests CONFIGURE_DEPENDS e2e/*.bats)
foreach(source IN LISTS e2e_tests)
	get_filename_component(name ${source} NAME_WE)
	add_test(NAME e2e-${name} COMMAND ${BATS} --print-output-on-failure ${source})
	set_tests_properties(e2e-${name} PROPERTIES
		TIMEOUT 400 ENVIRONMENT IBWEAVE_BUILD=${CMAKE_BINARY_DIR})
endforeach()

foreach(name IN ITEMS verbs linux rdma_cm faults strict middleware soak)
	add_test(NAME roce-${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/e2e/on-roce ${name})
	set_tests_properties(roce-${name} PROPERTIES
		TIMEOUT 400 ENVIRONMENT IBWEAVE_BUILD=${CMAKE_BINARY_DIR})
endforeach()

# programs/: e2e/programs.bats builds these in its own ways. The target tells lint how to read them.
file(GLOB programs CONFIGURE_DEPENDS programs/*.c)
add_library(test-programs OBJECT EXCLUDE_FROM_ALL ${programs})

add_library(no-ioctl MODULE shims/no_ioctl.c)
target_link_libraries(no-ioctl ibweave-flags)
add_library(rping-exit MODULE shims/rping_exit.c)
target_link_libraries(rping-exit ibweave-flags)

add_test(NAME layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers ${CMAKE_BINARY_DIR} ${folders})
