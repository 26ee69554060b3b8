set(sanitize -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
bpflines_add_library(bpflines-fuzzed)
target_compile_options(bpflines-fuzzed PUBLIC ${sanitize})
target_link_options(bpflines-fuzzed PUBLIC ${sanitize} -fsanitize=fuzzer)

add_executable(fuzz-bpflines file.c)
target_link_libraries(fuzz-bpflines bpflines-fuzzed)
