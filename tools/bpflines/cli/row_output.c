#include "row_output.h"
#include "path.h"

#include <string.h>

void row_table_start(struct table *table, const char *counts, enum grouping by)
{
	static const char *const headings[] = {
		[BY_LINE] = "Program Function Line Source",
		[BY_FUNCTION] = "Program Function Line Symbol",
		[BY_PROGRAM] = "Program Line",
	};
	size_t nr_counts;

	*table = (struct table){ 0 };
	table_add_words(table, counts);
	nr_counts = table->count;
	table_add_words(table, headings[by]);
	memset(table->alignment, 'l', table->count);
	memset(table->alignment, 'r', nr_counts);
}

void row_table_add(struct table *table, const struct row *row, enum grouping by)
{
	table_add_text(table, row->program);
	if (by != BY_PROGRAM && row->inlined[0])
		table_add(table, "%s (in %s)", row->inlined, row->function);
	else if (by != BY_PROGRAM)
		table_add_text(table, row->function);
	if (strcmp(row->file, NO_FILE) == 0)
		table_add_text(table, NO_FILE);
	else
		table_add(table, "%s:%u", path_leaf(row->file), row->line);
	if (by != BY_PROGRAM)
		table_add_text(table,
			       by == BY_LINE ? text_unindented(row_source(row)) : row->symbol);
}

json_t *row_as_json(const struct row *row)
{
	json_t *object = need(json_object());

	json_object_set_new(object, "program", json_clean(row->program));
	json_object_set_new(object, "function", json_clean(row->function));
	if (row->inlined[0])
		json_object_set_new(object, "inlined", json_clean(row->inlined));
	json_object_set_new(object, "file", json_clean(row->file));
	json_object_set_new(object, "line", json_integer(row->line));
	return object;
}
