/* The walk over the samples of an input's open file. */
#include "choice.h"
#include "input.h"
#include "output.h"

#include <string.h>

#define PROGRAM_PREFIX "bpf_prog_"

struct walk {
	struct input *input;
	void (*visit)(void *context, const struct bpflines_sample *sample);
	void *context;
	struct walk_event {
		bool chosen;
		uint64_t samples;
	} * events;
};

static int filter_sample(void *context, const struct bpflines_sample *sample)
{
	const struct walk *walk = context;
	struct input *input = walk->input;
	bool hit = false;

	if (!walk->events[sample->event].chosen)
		return 0;
	walk->events[sample->event].samples++;
	for (size_t i = 0; i < sample->nr_frames; i++) {
		const struct bpflines_frame *frame = &sample->frames[i];

		if (!input_is_chosen(input, sample, i))
			continue;
		hit = true;
		input->summary.nr_own += !i;
		if (!frame->line || frame->symbol->assumed) {
			input->symbols[frame->symbol->index].doubts++;
			break;
		}
	}
	if (hit) {
		input->summary.nr_hits++;
		walk->visit(walk->context, sample);
	}
	return 0;
}

/*
 * A trampoline calls the traced function as well as the programs, and that function's time is no
 * cost of BPF. So it has a place in whole stacks, but its total is its own samples.
 */
static void choose_callers(struct input *input, unsigned int flags)
{
	for (size_t i = 0; i < input->nr_symbols; i++) {
		const char *name = bpflines_file_symbol(input->file, i)->name;
		bool is_program = !strncmp(name, PROGRAM_PREFIX, strlen(PROGRAM_PREFIX));

		input->symbols[i].chosen_as_caller =
			input->symbols[i].chosen && (is_program || (flags & BPFLINES_CALLERS));
	}
}

/* A file that perf did not finish only numbers its events. NULL past the last. */
static const char *event_name(const struct input *input, size_t index)
{
	const char *name = bpflines_file_event(input->file, index);
	char number[32];

	snprintf(number, sizeof(number), "event%zu", index);
	if (name && !strcmp(name, number))
		return bpflines_file_event(input->lender, index) ?: name;
	return name;
}

static void summarize(struct input *input, const struct walk_event *events, size_t nr_events,
		      unsigned int flags)
{
	struct summary *summary = &input->summary;
	uint64_t before = summary->nr_samples;

	for (size_t i = 0; i < nr_events; i++) {
		summary_add_event(summary, event_name(input, i), events[i].samples);
		if (flags && !bpflines_file_has_callers(input->file, i))
			summary->nr_unchained += events[i].samples;
	}
	for (size_t i = 0; i < input->nr_symbols; i++)
		if (input->symbols[i].doubts)
			summary_add_doubt(summary, input->file,
					  bpflines_file_symbol(input->file, i),
					  input->symbols[i].doubts);
	if (!summary->why_no_samples || summary->nr_samples > before)
		summary->why_no_samples = bpflines_why_no_samples(input->file);
}

int input_walk(struct input *input, unsigned int flags,
	       void (*visit)(void *context, const struct bpflines_sample *sample), void *context)
{
	struct walk walk = { input, visit, context, NULL };
	size_t nr_events = 0;
	const char *name;
	int err;

	if (bpflines_file_is_snapshot(input->file))
		return fail("%s: %s", input->path, bpflines_why_no_samples(input->file));
	while ((name = event_name(input, nr_events)))
		append(walk.events, nr_events,
		       ((struct walk_event){ is_chosen_event(name, input->options->event), 0 }));
	choose_callers(input, flags);
	err = bpflines_file_samples(input->file, flags, filter_sample, &walk);
	summarize(input, walk.events, nr_events, flags);
	free(walk.events);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

unsigned int input_count_flags(const struct input *input)
{
	return input->options->self ? 0 : BPFLINES_BPF_CALLERS;
}

bool input_has_totals(const struct input *input, const struct summary *summary)
{
	return !input->options->self && summary->nr_samples &&
	       (summary->nr_unchained < summary->nr_samples || input->inlining.nr_objects);
}
