/* A process's mappings, as /proc shows them. */
#pragma once

#include "base/util.h"

struct mapping {
	u64 start, end;
	bool random; /* it has had madvise(MADV_RANDOM) */
};

/*
 * Calls @visit, in order, for each mapping that overlaps @start..@end, until it returns false.
 * Returns -errno if the process cannot be looked at. It takes about a millisecond.
 */
int mappings_walk(s32 tid, u64 start, u64 end, bool (*visit)(struct mapping mapping, void *arg),
		  void *arg);

/* How many page faults the process has taken; or 0, if that is not known. */
u64 mappings_page_faults(s32 pid);

/* Whether the first and the last page of a range are known to be in memory. */
bool mappings_are_present(s32 tid, u64 start, u64 end);
