/* The part of a table or of JSON that says which line, function or program a row is. */
#pragma once

#include "output.h"
#include "rows.h"
#include "table.h"

/* Starts a table whose columns are those of the counts, which align right, and then these. */
void row_table_start(struct table *table, const char *counts, enum grouping by);
void row_table_add(struct table *table, const struct row *row, enum grouping by);

/* An object with program, function, file and line, and inlined if it is. */
json_t *row_as_json(const struct row *row);
