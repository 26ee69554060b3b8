/* A sample goes to the program that held its address at its time. */
#include "reading.h"

#include <stdio.h>
#include <stdlib.h>

static struct recorder recorder;

/* One function, on the line that has the program's id for its number. */
static struct fake_program simple(uint32_t id, uint64_t address, uint32_t size)
{
	return (struct fake_program){
		.id = id,
		.functions = { { "f", 0, address, size, { { 0, "f.c", id, "" } } } },
	};
}

/* An unload at time 0 is none. */
static void record_stay(const struct fake_program *program, uint64_t loaded, uint64_t unloaded)
{
	record_change(&recorder, loaded, true, program);
	if (unloaded)
		record_change(&recorder, unloaded, false, program);
	record_program(&recorder, program);
}

static int start(__attribute__((unused)) void **state)
{
	recorder_start(&recorder, (struct style){ 0 });
	return 0;
}

TEST(time_decides_whatever_the_order_in_the_file)
{
	const struct fake_program first = simple(1, MIX, 64), second = simple(2, MIX, 64);
	static const uint64_t times[] = { 9, 10, 19, 20, 30, 40 };

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		record_sample(&recorder, times[i], MIX, NULL);
	record_stay(&second, 30, 40);
	record_stay(&first, 10, 20);
	expect_samples(&recorder, NULL, "- f:1 f:1 - f:2 - ");
}

TEST(a_load_without_its_block_does_not_borrow_the_last_tenants_lines)
{
	const struct fake_program first = simple(1, MIX, 64), second = simple(2, MIX, 64);

	record_stay(&first, 10, 0);
	record_change(&recorder, 30, true, &second);
	record_sample(&recorder, 29, MIX, NULL);
	record_sample(&recorder, 31, MIX, NULL);
	expect_samples(&recorder, NULL, "f:1 f ");
}

TEST(an_unload_alone_names_what_was_there)
{
	record_change(&recorder, 30, false, &demo);
	record_sample(&recorder, 29, MIX, NULL);
	record_sample(&recorder, 31, MIX, NULL);
	expect_samples(&recorder, NULL, "mix - ");
}

TEST(a_block_without_symbol_records_has_its_programs_lifetime)
{
	record_bpf_event(&recorder, 10, true, &demo);
	record_bpf_event(&recorder, 20, false, &demo);
	record_program(&recorder, &demo);
	for (uint64_t time = 5; time <= 25; time += 10)
		record_sample(&recorder, time, MIX, NULL);
	expect_samples(&recorder, NULL, "- mix:10 - ");
}

/* Each file of perf record --switch-output stores the programs of those before it too. */
TEST(a_block_that_no_record_names_hides_no_program)
{
	for (int distance = -8; distance <= 8; distance += 8) {
		const struct fake_program gone = simple(1, MIX + distance, 64);
		const struct fake_program loaded = simple(2, MIX, 64);

		recorder_start(&recorder, (struct style){ 0 });
		record_program(&recorder, &gone);
		record_stay(&loaded, 0, 30);
		record_sample(&recorder, 5, MIX + 16, NULL);
		expect_samples(&recorder, NULL, "f:2 ");
	}
}

TEST(a_block_that_no_record_names_hides_no_trampoline)
{
	record_program(&recorder, &demo);
	record_symbol(&recorder, 0, true, "bpf_trampoline_1", MIX + 8, 4096);
	record_sample(&recorder, 5, MIX, NULL);
	record_sample(&recorder, 5, MIX + 8, NULL);
	expect_samples(&recorder, NULL, "mix:10 bpf_trampoline_1 ");
}

TEST(the_page_that_perf_gives_a_trampoline_hides_no_program)
{
	record_stay(&demo, 0, 0);
	record_symbol(&recorder, 0, true, "bpf_trampoline_1", MIX - 64, 4096);
	record_symbol(&recorder, 0, true, "bpf_trampoline_2", MIX + 64, 4096);
	record_sample(&recorder, 5, MIX - 1, NULL);
	record_sample(&recorder, 5, MIX + 64, NULL);
	record_sample(&recorder, 5, ENTRY, NULL);
	expect_samples(&recorder, NULL,
		       "bpf_trampoline_1 bpf_trampoline_2 classify_incoming_packet:20 ");
}

