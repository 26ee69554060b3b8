#include "summary.h"
#include "choice.h"
#include "output.h"

#include <inttypes.h>
#include <string.h>

struct summary_event {
	char *name;
	uint64_t samples;
};

struct doubt {
	const char *why;
	uint64_t samples;
	/* The function that it costs the most. */
	char *symbol;
	uint64_t symbol_samples;
	bool has_others;
};

static const char assumed[] =
	"the recording does not name this function, so the snapshot's address for it was trusted; "
	"that is right only if both are from the same boot";

void summary_add_event(struct summary *summary, const char *name, uint64_t samples)
{
	size_t i = 0;

	while (i < summary->nr_events && strcmp(summary->events[i].name, name) != 0)
		i++;
	if (i == summary->nr_events)
		append(summary->events, summary->nr_events,
		       ((struct summary_event){ need(strdup(name)), 0 }));
	summary->events[i].samples += samples;
	summary->nr_samples += samples;
}

void summary_add_doubt(struct summary *summary, const struct bpflines_file *file,
		       const struct bpflines_symbol *symbol, uint64_t samples)
{
	bool has_lines = symbol->assumed && !symbol->program->why_no_lines;
	const char *why = has_lines ? assumed : bpflines_why_no_lines(file, symbol);
	struct doubt *doubt;
	size_t i = 0;

	while (i < summary->nr_doubts && summary->doubts[i].why != why)
		i++;
	if (i == summary->nr_doubts)
		append(summary->doubts, summary->nr_doubts, (struct doubt){ .why = why });
	doubt = &summary->doubts[i];
	doubt->samples += samples;
	doubt->has_others |= doubt->symbol && strcmp(doubt->symbol, symbol->name) != 0;
	if (samples > doubt->symbol_samples) {
		free(doubt->symbol);
		doubt->symbol = need(strdup(symbol->name));
		doubt->symbol_samples = samples;
	}
}

void summary_free(struct summary *summary)
{
	for (size_t i = 0; i < summary->nr_events; i++)
		free(summary->events[i].name);
	for (size_t i = 0; i < summary->nr_doubts; i++)
		free(summary->doubts[i].symbol);
	free(summary->events);
	free(summary->doubts);
}

int summary_check_event(const struct summary *summary, const char *choice)
{
	if (!choice)
		return EXIT_SUCCESS;
	for (size_t i = 0; i < summary->nr_events; i++)
		if (is_chosen_event(summary->events[i].name, choice))
			return EXIT_SUCCESS;
	fail("the file has no event '%s'", choice);
	for (size_t i = 0; i < summary->nr_events; i++)
		note("it has %s", summary->events[i].name);
	return EXIT_FAILURE;
}

void summary_print(const struct summary *summary, const struct options *options)
{
	printf("%" PRIu64 " of %" PRIu64 " samples (%.2f%%) are in ", summary->nr_own,
	       summary->nr_samples, percent(summary->nr_own, summary->nr_samples));
	print_clean(options->program ?: "BPF code");
	if (summary->nr_hits > summary->nr_own)
		printf(", and %" PRIu64 " (%.2f%%) with what it calls", summary->nr_hits,
		       percent(summary->nr_hits, summary->nr_samples));
	puts(".");
}

static void explain_doubt(const struct doubt *doubt, const char *prefix)
{
	note("%s%s for %" PRIu64 " sample%s in %s%s: %s", prefix,
	     doubt->why == assumed ? "uncertain lines" : "no lines", doubt->samples,
	     plural(doubt->samples), doubt->symbol, doubt->has_others ? " and elsewhere" : "",
	     doubt->why);
}

void summary_explain(const struct summary *summary, const struct options *options,
		     const char *prefix)
{
	for (size_t i = 0; i < summary->nr_events; i++) {
		const struct summary_event *event = &summary->events[i];

		if (event->samples && event->samples < summary->nr_samples)
			note("%sseveral events are added up, and %" PRIu64
			     " samples are of %s; choose one with --event",
			     prefix, event->samples, event->name);
	}
	for (size_t i = 0; i < summary->nr_doubts; i++)
		explain_doubt(&summary->doubts[i], prefix);
	if (summary->nr_hits && summary->nr_unchained)
		note("%s%s no call chains, so time in helpers and subprograms is not in the lines "
		     "that call them; record with -g",
		     prefix,
		     summary->nr_unchained < summary->nr_samples ? "some samples have" :
								   "the recording has");
	if (summary->nr_hits || !summary->why_no_samples)
		return;
	if (options->event && !summary->nr_samples)
		note("%sevent %s has no samples", prefix, options->event);
	else
		note("%sno sample is in %s: %s", prefix, options->program ?: "BPF code",
		     summary->why_no_samples);
}
