/* Text in columns as wide as their contents. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MAX_COLUMNS 12

struct table {
	char alignment[MAX_COLUMNS + 1]; /* 'l' or 'r' for each column */
	char **cells;
	size_t count;
};

/* Adds the next cell; rows follow from the number of columns. */
void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_add_text(struct table *table, const char *text);
/* Adds two cells: a percentage, and the count. */
void table_add_share(struct table *table, uint64_t part, uint64_t whole);
/* Adds a cell for each word. */
void table_add_words(struct table *table, const char *words);
/* Prints the table, and empties it. */
void table_flush(struct table *table);
