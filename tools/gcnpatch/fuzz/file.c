/* Reads any bytes as a binary, and patches it. The seeds come from tests/make-fixtures. */
#include "../tests/exercise.h"

/* A size field can ask for any amount. The library copes when that fails, so let it fail. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "allocator_may_return_null=1:max_allocation_size_mb=256";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	exercise(data, size);
	return 0;
}
