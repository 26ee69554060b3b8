/* bpflines report: samples by line, function or program. */
#include "explain.h"
#include "output.h"
#include "rows.h"
#include "table.h"

#include <inttypes.h>
#include <string.h>

static const struct bpflines_line *first_line(const struct bpflines_function *function)
{
	return function && function->nr_lines ? function->lines : NULL;
}

static struct row row_of_function(const struct bpflines_symbol *symbol,
				  __attribute__((unused)) const struct bpflines_line *line)
{
	struct row row = row_of_line(symbol, first_line(symbol->function));

	row.variant = symbol->name;
	return row;
}

static struct row row_of_program(const struct bpflines_symbol *symbol,
				 __attribute__((unused)) const struct bpflines_line *line)
{
	const struct bpflines_program *program = symbol->program;
	struct row row = row_of_line(symbol, program ? first_line(program->functions) : NULL);

	row.variant = "";
	if (program && program->name[0])
		row.function = program->name;
	return row;
}

static const struct layout {
	row_maker_fn *make_row;
	const char *alignment;
	const char *heading;
} layouts[] = {
	[BY_LINE] = { row_of_line, "rrllll", "Share Samples Program Function Line Source" },
	[BY_FUNCTION] = { row_of_function, "rrllll", "Share Samples Program Function Line Symbol" },
	[BY_PROGRAM] = { row_of_program, "rrll", "Share Samples Program Line" },
};

static int by_samples(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: row_compare(a, b);
}

static void print_as_json(const struct rows *rows, enum grouping by)
{
	json_t *array = need(json_array());

	for (size_t i = 0; i < rows->count; i++) {
		const struct row *row = &rows->list[i];
		json_t *object = need(json_object());

		json_object_set_new(object, "program", json_clean(row->program));
		json_object_set_new(object, "function", json_clean(row->function));
		json_object_set_new(object, "file", json_clean(row->file));
		json_object_set_new(object, "line", json_integer(row->line));
		json_object_set_new(object, "samples", json_integer(row->samples));
		json_object_set_new(object, "text", json_clean(text_unindented(row->text)));
		if (by == BY_FUNCTION)
			json_object_set_new(object, "symbol", json_clean(row->variant));
		json_array_append_new(array, object);
	}
	print_json(array);
}

static void add_row(struct table *table, const struct row *row, enum grouping by, uint64_t total)
{
	table_add(table, "%.2f%%", percent(row->samples, total));
	table_add(table, "%" PRIu64, row->samples);
	table_add(table, "%s", row->program);
	if (by != BY_PROGRAM)
		table_add(table, "%s", row->function);
	if (strcmp(row->file, NO_FILE) == 0)
		table_add(table, NO_FILE);
	else
		table_add(table, "%s:%u", text_leaf(row->file), row->line);
	if (by != BY_PROGRAM)
		table_add(table, "%s",
			  by == BY_LINE ? text_unindented(row_source(row)) : row->variant);
}

static void print_as_table(const struct rows *rows, const struct input *input)
{
	enum grouping by = input->options->by;
	struct table table = { .alignment = layouts[by].alignment };

	printf("%" PRIu64 " of %" PRIu64 " samples (%.2f%%) are in ", input->nr_hits,
	       input->nr_samples, percent(input->nr_hits, input->nr_samples));
	print_clean(input->options->program ?: "BPF code");
	puts(rows->count ? ".\n" : ".");
	if (!rows->count)
		return;
	table_add_words(&table, layouts[by].heading);
	for (size_t i = 0; i < rows->count; i++)
		add_row(&table, &rows->list[i], by, input->nr_hits);
	table_flush(&table);
}

static int report(struct input *input)
{
	struct rows rows;
	int status = rows_count(&rows, input, layouts[input->options->by].make_row, false);

	if (!status) {
		qsort(rows.list, rows.count, sizeof(*rows.list), by_samples);
		if (input->options->json)
			print_as_json(&rows, input->options->by);
		else
			print_as_table(&rows, input);
		explain(input);
	}
	free(rows.list);
	return status;
}

int run_report(const struct options *options)
{
	return input_run(options, report);
}
