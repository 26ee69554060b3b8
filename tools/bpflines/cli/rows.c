#include "rows.h"
#include "output.h"

#include <string.h>

struct row row_of_line(const struct bpflines_symbol *symbol, const struct bpflines_line *line)
{
	return (struct row){
		.program = program_label(symbol),
		/* Functions without lines may share a name: the kernel calls subprograms "F". */
		.variant = line ? "" : symbol->name,
		.function = symbol->function_name,
		.file = line ? line->file : NO_FILE,
		.line = line ? line->number : 0,
		.text = line ? line->text : "",
	};
}

const char *row_source(const struct row *row)
{
	if (row->line)
		return row->text;
	return strcmp(row->file, NO_FILE) == 0 ? "" : "(code that the compiler added)";
}

int row_compare(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = strcmp(a->program, b->program);

	order = order ?: strcmp(a->variant, b->variant);
	order = order ?: strcmp(a->file, b->file);
	order = order ?: COMPARE(a->line, b->line);
	order = order ?: strcmp(a->function, b->function);
	return order ?: strcmp(a->text, b->text);
}

/* Rows being made, with a hash table that finds each by what it reads. */
struct maker {
	struct rows *rows;
	row_maker_fn *make_row;
	size_t *slots;	 /* a row's index plus one, or 0 */
	size_t nr_slots; /* twice the room in the list */
};

static uint64_t hash_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = hash * 33 + *text++;
	return hash;
}

static size_t *find_slot(const struct maker *maker, const struct row *row)
{
	uint64_t hash =
		hash_text(hash_text(hash_text(0, row->program), row->variant), row->function);

	for (size_t i = (hash + row->line) * GOLDEN_RATIO >> 32;; i++) {
		size_t *slot = &maker->slots[i & (maker->nr_slots - 1)];

		if (!*slot || !row_compare(&maker->rows->list[*slot - 1], row))
			return slot;
	}
}

static void grow(struct maker *maker)
{
	struct rows *rows = maker->rows;

	free(maker->slots);
	maker->nr_slots = maker->nr_slots ? 2 * maker->nr_slots : 64;
	maker->slots = need(calloc(maker->nr_slots, sizeof(*maker->slots)));
	rows->list = need(reallocarray(rows->list, maker->nr_slots / 2, sizeof(*rows->list)));
	for (size_t i = 0; i < rows->count; i++)
		*find_slot(maker, &rows->list[i]) = i + 1;
}

static void add_row(struct maker *maker, const struct bpflines_symbol *symbol,
		    const struct bpflines_line *line, uint64_t samples)
{
	struct row row = maker->make_row(symbol, line);
	struct rows *rows = maker->rows;
	size_t *slot = find_slot(maker, &row);

	if (!*slot) {
		rows->list[rows->count++] = row;
		*slot = rows->count;
	}
	rows->list[*slot - 1].samples += samples;
	if (2 * rows->count == maker->nr_slots)
		grow(maker);
}

static size_t nr_lines(const struct bpflines_symbol *symbol)
{
	return symbol->function ? symbol->function->nr_lines : 0;
}

/* A symbol with samples has a counter for each line record, and a last one for no line. */
static void count_sample(void *context, const struct bpflines_sample *sample)
{
	const struct bpflines_symbol *symbol = sample->frames[0].symbol;
	const struct bpflines_line *line = sample->frames[0].line;
	uint64_t **counters = (uint64_t **)context + symbol->index;

	if (!*counters)
		*counters = need(calloc(nr_lines(symbol) + 1, sizeof(**counters)));
	(*counters)[line ? (size_t)(line - symbol->function->lines) : nr_lines(symbol)]++;
}

static void add_symbol(struct maker *maker, const struct bpflines_symbol *symbol,
		       const uint64_t *counters, bool all_lines)
{
	size_t count = nr_lines(symbol);

	for (size_t i = 0; i < count; i++)
		if (all_lines || (counters && counters[i]))
			add_row(maker, symbol, &symbol->function->lines[i],
				counters ? counters[i] : 0);
	if (counters && counters[count])
		add_row(maker, symbol, NULL, counters[count]);
}

int rows_count(struct rows *rows, struct input *input, row_maker_fn *make_row, bool all_lines)
{
	struct maker maker = { .rows = rows, .make_row = make_row };
	int status = EXIT_SUCCESS;
	size_t nr_symbols = 0;
	uint64_t **counters;

	while (bpflines_file_symbol(input->file, nr_symbols))
		nr_symbols++;
	counters = need(calloc(nr_symbols + 1, sizeof(*counters)));
	/* A snapshot has lines to show, though no samples. */
	if (!all_lines || !bpflines_file_is_snapshot(input->file))
		status = input_walk(input, 0, count_sample, counters);

	*rows = (struct rows){ 0 };
	grow(&maker);
	for (size_t i = 0; i < nr_symbols; i++) {
		const struct bpflines_symbol *symbol = bpflines_file_symbol(input->file, i);

		if (is_chosen_symbol(symbol, input->options->program))
			add_symbol(&maker, symbol, counters[i], all_lines);
		free(counters[i]);
	}
	free(counters);
	free(maker.slots);
	qsort(rows->list, rows->count, sizeof(*rows->list), row_compare);
	return status;
}
