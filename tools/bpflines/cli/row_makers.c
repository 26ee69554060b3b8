/* What a row reads, for each way of grouping samples. */
#include "rows.h"

#include <string.h>

static const struct bpflines_line *first_line(const struct bpflines_function *function)
{
	return function && function->nr_lines ? function->lines : NULL;
}

struct row row_of_position(const struct place *place)
{
	const struct bpflines_line *line = place->line;

	return (struct row){
		.program = program_label(place->symbol),
		/* Functions without lines may share a name: the kernel calls subprograms "F". */
		.variant = line ? "" : place->symbol->name,
		.function = place->symbol->function_name,
		.inlined = place->scope ? place->scope->name : "",
		.file = line ? line->file : NO_FILE,
		.line = line ? line->number : 0,
		.text = "",
		.symbol = place->symbol->name,
	};
}

struct row row_of_line(const struct place *place)
{
	struct row row = row_of_position(place);

	row.text = place_text(place);
	return row;
}

/* Only JSON shows the text of a first line. */
static struct row row_of_start(const struct place *start)
{
	return start->input->options->json ? row_of_line(start) : row_of_position(start);
}

static struct row row_of_function(const struct place *place)
{
	const struct bpflines_symbol *symbol = place->symbol;
	struct place start = *place;
	struct row row;

	start.line = place->scope ? &place->scope->start : first_line(symbol->function);
	row = row_of_start(&start);
	/* An entry function has two symbols in one run: perf and the kernel give it different tags.
	 */
	if (symbol->program && symbol->function == symbol->program->functions)
		row.variant = symbol->program->tag;
	else
		row.variant = symbol->name;
	return row;
}

static struct row row_of_program(const struct place *place)
{
	const struct bpflines_program *program = place->symbol->program;
	const struct place start = { place->input, place->symbol,
				     program ? first_line(program->functions) : NULL, NULL };
	struct row row = row_of_start(&start);

	row.variant = "";
	if (program && program->name[0])
		row.function = program->name;
	return row;
}

row_maker_fn *row_maker(enum grouping by)
{
	if (by == BY_LINE)
		return row_of_line;
	return by == BY_FUNCTION ? row_of_function : row_of_program;
}

const char *row_source(const struct row *row)
{
	if (row->line)
		return row->text;
	return strcmp(row->file, NO_FILE) == 0 ? "" : "(code that the compiler added)";
}
