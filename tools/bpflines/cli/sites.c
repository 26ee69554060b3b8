#include "sites.h"
#include "output.h"

/* Fills the site or, if it is full, a new one outside it, and returns the one that it filled. */
static struct site *extend(struct site *site, struct rows *rows, struct row row)
{
	if (site->row)
		site = site->outer = need(calloc(1, sizeof(*site)));
	site->row = rows_add(rows, &row);
	return site;
}

struct site site_make(const struct sites *sites, const struct bpflines_symbol *symbol,
		      const struct bpflines_line *line)
{
	struct place place = place_at(sites->input, symbol, line);
	struct site first = { 0 }, *last = &first;

	do
		last = extend(last, sites->rows, sites->make_row(&place));
	while (place_step_out(&place));
	if (sites->make_group)
		extend(last, sites->rows, sites->make_group(&place));
	return first;
}

void site_free(struct site *site)
{
	for (struct site *outer = site->outer, *next; outer; outer = next) {
		next = outer->outer;
		free(outer);
	}
}

void sites_begin(struct sites *sites, struct input *input)
{
	sites->input = input;
	sites->by_symbol = need(calloc(input->nr_symbols + 1, sizeof(*sites->by_symbol)));
}

void sites_end(struct sites *sites)
{
	for (size_t i = 0; i < sites->input->nr_symbols; i++) {
		const struct bpflines_symbol *symbol = bpflines_file_symbol(sites->input->file, i);

		for (size_t j = 0; sites->by_symbol[i] && j <= nr_lines(symbol); j++)
			site_free(&sites->by_symbol[i][j]);
		free(sites->by_symbol[i]);
	}
	free(sites->by_symbol);
}

const struct site *sites_add(struct sites *sites, const struct bpflines_symbol *symbol,
			     const struct bpflines_line *line)
{
	struct site **table = &sites->by_symbol[symbol->index], *site;

	if (!*table)
		*table = need(calloc(nr_lines(symbol) + 1, sizeof(**table)));
	site = &(*table)[line_index(symbol, line)];
	*site = site_make(sites, symbol, line);
	return site;
}
