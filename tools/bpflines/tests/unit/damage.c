/* Truncated files give what they hold, and damaged ones a message with the offset. */
#include "../../fuzz/file.h"
#include "reading.h"

#include <errno.h>

/* In a file of one event. */
#define FIRST_RECORD 256

/* Small, so that changes land on its structure and not on its samples. */
static struct bytes small_recording(struct style style)
{
	const uint64_t callers[] = { ENTRY + 0x30, 0 };
	struct recorder recorder;

	recorder_start(&recorder, style);
	record_change(&recorder, 10, true, &demo);
	for (int i = 0; i < 3; i++)
		record_sample(&recorder, 20, MIX, callers);
	record_program(&recorder, &demo);
	return recorder_finish(&recorder);
}

static size_t count_samples(const char *samples)
{
	size_t count = 0;

	for (; (samples = strstr(samples, "mix")); samples++)
		count++;
	return count;
}

TEST(a_file_cut_anywhere_gives_what_it_holds_with_a_warning)
{
	for (uint32_t compressed = 0; compressed <= 81; compressed += 81) {
		struct bytes file = small_recording((struct style){ .compressed = compressed });
		size_t whole = file.size, seen = 0;

		for (file.size = 8; file.size < whole; file.size += 5) {
			struct reading reading = read_bytes(&file, NULL, 0);

			assert_int_equal(reading.err, file.size < FIRST_RECORD ? -EBADMSG : 0);
			assert_contains(reading.messages, "truncated");
			assert_contains(reading.messages, ": offset ");
			assert_in_range(count_samples(reading.samples), seen, 3);
			seen = count_samples(reading.samples);
		}
		assert_int_equal(seen, 3);
		bytes_free(&file);
	}
}

TEST(a_pipe_cut_inside_a_sample_gives_those_before_it)
{
	struct bytes file = small_recording((struct style){ .pipe = true });
	struct reading reading;

	file.size--;
	reading = read_bytes(&file, NULL, 0);
	assert_string_equal(reading.samples, "mix mix ");
	assert_contains(reading.messages, "warning");
	assert_contains(reading.messages, "truncated");
	bytes_free(&file);
}

static void expect_error(struct style style, size_t field, uint64_t value, size_t size,
			 const char *message)
{
	struct bytes file = small_recording(style);
	struct reading reading;

	set_number(&file, field, value, size);
	reading = read_bytes(&file, NULL, 0);
	assert_contains(reading.messages, message);
	assert_int_equal(reading.err, -EBADMSG);
	bytes_free(&file);
}

TEST(wild_fields_are_named_by_their_offset)
{
	const struct style plain = { 0 }, compressed = { .compressed = 81 };

	expect_error(plain, 0, 0, 8, "offset 0 (0): neither");
	expect_error(plain, 8, 105, 8, "offset 8 (0x8): the header");
	expect_error(plain, 16, 0, 8, "offset 16 (0x10): the events");
	expect_error(plain, 24, UINT64_MAX, 8, "offset 24 (0x18): the events");
	expect_error(plain, 40, UINT64_MAX, 8, "offset 40 (0x28): the data");
	expect_error(plain, 48, UINT64_MAX, 8, "offset 40 (0x28): the data");
	expect_error(plain, 248, UINT64_MAX, 8, "offset 240 (0xf0): an event's ids");
	expect_error(plain, FIRST_RECORD + 6, 0, 2, "offset 256 (0x100): a record has");
	expect_error(plain, FIRST_RECORD + 6, 0xffff, 2, "offset 256 (0x100): a record runs");
	expect_error(compressed, FIRST_RECORD + 8, 0, 4, "offset 256 (0x100): cannot decompress");
}

/* The fuzz target aborts on a failure that names no offset, and the sanitizers on the rest. */
static void mutate(struct bytes file)
{
	static const uint64_t wild[] = { 0, 1, 7, 0xffff, 1u << 31, UINT64_MAX - 7, UINT64_MAX };

	for (int round = 0; round < 200; round++) {
		struct bytes copy = { .swapped = file.swapped };

		put(&copy, file.data, file.size);
		for (uint32_t changes = 1 + random_below(3); changes--;)
			set_number(&copy, random_below(file.size / 2 - 4) * 2,
				   wild[random_below(ARRAY_SIZE(wild))], 1u << random_below(4));
		assert_int_equal(LLVMFuzzerTestOneInput(copy.data, copy.size), 0);
		bytes_free(&copy);
	}
	bytes_free(&file);
}

TEST(random_damage_is_harmless)
{
	mutate(small_recording((struct style){ .second_event = OTHER_LAYOUT }));
	mutate(small_recording((struct style){ .swapped = true, .blocks.packed = true }));
	mutate(small_recording((struct style){ .pipe = true, .compressed = 83 }));
	mutate(make_snapshot(&demo, 1, false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_cut_anywhere_gives_what_it_holds_with_a_warning),
		cmocka_unit_test(a_pipe_cut_inside_a_sample_gives_those_before_it),
		cmocka_unit_test(wild_fields_are_named_by_their_offset),
		cmocka_unit_test(random_damage_is_harmless),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
