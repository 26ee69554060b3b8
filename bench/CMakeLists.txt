pkg_check_modules(VERBS REQUIRED IMPORTED_TARGET libibverbs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(bench-baseline baseline.c)
target_link_libraries(bench-baseline ibweave-flags)

add_executable(bench-many-qps many_qps.c)
target_link_libraries(bench-many-qps ibweave-flags PkgConfig::VERBS)

add_executable(bench-registration registration.c)
target_link_libraries(bench-registration ibweave-flags PkgConfig::VERBS pthread)

add_executable(bench-sockets sockets.c)
target_link_libraries(bench-sockets ibweave-flags)
