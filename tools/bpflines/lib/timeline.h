/*
 * Answers which symbol held an address at a time.
 *
 * The kernel reuses addresses at once, and ranges overlap in part, so this is a segment tree: the
 * ends of all symbols cut the address space into leaves, and each symbol is listed in the few nodes
 * that together cover its range. n symbols take O(n log n) memory, and a search O(log² n) time.
 */
#pragma once

#include "symbols.h"

struct interval {
	uint64_t from, until;
};

/* The last answer for a leaf, and the times for which it holds. Most searches end here. */
struct tenancy {
	const struct symbol *symbol; /* the last one loaded, which may be gone; or NULL */
	uint64_t from, until;
};

struct timeline {
	const struct symbol *symbols;
	uint64_t *cuts; /* ascending; leaf i, which is node nr_cuts + i, starts at cuts[i] */
	size_t nr_cuts;
	uint64_t start, span; /* from the first cut to the last */
	/* The span in equal steps, each with the last cut at or below its start: a search's bounds.
	 */
	uint32_t *steps;
	unsigned int step_shift;
	size_t *starts;	   /* node i lists members[starts[i]] up to members[starts[i + 1]] */
	uint32_t *members; /* indexes of symbols, ascending within a node */
	struct tenancy *tenancies;
};

/* Free it even on failure. */
int bl_timeline_build(struct timeline *timeline, const struct symbols *symbols);
void bl_timeline_free(struct timeline *timeline);

/* False for an address that no symbol ever held, as most are. */
static inline bool timeline_spans(const struct timeline *timeline, uint64_t address)
{
	return address - timeline->start < timeline->span;
}

/* The address must be in the span. The answer holds at least for the times that *valid receives. */
const struct bpflines_symbol *bl_timeline_find(struct timeline *timeline, uint64_t address,
					       uint64_t time, struct interval *valid);
