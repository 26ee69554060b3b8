/*
 * Sample counts under the names that output shows. Rows that read the same are one row, so a
 * program that was loaded many times, or a line that became many instructions, is counted whole.
 */
#pragma once

#include "input.h"

#define NO_FILE "-"

struct row {
	const char *program;
	const char *variant; /* keeps apart rows of one program; empty if there is no need */
	const char *function;
	const char *file;
	uint32_t line;
	const char *text;
	uint64_t samples;
};

struct rows {
	struct row *list;
	size_t count;
};

/* Makes the row for a place in a symbol; line is NULL if unknown. */
typedef struct row row_maker_fn(const struct bpflines_symbol *symbol,
				const struct bpflines_line *line);

/* The row that names the program, the function and the line. */
row_maker_fn row_of_line;

/*
 * Counts the input's samples by their own address, in rows in the order of row_compare(). With
 * all_lines, lines without samples have rows too. Returns the exit status; the caller frees the
 * list.
 */
int rows_count(struct rows *rows, struct input *input, row_maker_fn *make_row, bool all_lines);

/* Orders by program, variant, file and line. */
int row_compare(const void *left, const void *right);

/* A line's text, or what stands for it. */
const char *row_source(const struct row *row);

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}
