/* Which program of a snapshot stands in for one that a recording lacks. */
#include "reading.h"

/* The recording has the demo program, without its block, and one sample on line 12. */
static void expect_with(const struct fake_program *programs, size_t count, const char *sample)
{
	struct bytes snapshot = make_snapshot(programs, count, false);
	struct recorder recorder;

	recorder_start(&recorder, (struct style){ .pipe = true });
	record_change(&recorder, 10, true, &demo);
	record_sample(&recorder, 20, MIX + 0x10, NULL);
	expect_samples(&recorder, &snapshot, sample);
}

/* The same instructions from a source with more comments. */
static struct fake_program edited(uint32_t id, uint64_t distance)
{
	struct fake_program program = demo_moved(id, distance);

	program.functions[1].lines[1].number = 112;
	return program;
}

TEST(another_load_serves_although_its_subprograms_have_other_tags)
{
	struct fake_program program = demo_moved(99, 0x5000);

	program.functions[1].tag++;
	expect_with(&program, 1, "mix:12 ");
}

TEST(another_tag_name_or_size_does_not_serve_even_at_the_same_address)
{
	struct fake_program programs[] = { demo, demo, demo };

	programs[0].tag++;
	programs[1].functions[1].name = "blend";
	programs[2].functions[1].size++;
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		expect_with(&programs[i], 1, "mix ");
}

TEST(among_lookalikes_the_very_load_wins)
{
	const struct fake_program programs[] = { edited(98, -0x5000), demo, edited(99, 0x5000) };

	expect_with(programs, ARRAY_SIZE(programs), "mix:12 ");
}

TEST(lookalikes_serve_only_if_they_agree)
{
	const struct fake_program programs[] = { demo_moved(97, 0x3000), demo_moved(98, 0x5000),
						 edited(99, 0x7000) };

	expect_with(programs, 2, "mix:12 ");
	expect_with(programs, 3, "mix ");
}

TEST(the_recordings_own_block_wins)
{
	const struct fake_program other = edited(demo.id, 0);
	struct bytes snapshot = make_snapshot(&other, 1, false);
	struct recorder recorder;

	recorder_start(&recorder, (struct style){ 0 });
	record_change(&recorder, 0, true, &demo);
	record_program(&recorder, &demo);
	record_sample(&recorder, 20, MIX + 0x10, NULL);
	expect_samples(&recorder, &snapshot, "mix:12 ");
}

TEST(loads_that_interleave_keep_their_own_functions)
{
	struct fake_program programs[] = { demo, edited(8, 0x5000) };
	struct recorder recorder;
	struct bytes snapshot;

	programs[1].tag++;
	snapshot = make_snapshot(programs, 2, false);
	recorder_start(&recorder, (struct style){ .pipe = true });
	for (int i = 0; i < 2; i++) {
		recorder.tid = 50 + i;
		record_functions(&recorder, 10 + i, true, &programs[i]);
		record_bpf_event(&recorder, 12 + i, true, &programs[i]);
		record_sample(&recorder, 20, programs[i].functions[1].address + 0x10, NULL);
	}
	expect_samples(&recorder, &snapshot, "mix:12 mix:112 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(another_load_serves_although_its_subprograms_have_other_tags),
		cmocka_unit_test(another_tag_name_or_size_does_not_serve_even_at_the_same_address),
		cmocka_unit_test(among_lookalikes_the_very_load_wins),
		cmocka_unit_test(lookalikes_serve_only_if_they_agree),
		cmocka_unit_test(the_recordings_own_block_wins),
		cmocka_unit_test(loads_that_interleave_keep_their_own_functions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