TEST(the_same_address_in_a_guest_or_a_process_is_not_bpf)
{
	static const uint16_t modes[] = { PERF_RECORD_MISC_GUEST_KERNEL, PERF_RECORD_MISC_USER,
					  PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_EXACT_IP };

	record_stay(&demo, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		recorder.mode = modes[i];
		record_sample(&recorder, 5, MIX, NULL);
	}
	expect_samples(&recorder, NULL, "- - mix:10 ");
}

TEST(without_times_the_order_in_the_file_decides)
{
	const struct fake_program first = simple(1, MIX, 64), second = simple(2, MIX, 64);

	recorder_start(&recorder, (struct style){ .untimed = true });
	record_stay(&first, 0, 0);
	record_sample(&recorder, 0, MIX, NULL);
	record_change(&recorder, 0, false, &first);
	record_sample(&recorder, 0, MIX, NULL);
	record_stay(&second, 0, 0);
	record_sample(&recorder, 0, MIX, NULL);
	expect_samples(&recorder, NULL, "f:1 - f:2 ");
}

#define NR_STAYS 300
#define SPACE 600
#define DURATION 2000

static struct stay {
	uint64_t start, end, loaded, unloaded;
} stays[NR_STAYS];

/* Which of the first stays shares an address and a moment with this one: its id, or 0. */
static uint32_t collision(const struct stay *stay, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (stay->start < stays[i].end && stays[i].start < stay->end &&
		    stay->loaded <= stays[i].unloaded && stays[i].loaded <= stay->unloaded)
			return i + 1;
	return 0;
}

static struct stay random_stay(uint32_t size, uint32_t duration)
{
	uint64_t address = MIX + random_below(SPACE), time = 1 + random_below(DURATION);

	return (struct stay){ address, address + size, time, time + duration };
}

TEST(random_overlapping_reloads_agree_with_a_linear_search)
{
	char *expected;
	size_t size;
	FILE *out = open_memstream(&expected, &size);

	for (uint32_t i = 0; i < NR_STAYS; i++) {
		struct fake_program program;

		do
			stays[i] = random_stay(1 + random_below(100), 1 + random_below(100));
		while (collision(&stays[i], i));
		program = simple(i + 1, stays[i].start, stays[i].end - stays[i].start);
		record_stay(&program, stays[i].loaded, stays[i].unloaded);
	}
	for (int i = 0; i < 5000; i++) {
		struct stay point = random_stay(1, 0);
		uint32_t id = collision(&point, NR_STAYS);

		record_sample(&recorder, point.loaded, point.start, NULL);
		if (id && point.loaded < stays[id - 1].unloaded)
			fprintf(out, "f:%u ", id);
		else
			fputs("- ", out);
	}
	fclose(out);
	expect_samples(&recorder, NULL, expected);
	free(expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(time_decides_whatever_the_order_in_the_file, start),
		cmocka_unit_test_setup(
			a_load_without_its_block_does_not_borrow_the_last_tenants_lines, start),
		cmocka_unit_test_setup(an_unload_alone_names_what_was_there, start),
		cmocka_unit_test_setup(a_block_without_symbol_records_has_its_programs_lifetime,
				       start),
		cmocka_unit_test_setup(the_page_that_perf_gives_a_trampoline_hides_no_program,
				       start),
		cmocka_unit_test_setup(the_same_address_in_a_guest_or_a_process_is_not_bpf, start),
		cmocka_unit_test(a_block_that_no_record_names_hides_no_program),
		cmocka_unit_test_setup(a_block_that_no_record_names_hides_no_trampoline, start),
		cmocka_unit_test(without_times_the_order_in_the_file_decides),
		cmocka_unit_test_setup(random_overlapping_reloads_agree_with_a_linear_search,
				       start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
