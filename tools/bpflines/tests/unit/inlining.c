/* Loaded line records are matched with an object's, though the verifier dropped some. */
#include "../../cli/inlining.h"
#include "bytes.h"
#include "unit.h"

#include <stdlib.h>

#define NR_RECORDS 24

static struct scope outer = { "outer", { .file = "" }, { .file = "a.c", .number = 30 }, NULL, 1 };
static struct scope first = { "inner", { .file = "" }, { .file = "a.c", .number = 10 }, &outer, 2 };
static struct scope second = {
	"inner", { .file = "" }, { .file = "a.c", .number = 11 }, &outer, 2
};
static struct scope other = { "inner", { .file = "" }, { .file = "a.c", .number = 31 }, NULL, 1 };

static struct object_line compiled_lines[NR_RECORDS];
static struct bpflines_line loaded_lines[NR_RECORDS];
static struct object_function compiled;
static struct bpflines_function loaded;
static struct object object = { .functions = &compiled, .nr_functions = 1 };
static struct inlining inlining;

static int start(__attribute__((unused)) void **state)
{
	compiled =
		(struct object_function){ .name = "f", .lines = compiled_lines, .has_dwarf = true };
	loaded = (struct bpflines_function){ .name = "f", .lines = loaded_lines };
	inlining = (struct inlining){ .objects = &object, .nr_objects = 1 };
	return 0;
}

static void add_record(uint32_t number, const struct scope *scope, bool is_live)
{
	const struct bpflines_line line = { .number = number, .file = "a.c", .text = "" };

	compiled_lines[compiled.nr_lines++] = (struct object_line){ line, scope };
	if (is_live)
		loaded_lines[loaded.nr_lines++] = line;
}

static void expect_last_scope(const struct scope *expected, bool is_uncertain)
{
	const struct scope **scopes = inlining_scopes(&inlining, &loaded);

	assert_ptr_equal(scopes[loaded.nr_lines - 1], expected);
	assert_int_equal(inlining.uncertain != NULL, is_uncertain);
	free(scopes);
}

TEST(a_live_neighbour_tells_two_calls_apart)
{
	add_record(3, &first, false);
	add_record(20, NULL, true);
	add_record(3, &second, true);
	expect_last_scope(&second, false);
}

TEST(without_one_only_the_shared_calls_are_given)
{
	add_record(3, &first, false);
	add_record(3, &second, true);
	expect_last_scope(&outer, true);
}

TEST(copies_of_one_call_are_no_cause_for_doubt)
{
	const struct scope copy = first;

	add_record(3, &first, false);
	add_record(3, &copy, true);
	expect_last_scope(&copy, false);
}

TEST(records_in_another_order_are_another_build)
{
	add_record(3, &first, true);
	add_record(4, &first, true);
	loaded_lines[0].number = 4;
	loaded_lines[1].number = 3;
	expect_last_scope(NULL, false);
	assert_string_equal(inlining.stale, "f");
}

TEST(whatever_is_dropped_no_line_gets_a_call_that_it_is_not_in)
{
	const struct scope *const choices[] = { NULL, &outer, &first, &second, &other };

	for (int round = 0; round < 2000; round++) {
		const struct scope *truth[NR_RECORDS], **scopes;
		uint64_t dead_in_8 = round % 8;

		start(NULL);
		for (int i = 0; i < NR_RECORDS; i++) {
			truth[loaded.nr_lines] = choices[random_below(ARRAY_SIZE(choices))];
			add_record(1 + random_below(4), truth[loaded.nr_lines],
				   !i || random_below(8) >= dead_in_8);
		}
		scopes = inlining_scopes(&inlining, &loaded);
		assert_null(inlining.stale);
		assert_true(dead_in_8 || !inlining.uncertain);
		for (size_t i = 0; i < loaded.nr_lines; i++) {
			while (inlining.uncertain && truth[i] && truth[i] != scopes[i])
				truth[i] = truth[i]->parent;
			assert_ptr_equal(scopes[i], truth[i]);
		}
		free(scopes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_live_neighbour_tells_two_calls_apart, start),
		cmocka_unit_test_setup(without_one_only_the_shared_calls_are_given, start),
		cmocka_unit_test_setup(copies_of_one_call_are_no_cause_for_doubt, start),
		cmocka_unit_test_setup(records_in_another_order_are_another_build, start),
		cmocka_unit_test(whatever_is_dropped_no_line_gets_a_call_that_it_is_not_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
