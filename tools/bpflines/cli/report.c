/* bpflines report: samples by line, function or program. */
#include "counter.h"
#include "row_output.h"

static int by_self(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	return COMPARE(b->count.self, a->count.self)	       ?:
		       COMPARE(b->count.total, a->count.total) ?:
								 row_compare(a, b);
}

static int by_total(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	return COMPARE(b->count.total, a->count.total) ?: by_self(left, right);
}

static void print_as_json(const struct rows *rows, enum grouping by, bool with_total)
{
	json_t *array = need(json_array());

	for (size_t i = 0; i < rows->count && (with_total || rows->list[i]->count.self); i++) {
		const struct row *row = rows->list[i];
		json_t *object = row_as_json(row);

		json_object_set_new(object, "samples", json_integer(row->count.self));
		if (with_total)
			json_object_set_new(object, "total", json_integer(row->count.total));
		json_object_set_new(object, "text", json_clean(text_unindented(row->text)));
		if (by == BY_FUNCTION)
			json_object_set_new(object, "symbol", json_clean(row->symbol));
		json_array_append_new(array, object);
	}
	print_json(array);
}

static void print_as_table(const struct rows *rows, const struct input *input, bool with_total)
{
	uint64_t whole = input->summary.nr_hits;
	enum grouping by = input->options->by;
	struct table table;

	summary_print(&input->summary, input->options);
	if (!rows->count)
		return;
	putchar('\n');
	row_table_start(&table, with_total ? "Total Samples Self Samples" : "Share Samples", by);
	for (size_t i = 0; i < rows->count && (with_total || rows->list[i]->count.self); i++) {
		if (with_total)
			table_add_share(&table, rows->list[i]->count.total, whole);
		table_add_share(&table, rows->list[i]->count.self, whole);
		row_table_add(&table, rows->list[i], by);
	}
	table_flush(&table);
}

static int report(struct input *input)
{
	const struct options *options = input->options;
	struct counter counter = { .sites.make_row = row_maker(options->by) };
	int status = input_read(input, count_file, &counter);
	struct rows rows = counter.rows;
	bool with_total = input_has_totals(input, &input->summary);

	if (!status) {
		vector_sort(rows.list, rows.count, sizeof(*rows.list),
			    with_total && !options->json ? by_total : by_self);
		if (options->json)
			print_as_json(&rows, options->by, with_total);
		else
			print_as_table(&rows, input, with_total);
		input_explain(input);
	}
	rows_free(&rows);
	return status;
}

int run_report(const struct options *options)
{
	return input_run(options, report);
}
