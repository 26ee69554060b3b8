/*
 * Traffic that a QP has sent and that the port counters do not show yet.
 *
 * Counting on every hop would make a message dearer the further it goes. So the QP's owner adds to
 * a tally, which is folded onto the route when the route changes or someone reads a counter.
 */
#pragma once

#include "net/ib/route.h"
#include "shm/lock.h"

enum tally_item {
	TALLY_OUT_PACKETS,
	TALLY_OUT_BYTES,
	TALLY_BACK_PACKETS, /* acknowledgements and read responses */
	TALLY_BACK_BYTES,
	TALLY_WRITES,
	TALLY_READS,
	TALLY_ATOMICS,
	TALLY_ITEMS
};

struct tally {
	u64 total[TALLY_ITEMS]; /* the QP's owner writes these, and they run free */
	struct lock lock;	/* for the rest, which the owner may read without it */
	u64 folded[TALLY_ITEMS];
	struct route out, back;
};

static inline void tally_add(struct tally *tally, enum tally_item item, u64 n)
{
	store_relaxed(&tally->total[item], tally->total[item] + n);
}

/* The caller holds the lock. */
void tally_fold(struct tally *tally);

/* For the daemon: brings every port's counters up to date. */
void tally_fold_all(void);
