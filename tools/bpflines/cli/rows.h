/*
 * Sample counts under the names that output shows. Rows that read the same are one row, so a
 * program that was loaded many times, or a line that became many instructions, is counted whole.
 * Rows own their text, and so outlast the files.
 */
#pragma once

#include "count.h"
#include "place.h"

#define NO_FILE "-"

struct row {
	struct count count;
	const char *program;
	const char *variant; /* keeps apart rows of one program; empty if there is no need */
	const char *function;
	const char *inlined; /* the function inlined there that has this line, or empty */
	const char *file;
	uint32_t line;
	const char *text;
	const char *symbol; /* of the first place that made the row: it keeps no rows apart */
};

typedef struct row row_maker_fn(const struct place *place);

/* The row that names the program, the function and the line; and the same with no text. */
row_maker_fn row_of_line, row_of_position;
/* The maker for --by. A function's row, or a program's, has its first line. */
row_maker_fn *row_maker(enum grouping by);

struct rows {
	struct row **list;
	size_t count;
	struct row **slots;
	size_t nr_slots;
};

void rows_free(struct rows *rows);

/* Finds the row that reads like this one, or adds a copy. */
struct row *rows_add(struct rows *rows, const struct row *row);

/* Orders by program, variant, file and line. */
int row_compare(const struct row *a, const struct row *b);
/* The same, for qsort() on a list of rows. */
int row_pointer_compare(const void *left, const void *right);

/* A line's text, or what stands for it. */
const char *row_source(const struct row *row);
