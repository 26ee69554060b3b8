/*
 * Traffic that a QP has sent and that the port counters do not show yet.
 *
 * Counting on every hop would make a message dearer the further it goes. So the QP's owner adds to
 * a pending, which is folded onto the route when the route changes or someone reads a counter.
 */
#pragma once

#include "net/route.h"
#include "shm/lock.h"

enum pending_counter {
	PENDING_OUT_PACKETS,
	PENDING_OUT_BYTES,
	PENDING_BACK_PACKETS, /* acknowledgements and read responses */
	PENDING_BACK_BYTES,
	PENDING_WRITES,
	PENDING_READS,
	PENDING_ATOMICS,
	PENDING_ITEMS
};

struct pending_counters {
	u64 total[PENDING_ITEMS]; /* the QP's owner writes these, and they run free */
	struct lock lock;	  /* for the rest, which the owner may read without it */
	u64 folded[PENDING_ITEMS];
	struct route out, back;
};

static inline void pending_add(struct pending_counters *pending, enum pending_counter item, u64 n)
{
	store_relaxed(&pending->total[item], pending->total[item] + n);
}

/* The caller holds the lock. */
void pending_counters_fold(struct pending_counters *pending);

/* For the daemon: brings every port's counters up to date. */
void pending_counters_fold_all(void);
