/*
 * A journal: failure records, bounded, with repeats counted and not kept.
 *
 * It is plain data with one writer. As long as entries are only added, another process can read it
 * at the same time.
 */
#pragma once

#include "debug/failure.h"

#define JOURNAL_ENTRIES 1024
/* The first cause usually explains the rest, so these are never pushed out. */
#define JOURNAL_FIRST_ENTRIES 256
/* Of failures that differ only in their QP or their numbers, this many get an entry each. */
#define JOURNAL_VARIANTS 10

struct journal_entry {
	struct failure failure; /* the first of those that it counts */
	u64 count;
	u64 last_time;
};

struct journal {
	u32 length;
	u64 omitted; /* failures that no entry counts */
	struct journal_entry entries[JOURNAL_ENTRIES];
};

/* Counts a failure. Returns whether it got a new entry. A full journal omits it. */
bool journal_add(struct journal *journal, const struct failure *failure);

/* The same, but a full journal pushes out what is neither among the first nor recent. */
bool journal_add_evicting(struct journal *journal, const struct failure *failure);
