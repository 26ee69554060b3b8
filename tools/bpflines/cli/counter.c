#include "counter.h"
#include "output.h"

static inline void add_to_site(const struct site *site, uint64_t number, uint64_t samples,
			       bool is_self)
{
	count_add(&site->row->count, number, samples, is_self);
	while ((site = site->outer))
		count_add(&site->row->count, number, samples, false);
}

static __attribute__((noinline)) void count_chain(struct counter *counter,
						  const struct bpflines_sample *sample)
{
	counter->number++;
	for (size_t i = 0; i < sample->nr_frames; i++) {
		const struct bpflines_frame *frame = &sample->frames[i];

		if (input_is_chosen(counter->sites.input, sample, i))
			add_to_site(sites_find(&counter->sites, frame->symbol, frame->line),
				    counter->number, 1, !i);
	}
}

/* A lone frame cannot recur, so it needs no row until the end: rows would miss the cache. */
static void count_sample(void *context, const struct bpflines_sample *sample)
{
	const struct bpflines_symbol *symbol = sample->frames[0].symbol;
	struct counter *counter = context;
	uint64_t **lone;

	if (sample->nr_frames > 1) {
		count_chain(counter, sample);
		return;
	}
	lone = &counter->lone[symbol->index];
	if (!*lone)
		*lone = need(calloc(nr_lines(symbol) + 1, sizeof(**lone)));
	(*lone)[line_index(symbol, sample->frames[0].line)]++;
}

static void add_lone_samples(struct counter *counter, const struct bpflines_symbol *symbol,
			     bool all_lines)
{
	const uint64_t *lone = counter->lone[symbol->index];

	for (size_t i = 0; (lone || all_lines) && i <= nr_lines(symbol); i++) {
		const struct bpflines_line *line =
			i < nr_lines(symbol) ? &symbol->function->lines[i] : NULL;
		uint64_t samples = lone ? lone[i] : 0;
		struct site site;

		if (!samples && !(line && all_lines))
			continue;
		site = site_make(&counter->sites, symbol, line);
		add_to_site(&site, ++counter->number, samples, true);
		site_free(&site);
	}
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uintptr_t *)left, *(const uintptr_t *)right);
}

/* A program that is not shown gets no rows, so what it lacks is no cause for a note. */
static void finish_file(struct counter *counter, const struct input *input)
{
	uintptr_t *sampled = need(calloc(input->nr_symbols + 1, sizeof(*sampled)));
	size_t nr_sampled = 0;

	for (size_t i = 0; counter->all_lines && i < input->nr_symbols; i++)
		if (counter->lone[i] || counter->sites.by_symbol[i])
			sampled[nr_sampled++] =
				(uintptr_t)bpflines_file_symbol(input->file, i)->program;
	qsort(sampled, nr_sampled, sizeof(*sampled), compare_addresses);
	for (size_t i = 0; i < input->nr_symbols; i++) {
		const struct bpflines_symbol *symbol = bpflines_file_symbol(input->file, i);
		uintptr_t program = (uintptr_t)symbol->program;
		bool is_shown =
			input_shows_idle(input) ||
			bsearch(&program, sampled, nr_sampled, sizeof(program), compare_addresses);

		if (input->symbols[i].chosen)
			add_lone_samples(counter, symbol, counter->all_lines && is_shown);
		free(counter->lone[i]);
	}
	free(sampled);
}

int count_file(struct input *input, void *context)
{
	struct counter *counter = context;
	int status = EXIT_SUCCESS;

	counter->sites.rows = &counter->rows;
	sites_begin(&counter->sites, input);
	counter->lone = need(calloc(input->nr_symbols + 1, sizeof(*counter->lone)));
	if (!counter->takes_snapshots || !bpflines_file_is_snapshot(input->file))
		status = input_walk(input, input_count_flags(input), count_sample, counter);
	finish_file(counter, input);
	free(counter->lone);
	sites_end(&counter->sites);
	return status;
}
