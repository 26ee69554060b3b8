/* The journal of failures: what it counts, keeps and pushes out. */
#include "debug/journal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static struct journal journal;
static u64 now;

static int reset(void **state)
{
	memset(&journal, 0, sizeof(journal));
	return 0;
}

static const struct failure *failure_of(s32 pid, u32 qpn, const char *rule, int number)
{
	static struct failure failure;

	failure = (struct failure){ .time = ++now, .wr_id = now, .pid = pid, .qpn = qpn };
	cause_set(&failure.cause, rule, "number %d", number);
	return &failure;
}

static u64 total(void)
{
	u64 sum = journal.omitted;

	for (u32 i = 0; i < journal.length; i++)
		sum += journal.entries[i].count;
	return sum;
}

static void repeats_are_counted_under_the_first(void **state)
{
	u64 first = now + 1;

	assert_true(journal_add(&journal, failure_of(1, 2, "a", 0)));
	assert_true(journal_add(&journal, failure_of(1, 2, "b", 0)));
	for (int i = 0; i < 5000; i++)
		assert_false(journal_add(&journal, failure_of(1, 2, "a", 0)));
	assert_int_equal(journal.length, 2);
	assert_int_equal(journal.entries[0].count, 5001);
	assert_int_equal(journal.entries[0].failure.wr_id, first);
	assert_int_equal(journal.entries[0].last_time, now);
}

static void a_flood_with_varying_numbers_gets_few_entries(void **state)
{
	for (int i = 0; i < 5000; i++)
		journal_add(&journal, failure_of(1, i % 2 ? i : 2, "a", i));
	assert_int_equal(journal.length, JOURNAL_VARIANTS);
	assert_int_equal(total(), 5000);
	assert_true(journal_add(&journal, failure_of(2, 2, "a", 0)));
	assert_true(journal_add(&journal, failure_of(1, 2, "b", 0)));
}

static void a_full_journal_leaves_its_entries_alone(void **state)
{
	for (int pid = 0; pid < JOURNAL_ENTRIES + 7; pid++)
		assert_int_equal(journal_add(&journal, failure_of(pid, 0, "a", 0)),
				 pid < JOURNAL_ENTRIES);
	assert_int_equal(journal.omitted, 7);
	assert_int_equal(journal.entries[JOURNAL_ENTRIES - 1].failure.pid, JOURNAL_ENTRIES - 1);
}

static void eviction_spares_the_first_and_the_recent(void **state)
{
	const int recurring = JOURNAL_FIRST_ENTRIES, pids = 3 * JOURNAL_ENTRIES;

	for (int pid = 0; pid < pids; pid++) {
		journal_add_evicting(&journal, failure_of(pid, 0, "a", 0));
		if (pid > recurring && pid % 100 == 0)
			journal_add_evicting(&journal, failure_of(recurring, 0, "a", 0));
	}
	for (int i = 0; i < JOURNAL_ENTRIES; i++)
		assert_int_equal(journal.entries[i].failure.pid,
				 i <= recurring ? i : pids - JOURNAL_ENTRIES + i);
}

static void every_failure_is_counted_once_and_in_order(void **state)
{
	srandom(5);
	for (u64 added = 1; added <= 6000; added++) {
		journal_add_evicting(&journal, failure_of(random() % 200, random() % 4,
							  random() % 2 ? "a" : "b", random() % 4));
		assert_int_equal(total(), added);
	}
	assert_true(journal.omitted > 0);
	for (u32 i = 1; i < journal.length; i++)
		assert_true(journal.entries[i - 1].failure.time < journal.entries[i].failure.time);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(repeats_are_counted_under_the_first, reset),
		cmocka_unit_test_setup(a_flood_with_varying_numbers_gets_few_entries, reset),
		cmocka_unit_test_setup(a_full_journal_leaves_its_entries_alone, reset),
		cmocka_unit_test_setup(eviction_spares_the_first_and_the_recent, reset),
		cmocka_unit_test_setup(every_failure_is_counted_once_and_in_order, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
