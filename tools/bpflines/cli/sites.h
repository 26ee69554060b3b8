/* The rows that each line record of the open file stands for, found once and remembered. */
#pragma once

#include "rows.h"

/* A record's own row, then those of the calls that inlined it. */
struct site {
	struct row *row;
	struct site *outer;
};

struct sites {
	struct input *input;
	struct rows *rows;
	row_maker_fn *make_row;
	row_maker_fn *make_group; /* if set, makes a further, outermost row for each record */
	struct site **by_symbol;
};

/* These enclose the work on one file. */
void sites_begin(struct sites *sites, struct input *input);
void sites_end(struct sites *sites);

/* A site for a single use. The line is one of the symbol's, or NULL. */
struct site site_make(const struct sites *sites, const struct bpflines_symbol *symbol,
		      const struct bpflines_line *line);
void site_free(struct site *site);

static inline size_t nr_lines(const struct bpflines_symbol *symbol)
{
	return symbol->function ? symbol->function->nr_lines : 0;
}

/* A table for a symbol has an entry for each line record, and a last one for no line. */
static inline size_t line_index(const struct bpflines_symbol *symbol,
				const struct bpflines_line *line)
{
	return line ? (size_t)(line - symbol->function->lines) : nr_lines(symbol);
}

/* The slow half of sites_find(). */
const struct site *sites_add(struct sites *sites, const struct bpflines_symbol *symbol,
			     const struct bpflines_line *line);

/* A site that lasts until sites_end(). */
static inline const struct site *sites_find(struct sites *sites,
					    const struct bpflines_symbol *symbol,
					    const struct bpflines_line *line)
{
	const struct site *table = sites->by_symbol[symbol->index];

	if (table && table[line_index(symbol, line)].row)
		return &table[line_index(symbol, line)];
	return sites_add(sites, symbol, line);
}
