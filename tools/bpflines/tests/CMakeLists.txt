pkg_check_modules(BPFLINES_CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(BATS bats REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)

# support/ writes recordings from the formats' descriptions, and shares no code with the library.
add_library(bpflines-writer STATIC
	support/blocks.c support/bytes.c support/container.c support/demo.c support/programs.c
	support/recorder.c)
target_include_directories(bpflines-writer PUBLIC support)
target_link_libraries(bpflines-writer PUBLIC PkgConfig::BPFLINES_DEPS)
add_executable(bpflines-fake support/fake.c)
target_link_libraries(bpflines-fake bpflines-writer)
add_executable(bpflines-workload ../bench/workload.c)
target_link_libraries(bpflines-workload bpflines-writer)

# Never built: kernel.bats compiles them for BPF. This only shows them to the linters.
add_library(bpflines-sieve OBJECT EXCLUDE_FROM_ALL data/nest.bpf.c data/sieve.bpf.c)

# Every test runs a copy of the product that is built with sanitizers.
set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
bpflines_add_library(bpflines-sanitized-library)
target_compile_options(bpflines-sanitized-library PUBLIC ${sanitize} -O1 -g1)
target_link_options(bpflines-sanitized-library PUBLIC ${sanitize})
bpflines_add_command(bpflines-sanitized bpflines-sanitized-library)

add_library(bpflines-reading STATIC support/reading.c)
target_link_libraries(bpflines-reading PUBLIC
	bpflines-sanitized-library bpflines-writer PkgConfig::BPFLINES_CMOCKA)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
foreach(source IN LISTS unit_tests)
	get_filename_component(name ${source} NAME_WE)
	add_executable(bpflines-unit-${name} ${source})
	target_link_libraries(bpflines-unit-${name} bpflines-reading)
	add_test(NAME bpflines-unit-${name} COMMAND bpflines-unit-${name})
	set_tests_properties(bpflines-unit-${name} PROPERTIES TIMEOUT 120)
endforeach()
target_link_options(bpflines-unit-block_fetch PRIVATE -Wl,--wrap=bpf_obj_get_info_by_fd)
target_sources(bpflines-unit-damage PRIVATE ../fuzz/file.c)
target_sources(bpflines-unit-inlining PRIVATE
	../cli/inlining.c ../cli/object.c ../cli/object_dwarf.c ../cli/output.c ../cli/path.c)
target_link_libraries(bpflines-unit-inlining PkgConfig::BPFLINES_COMMAND_DEPS)

file(GLOB cli_tests CONFIGURE_DEPENDS cli/*.bats)
foreach(source IN LISTS cli_tests)
	get_filename_component(name ${source} NAME_WE)
	add_test(NAME bpflines-cli-${name} COMMAND ${BATS} --print-output-on-failure ${source})
	set_tests_properties(bpflines-cli-${name} PROPERTIES TIMEOUT 120 ENVIRONMENT
		"BPFLINES_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};BPFLINES_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
