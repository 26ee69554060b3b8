/*
 * Lanes: where a thread shows the rest of the fabric what it is doing.
 *
 * A thread takes one of its process's lanes for as long as it acts as the adapter. While it does,
 * no record that it can find is freed. The lane also publishes its copy, so that the copy can be
 * revoked, and its locks, so that the daemon can repair them if it dies. Only the thread writes
 * it, but for the revoker's one store to local[0].
 */
#pragma once

#include "shm/table.h"

#include <sys/uio.h>

#define LANES 16
#define LANE_IOVECS 66

struct lane {
	u64 epoch; /* 0 if idle; else objects()->epoch when the thread came in */
	u32 id;	   /* unique in the fabric, and never 0 */
	s32 tid;
	u32 revocations; /* objects()->revocations before the thread looked up its keys */
	u32 copies;
	u64 copy;	      /* 0; or during a copy, its serial number << 32 | the other process */
	u64 held[LOCK_RANKS]; /* the offset in the arena of the lock that it last tried */

	/* Set while it completes a receive: what the queue becomes once the CQ has moved on. */
	struct {
		bool active;
		u16 taken, head;
		u32 cq_index;
	} receive;
	u32 notifying; /* a CQ that may be owed an event; or 0 */

	struct iovec local[LANE_IOVECS], remote[LANE_IOVECS];
} __cacheline;

struct lane *lane_enter(void);

static inline void lane_leave(struct lane *lane)
{
	/* Release: the daemon frees records only after we have finished with them. */
	store_release(&lane->epoch, 0);
}

/* Waits until every other thread of this process that is in a lane now has left it. */
void lanes_quiesce(void);

/* Whether the lane's thread is on a processor, waiting for one, or inside a copy. */
bool lane_is_running(const struct lane *lane);

/* In the child, after fork(). */
void lanes_forget_thread(void);

/* Takes a lock hard. */
static inline bool lock_try(struct lane *lane, struct lock *lock, enum lock_rank rank)
{
	lane->held[rank] = (char *)lock - arena_base;
	return likely(compare_exchange(&lock->word, 0, lane->id)) || lock_contend(lane, lock);
}

/* Turns a claim back into a hard hold. Returns false if it was taken away. */
static inline bool lock_harden(struct lane *lane, struct lock *lock)
{
	return compare_exchange(&lock->word, lane->id | LOCK_CLAIMED, lane->id);
}

static inline void lock_drop_claim(struct lane *lane, struct lock *lock)
{
	compare_exchange(&lock->word, lane->id | LOCK_CLAIMED, 0);
}
