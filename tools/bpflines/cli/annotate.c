/* bpflines annotate: each program's source, as its BTF has it, with shares of its samples. */
#include "assembly.h"
#include "choice.h"
#include "counter.h"
#include "output.h"

#include <string.h>

/* The rows of one program. */
struct listing {
	const struct row *program;
	struct row *const *rows;
	size_t nr_rows;
	struct count count;
};

/* The tag keeps two versions of a program apart. */
static const char *version_of(const struct bpflines_symbol *symbol)
{
	return symbol->program ? symbol->program->tag : "";
}

/* A line that is in two functions is one row. */
static struct row row_of_source(const struct place *place)
{
	struct row row = row_of_line(place);

	row.variant = version_of(place->symbol);
	row.inlined = "";
	if (place->line)
		row.function = "";
	return row;
}

/* This has the program's total, which is not the sum of its lines'. It sorts before them. */
static struct row row_of_listing(const struct place *place)
{
	struct row row = row_of_position(place);

	row.variant = version_of(place->symbol);
	row.function = row.file = "";
	row.line = 0;
	return row;
}

static void print_row(const struct row *row, uint64_t whole, bool with_total)
{
	count_print(&row->count, whole, with_total);
	if (row->line)
		printf(" %5u  ", row->line);
	else
		printf(" %5s  ", "-");
	print_clean(row->function[0] ? row->function : row_source(row));
	putchar('\n');
}

static void print_listing(const struct listing *listing, bool with_total)
{
	const char *heading = count_heading(with_total);
	const struct row *last = NULL;

	print_clean(listing->program->program);
	if (listing->program->variant[0])
		printf(" (tag %s)", listing->program->variant);
	count_print_title(&listing->count, with_total);
	for (size_t i = 0; i < listing->nr_rows; i++) {
		const struct row *row = listing->rows[i];

		if (!row->line && !(with_total ? row->count.total : row->count.self))
			continue;
		if (!last || strcmp(last->file, row->file) != 0) {
			printf("\n%s  Line  ", heading);
			print_clean(strcmp(row->file, NO_FILE) == 0 ? "(no source)" : row->file);
			putchar('\n');
		} else if (last->line && row->line > last->line + 1) {
			printf("%*s   ...\n", (int)strlen(heading), "");
		}
		print_row(row, listing->count.total, with_total);
		last = row;
	}
}

static int by_samples(const void *left, const void *right)
{
	const struct listing *a = left, *b = right;

	return COMPARE(b->count.total, a->count.total) ?: row_compare(a->program, b->program);
}

static void print_listings(struct rows *rows, bool with_total)
{
	struct listing *listings = need(calloc(rows->count + 1, sizeof(*listings)));
	struct listing *listing = NULL;
	size_t count = 0;

	vector_sort(rows->list, rows->count, sizeof(*rows->list), row_pointer_compare);
	for (size_t i = 0; i < rows->count; i++) {
		const struct row *row = rows->list[i];

		if (listing && !strcmp(listing->program->program, row->program) &&
		    !strcmp(listing->program->variant, row->variant)) {
			listing->nr_rows++;
		} else {
			listing = &listings[count++];
			*listing = (struct listing){
				row, rows->list + i + 1, 0, { .total = row->count.total }
			};
		}
		listing->count.self += row->count.self;
	}
	qsort(listings, count, sizeof(*listings), by_samples);
	for (size_t i = 0; i < count; i++) {
		if (i)
			putchar('\n');
		print_listing(&listings[i], with_total);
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

static int annotate_file(struct input *input, void *counter)
{
	int status = count_file(input, counter);

	if (!status && !input->summary.nr_hits && input_shows_idle(input))
		explain_missing_source(input);
	return status;
}

static int annotate(struct input *input)
{
	struct counter counter = {
		.sites = { .make_row = row_of_source, .make_group = row_of_listing },
		.all_lines = true,
		.takes_snapshots = true,
	};
	int status = input_read(input, annotate_file, &counter);

	if (!status) {
		print_listings(&counter.rows, input_has_totals(input, &input->summary));
		input_explain(input);
	}
	rows_free(&counter.rows);
	return status;
}

int run_annotate(const struct options *options)
{
	if (!options->assembly && (options->arch || options->kallsyms))
		return usage_error("--arch and --kallsyms go with --asm");
	return input_run(options, options->assembly ? annotate_assembly : annotate);
}
