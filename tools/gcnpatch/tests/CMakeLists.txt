pkg_check_modules(GCNPATCH_CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(BATS bats)
find_program(GCNPATCH_TEST_NEW_MC llvm-mc-22 DOC "An llvm-mc that knows gfx950 and gfx1250")
find_program(GCNPATCH_TEST_CLANG clang DOC "The clang whose LLVM the tests use")

# All of LLVM's tools come from the folder that this clang really lives in.
get_filename_component(llvm_bin "${GCNPATCH_TEST_CLANG}" REALPATH)
get_filename_component(llvm_bin "${llvm_bin}" DIRECTORY)
get_filename_component(new_llvm_bin "${GCNPATCH_TEST_NEW_MC}" REALPATH)
get_filename_component(new_llvm_bin "${new_llvm_bin}" DIRECTORY)
set(fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures)
set(environment FIXTURES=${fixtures} LLVM_BIN=${llvm_bin} GCNPATCH_LLVM_MC=${llvm_bin}/llvm-mc
	NEW_LLVM_BIN=${new_llvm_bin} GCNPATCH=$<TARGET_FILE:gcnpatch> BUILD_DIR=${gcnpatch_BINARY_DIR})

function(gcnpatch_test name)
	add_test(NAME gcnpatch-${name} COMMAND ${ARGN})
	set_tests_properties(gcnpatch-${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
	if(name STREQUAL "fixtures")
		set_tests_properties(gcnpatch-${name} PROPERTIES FIXTURES_SETUP gcnpatch)
	else()
		set_tests_properties(gcnpatch-${name} PROPERTIES FIXTURES_REQUIRED gcnpatch)
	endif()
endfunction()

gcnpatch_test(fixtures ${CMAKE_CURRENT_SOURCE_DIR}/make-fixtures ${fixtures})
# make-fixtures compiles its own copy. This one is for the warnings and the linters.
add_library(gcnpatch-test-runtime OBJECT fixtures/runtime.c)

gcnpatch_objects(gcnpatch-sanitized -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
foreach(name IN ITEMS damage gfx6 insn rope sweep trace usage)
	add_executable(gcnpatch-test-${name} test_${name}.c)
	set_target_properties(gcnpatch-test-${name} PROPERTIES
		RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
	target_link_libraries(gcnpatch-test-${name} PRIVATE
		gcnpatch-sanitized PkgConfig::GCNPATCH_CMOCKA)
	gcnpatch_test(${name} gcnpatch-test-${name})
endforeach()
target_sources(gcnpatch-test-damage PRIVATE exercise.c)

file(GLOB suites CONFIGURE_DEPENDS *.bats)
foreach(suite IN LISTS suites)
	get_filename_component(name ${suite} NAME_WE)
	gcnpatch_test(${name} ${BATS} --print-output-on-failure ${suite})
endforeach()
