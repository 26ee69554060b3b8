/* FILE, as --snapshot completes it and as --program and --event narrow it. */
#pragma once

#include "cli.h"
#include "tally.h"

struct input {
	const struct options *options;
	struct bpflines_programs *snapshots;
	struct bpflines_file *file;
	struct input_event {
		bool chosen;
		uint64_t samples;
	} * events;
	size_t nr_events;
	/* Samples of the chosen events: all, and those in the chosen programs. */
	uint64_t nr_samples, nr_hits;
	/* Samples by symbol, where the line is unknown or the symbol only assumed. */
	struct tally doubts;
};

/* Opens the first operand, runs a subcommand on it, and returns the exit status. */
int input_run(const struct options *options, int (*run)(struct input *input));

/* Visits the samples that have a frame in a chosen program. Returns the exit status. */
int input_walk(struct input *input, unsigned int flags,
	       void (*visit)(void *context, const struct bpflines_sample *sample), void *context);

/* Whether --program, which may be NULL, chooses this. */
bool is_chosen_program(const struct bpflines_program *program, const char *choice);
bool is_chosen_symbol(const struct bpflines_symbol *symbol, const char *choice);

/* What output calls a symbol's program: its name or, for want of one, the symbol's. */
const char *program_label(const struct bpflines_symbol *symbol);
