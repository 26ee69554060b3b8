/* The files to read, as the options complete them and as --program and --event narrow them. */
#pragma once

#include "inlining.h"
#include "kallsyms.h"
#include "sources.h"
#include "summary.h"

struct input_symbol {
	bool chosen;
	bool chosen_as_caller;
	uint64_t doubts; /* samples whose line is unknown, or whose symbol is only assumed */
	const struct scope **scopes; /* for place.c */
};

struct input {
	const struct options *options;
	struct bpflines_programs *snapshots;
	struct kallsyms kallsyms;
	struct inlining inlining;
	struct sources sources;
	/* The file being read. */
	const char *path;
	struct bpflines_file *file;
	const struct bpflines_file *lender; /* of what perf writes last, if that file lacks it */
	struct input_symbol *symbols;
	size_t nr_symbols;
	/* All the files of one input_read(). */
	struct summary summary;
};

/* These return the exit status, and so do the functions that they call. */

/* Reads what the options name, and runs a subcommand. */
int input_run(const struct options *options, int (*run)(struct input *input));

/* Opens each file in turn. Whatever must outlast a file is to be copied. */
typedef int input_file_fn(struct input *input, void *context);
int input_read_files(struct input *input, char *const *paths, size_t count, input_file_fn *use,
		     void *context);
/* The same for the operands, which are perf.data by default. */
int input_read(struct input *input, input_file_fn *use, void *context);

/* Visits the open file's samples that have a chosen frame. summary.nr_hits numbers them from 1. */
int input_walk(struct input *input, unsigned int flags,
	       void (*visit)(void *context, const struct bpflines_sample *sample), void *context);

static inline bool input_is_chosen(const struct input *input, const struct bpflines_sample *sample,
				   size_t frame)
{
	const struct bpflines_symbol *symbol = sample->frames[frame].symbol;

	if (!symbol)
		return false;
	return frame ? input->symbols[symbol->index].chosen_as_caller :
		       input->symbols[symbol->index].chosen;
}

/* Whether the open file's chosen code is to be listed even where it has no samples. */
bool input_shows_idle(const struct input *input);

/* The flags of a walk that counts self and total, and afterwards whether total tells anything. */
unsigned int input_count_flags(const struct input *input);
bool input_has_totals(const struct input *input, const struct summary *summary);

/* The notes that follow a profile: what is missing, why, and what to do. */
void input_explain(const struct input *input);
/* Only those about --source and --object. */
void input_explain_source(const struct input *input);
