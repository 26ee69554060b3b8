#include "table.h"
#include "output.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define GAP 2
/* A longer cell pushes its own row aside, and leaves the others alone. */
#define MAX_WIDTH 60

void table_add_text(struct table *table, const char *text)
{
	append(table->cells, table->count, text_clean(text));
}

void table_add(struct table *table, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = text_vformat(format, arguments);
	va_end(arguments);
	table_add_text(table, text);
	free(text);
}

void table_add_share(struct table *table, uint64_t part, uint64_t whole)
{
	char text[32];

	snprintf(text, sizeof(text), "%.2f%%", percent(part, whole));
	table_add_text(table, text);
	snprintf(text, sizeof(text), "%" PRIu64, part);
	table_add_text(table, text);
}

void table_add_words(struct table *table, const char *words)
{
	while (*words) {
		int length = strcspn(words, " ");

		table_add(table, "%.*s", length, words);
		words += length + strspn(words + length, " ");
	}
}

/* In characters: a cell is UTF-8, where all but the first byte of each are 10xxxxxx. */
static int width_of(const char *cell)
{
	int width = 0;

	for (; *cell && width < MAX_WIDTH; cell++)
		width += (*cell & 0xc0) != 0x80;
	return width;
}

static void print_row(char *const *cells, const char *alignment, const int *widths)
{
	int blanks = 0; /* owed, so that none ends a line */

	for (size_t column = 0; alignment[column]; column++) {
		int padding = widths[column] - width_of(cells[column]);
		bool right = alignment[column] == 'r';

		blanks += right ? padding : 0;
		if (cells[column][0]) {
			for (; blanks; blanks--)
				putchar_unlocked(' ');
			fputs_unlocked(cells[column], stdout);
		}
		blanks += (right ? 0 : padding) + GAP;
	}
	putchar('\n');
}

void table_flush(struct table *table)
{
	size_t nr_columns = strlen(table->alignment);
	int widths[MAX_COLUMNS] = { 0 };

	for (size_t i = 0; i < table->count; i++)
		widths[i % nr_columns] = MAX(widths[i % nr_columns], width_of(table->cells[i]));
	for (size_t i = 0; i + nr_columns <= table->count; i += nr_columns)
		print_row(table->cells + i, table->alignment, widths);
	for (size_t i = 0; i < table->count; i++)
		free(table->cells[i]);
	free(table->cells);
	table->cells = NULL;
	table->count = 0;
}
