/*
 * Lanes: where a thread shows the rest of the fabric what it is doing.
 *
 * A thread takes one of its process's slots for as long as it acts as the adapter. While it does,
 * no record that it can find is freed. The slot also publishes its copy, so that the copy can be
 * revoked, and its locks, so that the daemon can repair them if it dies. Only the thread writes
 * it, but for the revoker's one store to local[0].
 */
#pragma once

#include "shm/table.h"

#include <sys/uio.h>

#define THREAD_SLOTS 16
#define SLOT_IOVECS 66

struct thread_slot {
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

	struct iovec local[SLOT_IOVECS], remote[SLOT_IOVECS];
} __cacheline;

struct thread_slot *section_enter(void);

static inline void section_leave(struct thread_slot *thread)
{
	/* Release: the daemon frees records only after we have finished with them. */
	store_release(&thread->epoch, 0);
}

/* Waits until every other thread of this process that is in a read-side section now has left it. */
void sections_synchronize(void);

/* Whether the slot's thread is on a processor, waiting for one, or inside a copy. */
bool slot_is_running(const struct thread_slot *thread);

/* In the child, after fork(). */
void slots_forget_thread(void);

/* Takes a lock hard. */
static inline bool lock_try(struct thread_slot *thread, struct lock *lock, enum lock_rank rank)
{
	thread->held[rank] = (char *)lock - arena_base;
	return likely(compare_exchange(&lock->word, 0, thread->id)) || lock_contend(thread, lock);
}

/* Turns a claim back into a hard hold. Returns false if it was taken away. */
static inline bool lock_make_firm(struct thread_slot *thread, struct lock *lock)
{
	return compare_exchange(&lock->word, thread->id | LOCK_CLAIMED, thread->id);
}

static inline void lock_drop_claim(struct thread_slot *thread, struct lock *lock)
{
	compare_exchange(&lock->word, thread->id | LOCK_CLAIMED, 0);
}
