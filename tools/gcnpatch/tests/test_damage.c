/* Every kind of container, cut short and scribbled on, under the sanitizers. */
#include <errno.h>

#include "exercise.h"
#include "unit.h"

#define ROUNDS 60

static const char *const fixtures[] = {
	"catalyst.bin", "catalyst-il.bin", "opencl2-stubs.bin", "opencl2-hsa.bin", "gallium0.bin",
	"gallium1.bin", "default.hsaco",   "unlinked.hsaco",	"bundle.hipfb",	   "ccob1.hipfb",
	"ccob3.hipfb",	"host.o",	   "libhost.so",
};

/* A damaged size can ask for any amount. The library copes when that fails, so let it fail. */
const char *__asan_default_options(void)
{
	return "allocator_may_return_null=1:max_allocation_size_mb=256";
}

static struct gcnpatch_buffer load(const char *name)
{
	const size_t limit = 1 << 20;
	AUTO_FREE char *path = fixture_path(name);
	struct gcnpatch_buffer bytes = { xcalloc(limit, 1), 0 };
	FILE *stream = fopen(path, "re");

	assert_non_null(stream);
	bytes.size = fread(bytes.data, 1, limit, stream);
	fclose(stream);
	return bytes;
}

static void intact_files_take_both_patches(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		AUTO_FREE struct gcnpatch_buffer bytes = load(fixtures[i]);

		if (exercise(bytes.data, bytes.size) != 2)
			fail_msg("%s: %s", fixtures[i], gcnpatch_error());
	}
}

static void truncated_files_say_so(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		AUTO_FREE struct gcnpatch_buffer bytes = load(fixtures[i]);

		/* The first bytes tell the format, and a bundle may end in a byte of padding. */
		for (int round = 0; round < ROUNDS; round++) {
			size_t size = 70 + next_random() % (bytes.size - 72);
			AUTO_FREE struct gcnpatch_buffer cut =
				buffer_copy(span_at(bytes.data, size));

			if (exercise(cut.data, size) != -EINVAL ||
			    !strstr(gcnpatch_error(), "truncated"))
				fail_msg("%s at %zu: %s", fixtures[i], size, gcnpatch_error());
		}
	}
}

static void damaged_files_are_patched_or_refused_and_never_written_to(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		AUTO_FREE struct gcnpatch_buffer bytes = load(fixtures[i]);

		for (int round = 0; round < ROUNDS / 4; round++) {
			AUTO_FREE struct gcnpatch_buffer before = { 0 };
			size_t at;

			do
				at = next_random() % bytes.size;
			while (!bytes.data[at]);
			bytes.data[at] = next_random();
			before = buffer_copy(span_of(&bytes));
			exercise(bytes.data, bytes.size);
			assert_true(span_equal(span_of(&bytes), span_of(&before)));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(intact_files_take_both_patches),
		cmocka_unit_test(truncated_files_say_so),
		cmocka_unit_test(damaged_files_are_patched_or_refused_and_never_written_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
