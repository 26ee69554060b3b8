/*
 * Locks in shared memory, for holders that may be stopped or killed at any instruction.
 *
 * A lock is only ever tried. It is held either firmly, for a few instructions, or as a claim,
 * across a copy. A claim can be stolen from a holder that is halted, whose copy is then revoked.
 * When a holder dies, the daemon repairs what it was doing and releases its locks
 * (objects/recover.c).
 */
#pragma once

#include "base/util.h"

struct thread_slot;

struct lock {
	u32 word; /* 0; or the holder's slot id, with LOCK_CLAIMED if it is a claim */
};

#define LOCK_CLAIMED BIT(31)

/* A slot holds at most one lock of each rank, and takes them in this order. */
enum lock_rank {
	RANK_LANE,
	RANK_RESPONDER,
	RANK_COUNTERS,
	RANK_ATOMIC,
	RANK_RQ,
	RANK_CQ,
	LOCK_RANKS
};

/* The rest of lock_try() (shm/slot.h), for a lock that is held. */
bool lock_contend(struct thread_slot *thread, struct lock *lock);

static inline void lock_release(struct lock *lock)
{
	store_release(&lock->word, 0);
}

/* Turns a firm hold into a claim. */
static inline void lock_make_stealable(struct lock *lock)
{
	store_release(&lock->word, load_relaxed(&lock->word) | LOCK_CLAIMED);
}
