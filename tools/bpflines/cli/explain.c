#include "explain.h"
#include "output.h"

#include <inttypes.h>
#include <string.h>

struct doubt {
	const char *why;
	const struct bpflines_symbol *symbol;
	uint64_t samples;
};

static const char assumed[] =
	"the recording does not name this function, so the snapshot's address for it was trusted; "
	"that is right only if both are from the same boot";

static const char *why_in_doubt(const struct input *input, const struct bpflines_symbol *symbol)
{
	if (symbol->assumed && !symbol->program->why_no_lines)
		return assumed;
	return bpflines_why_no_lines(input->file, symbol);
}

static int by_cause_then_samples(const void *left, const void *right)
{
	const struct doubt *a = left, *b = right;

	if (a->why != b->why)
		return strcmp(a->why, b->why);
	return COMPARE(b->samples, a->samples) ?: strcmp(a->symbol->name, b->symbol->name);
}

/* One note for each cause, which names the function that it costs the most. */
static void explain_doubts(const struct input *input)
{
	struct doubt *doubts = need(calloc(input->doubts.count + 1, sizeof(*doubts)));
	const struct tally_entry *entry;
	size_t count = 0;

	for (size_t at = 0; (entry = tally_next(&input->doubts, &at));)
		doubts[count++] = (struct doubt){ why_in_doubt(input, entry->key[0]), entry->key[0],
						  entry->count };
	qsort(doubts, count, sizeof(*doubts), by_cause_then_samples);
	for (size_t first = 0, next; first < count; first = next) {
		uint64_t samples = 0;

		for (next = first; next < count && doubts[next].why == doubts[first].why; next++)
			samples += doubts[next].samples;
		note("%s for %" PRIu64 " sample%s in %s%s: %s",
		     doubts[first].why == assumed ? "uncertain lines" : "no lines", samples,
		     samples == 1 ? "" : "s", doubts[first].symbol->name,
		     next - first > 1 ? " and elsewhere" : "", doubts[first].why);
	}
	free(doubts);
}

static void explain_events(const struct input *input)
{
	for (size_t i = 0; i < input->nr_events; i++) {
		uint64_t samples = input->events[i].samples;

		if (samples && samples < input->nr_samples)
			note("several events are added up, and %" PRIu64
			     " samples are of %s; choose one with --event",
			     samples, bpflines_file_event(input->file, i));
	}
}

void explain(const struct input *input)
{
	explain_events(input);
	explain_doubts(input);
	if (input->nr_hits)
		return;
	if (input->options->event && !input->nr_samples)
		note("event %s has no samples", input->options->event);
	else
		note("no sample is in %s: %s", input->options->program ?: "BPF code",
		     bpflines_why_no_samples(input->file));
}
