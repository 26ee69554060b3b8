/*
 * The locks within one process, and their order.
 *
 * A thread may wait for a lock only while it holds none of the same or a later level. It may try
 * any. Debug builds check that, and abort.
 *
 * Locks in shared memory (shm/lock.h) are only ever tried, so they need no place here. Of libmlx5's
 * locks we meet two kinds. A QP's send lock is taken only under its LEVEL_POST lock, so nobody
 * waits for it. A CQ's lock is taken by a post that finds its queue full, and is held around
 * commands and the program's own code. So it comes after LEVEL_SQ, for which only posting waits.
 */
#pragma once

#include "base/signals.h"

enum lock_level {
	LEVEL_POST,    /* writing WQEs to a QP. The program runs under it, from ibv_wr_start() on */
	LEVEL_SQ,      /* running a send queue */
	LEVEL_ATTACH,  /* joining the fabric; starting and ending the helper thread */
	LEVEL_HELPER,  /* the helper thread at work, or paused by one that moves pages */
	LEVEL_LOSS,    /* cleaning up after the daemon */
	LEVEL_QUEUES,  /* the lists of this process's queues */
	LEVEL_SECTION, /* a thread slot, of which there are only so many (shm/slot.h) */
	LEVEL_PINS,    /* the books of pinned pages, which madvise() also takes */
	LEVEL_VIEWS,   /* changing the views of pinned pages */
	LEVEL_PAUSED,  /* the list of send queues that wait for a time */
	LEVEL_PEER_FDS, /* changing the cache of other processes' descriptors */
	LEVEL_FDS,	/* adding, moving and closing our own descriptors */
	LEVEL_REPORTS,	/* the report ring */
	LEVEL_SOCKET,	/* a call to the daemon */
};

#ifdef IBWEAVE_DEBUG
void lock_order_check(enum lock_level level);
void lock_order_note(enum lock_level level, int change);
#else
static inline void lock_order_check(enum lock_level level)
{
}

static inline void lock_order_note(enum lock_level level, int change)
{
}
#endif

/* It starts as all zeros. No signal handler runs in a thread that holds one. */
struct mutex {
	u32 locked;
};

/* For each turn of a loop that waits for another thread: yields at first, and then sleeps. */
__cold void back_off(u32 turn);

static inline bool mutex_trylock(struct mutex *mutex, enum lock_level level)
{
	signals_hold();
	if (unlikely(exchange(&mutex->locked, true))) {
		signals_release();
		return false;
	}
	lock_order_note(level, 1);
	return true;
}

__cold void mutex_wait(struct mutex *mutex, enum lock_level level);

static inline void mutex_lock(struct mutex *mutex, enum lock_level level)
{
	lock_order_check(level);
	if (unlikely(!mutex_trylock(mutex, level)))
		mutex_wait(mutex, level);
}

static inline void mutex_unlock(struct mutex *mutex, enum lock_level level)
{
	lock_order_note(level, -1);
	store_release(&mutex->locked, false);
	signals_release();
}

/* Its waiters get it in the order that they came, so a busy thread cannot keep another out. */
struct fair_mutex {
	u32 tickets, served;
};

void fair_mutex_lock(struct fair_mutex *mutex, enum lock_level level);
void fair_mutex_unlock(struct fair_mutex *mutex, enum lock_level level);
