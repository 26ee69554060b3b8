if(IBWEAVE_FUZZ AND CMAKE_C_COMPILER_ID MATCHES Clang)
	gcnpatch_objects(gcnpatch-fuzzed -fsanitize=fuzzer-no-link,address,undefined
		-fno-sanitize-recover=all)
	add_executable(fuzz-gcnpatch file.c ../tests/exercise.c)
	target_link_libraries(fuzz-gcnpatch PRIVATE gcnpatch-fuzzed)
	target_link_options(fuzz-gcnpatch PRIVATE -fsanitize=fuzzer)
elseif(BUILD_TESTING)
	# Compiled in every build, so that it cannot rot.
	add_library(gcnpatch-fuzz-entry OBJECT file.c)
endif()
