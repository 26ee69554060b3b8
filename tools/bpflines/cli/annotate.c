/* bpflines annotate: each program's source, as its BTF has it, with shares of its samples. */
#include "explain.h"
#include "output.h"
#include "rows.h"

#include <inttypes.h>
#include <string.h>

/* The rows of one program. */
struct listing {
	const struct row *rows;
	size_t count;
	uint64_t samples;
};

/* The tag keeps two versions of a program apart. A line that is in two functions is one row. */
static struct row row_of_source(const struct bpflines_symbol *symbol,
				const struct bpflines_line *line)
{
	struct row row = row_of_line(symbol, line);

	row.variant = symbol->program ? symbol->program->tag : "";
	if (line)
		row.function = "";
	return row;
}

static void print_row(const struct row *row, uint64_t total)
{
	if (row->samples)
		printf("%6.2f%% %8" PRIu64, percent(row->samples, total), row->samples);
	else
		printf("%16s", "");
	/* The source starts on a tab stop, so its own tabs line up. */
	if (row->line)
		printf(" %5u  ", row->line);
	else
		printf(" %5s  ", "-");
	print_clean(row->function[0] ? row->function : row_source(row));
	putchar('\n');
}

static void print_listing(const struct listing *listing)
{
	const struct row *last = NULL;

	print_clean(listing->rows->program);
	if (listing->rows->variant[0])
		printf(" (tag %s)", listing->rows->variant);
	printf(": %" PRIu64 " sample%s\n", listing->samples, listing->samples == 1 ? "" : "s");
	for (const struct row *row = listing->rows; row < listing->rows + listing->count; row++) {
		if (!row->line && !row->samples)
			continue;
		if (!last || strcmp(last->file, row->file) != 0) {
			printf("\n  Share  Samples  Line  ");
			print_clean(strcmp(row->file, NO_FILE) == 0 ? "(no source)" : row->file);
			putchar('\n');
		} else if (last->line && row->line > last->line + 1) {
			printf("%22s\n", "...");
		}
		print_row(row, listing->samples);
		last = row;
	}
}

static int by_samples(const void *left, const void *right)
{
	const struct listing *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: row_compare(a->rows, b->rows);
}

static void print_listings(const struct rows *rows, bool idle_too)
{
	struct listing *listings = need(calloc(rows->count + 1, sizeof(*listings)));
	size_t count = 0;

	for (const struct row *row = rows->list; row < rows->list + rows->count; row++) {
		if (!count || strcmp(row[-1].program, row->program) != 0 ||
		    strcmp(row[-1].variant, row->variant) != 0)
			listings[count++].rows = row;
		listings[count - 1].count++;
		listings[count - 1].samples += row->samples;
	}
	qsort(listings, count, sizeof(*listings), by_samples);
	for (size_t i = 0; i < count && (listings[i].samples || idle_too); i++) {
		if (i)
			putchar('\n');
		print_listing(&listings[i]);
	}
	free(listings);
}

/* For programs that were asked for, and that no note about samples covers. */
static void explain_missing_source(const struct input *input)
{
	const struct bpflines_programs *set = bpflines_file_programs(input->file);
	const struct bpflines_program *program;

	for (size_t i = 0; (program = bpflines_programs_at(set, i)); i++)
		if (program->why_no_lines && is_chosen_program(program, input->options->program))
			note("no lines for program %u: %s", program->block->info.id,
			     program->why_no_lines);
}

static int annotate(struct input *input)
{
	bool has_samples = !bpflines_file_is_snapshot(input->file);
	bool idle_too = !has_samples || input->options->program;
	struct rows rows;
	int status = rows_count(&rows, input, row_of_source, true);

	if (!status) {
		print_listings(&rows, idle_too);
		if (has_samples)
			explain(input);
		if (idle_too && !input->nr_hits)
			explain_missing_source(input);
	}
	free(rows.list);
	return status;
}

int run_annotate(const struct options *options)
{
	return input_run(options, annotate);
}
