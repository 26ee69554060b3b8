/* What the walks over one or more files saw, and the notes that follow from it. */
#pragma once

#include "cli.h"

struct summary {
	/* Samples of the chosen events: all, with a chosen frame, and with a chosen first frame. */
	uint64_t nr_samples, nr_hits, nr_own;
	uint64_t nr_unchained; /* those whose callers were wanted, and not recorded */
	struct summary_event *events;
	size_t nr_events;
	struct doubt *doubts; /* one for each cause */
	size_t nr_doubts;
	const char *why_no_samples; /* NULL until a file has been walked */
};

void summary_add_event(struct summary *summary, const char *name, uint64_t samples);
/* For samples in a symbol that has no lines, or is only assumed. */
void summary_add_doubt(struct summary *summary, const struct bpflines_file *file,
		       const struct bpflines_symbol *symbol, uint64_t samples);
void summary_free(struct summary *summary);

/* Fails if no file has the event that --event chooses. Returns the exit status. */
int summary_check_event(const struct summary *summary, const char *choice);

/* Prints the line that says how many samples are in BPF code. */
void summary_print(const struct summary *summary, const struct options *options);

/* Says why lines or samples are missing, and what to do. Each note starts with the prefix. */
void summary_explain(const struct summary *summary, const struct options *options,
		     const char *prefix);
