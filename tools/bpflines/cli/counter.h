/* Counts samples in rows, as self and total. */
#pragma once

#include "sites.h"

struct counter {
	struct rows rows;
	struct sites sites;   /* the caller sets its makers */
	bool all_lines;	      /* the programs that are shown have rows for all their lines */
	bool takes_snapshots; /* which have lines to show, though no samples */
	uint64_t number;      /* for count_add() */
	uint64_t **lone;      /* by symbol and line_index(): the samples with no BPF caller */
};

/* Adds the open file to the counter that the context is. */
input_file_fn count_file;
