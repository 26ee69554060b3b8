/* Text in columns as wide as their contents. */
#pragma once

#include <stddef.h>

struct table {
	const char *alignment; /* 'l' or 'r' for each column */
	char **cells;
	size_t count, capacity;
};

/* Adds the next cell; rows follow from the number of columns. */
void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds a cell for each word. */
void table_add_words(struct table *table, const char *words);
/* Prints the table, and empties it. */
void table_flush(struct table *table);
