/*
 * Thread slots: where a thread shows the rest of the fabric what it is doing.
 *
 * A thread takes one of its process's slots for as long as it acts as the adapter. That time is a
 * read-side section: no record that it can find is freed. The slot also publishes its copy, so that
 * the copy can be revoked, and its locks, so that the daemon can repair them if it dies. Only the
 * thread writes it, but for the revoker's one store to local[0].
 */
#pragma once

#include "base/mutex.h"
#include "shm/table.h"

#include <sys/uio.h>

#define THREAD_SLOTS 16
#define SLOT_IOVECS 66
#define SLOT_REDO_STORES 4

/* A change to a shared record that goes with a completion. */
struct redo {
	u64 offset; /* in the arena, of a u16 */
	u16 value;
};

struct thread_slot {
	u64 epoch; /* 0 if idle; else objects()->epoch when the thread came in */
	u32 id;	   /* unique in the fabric, and never 0 */
	s32 tid;
	u32 revocations; /* objects()->revocations before the thread looked up its keys */
	u32 copies;
	u64 copy;	      /* 0; or during a copy, its count << 32 | the other process */
	u32 viewed[2];	      /* the processes whose pinned pages a copy has lately reached */
	u64 held[LOCK_RANKS]; /* the offset in the arena of the lock that it last tried */

	/* Set while it completes a receive: what the queue becomes once the CQ has moved on. */
	u32 num_redo;
	u32 redo_cq_index;
	struct redo redo[SLOT_REDO_STORES];
	u32 notifying; /* a CQ that may be owed an event; or 0 */

	struct iovec local[SLOT_IOVECS], remote[SLOT_IOVECS];
} __cacheline;

/* No signal handler runs in between. */
struct thread_slot *section_enter(void);

static inline void section_leave(struct thread_slot *thread)
{
	lock_order_note(LEVEL_SECTION, -1);
	/* Release: the daemon frees records only after we have finished with them. */
	store_release(&thread->epoch, 0);
	signals_release();
}

/* Waits until every thread of this process that is in a section now has left it. */
void sections_synchronize(void);

/* In the child, after fork(). */
void slots_forget_thread(void);

static inline void slot_redo(const struct thread_slot *thread)
{
	for (u32 i = 0; i < thread->num_redo; i++)
		store_relaxed((u16 *)(arena_base + thread->redo[i].offset), thread->redo[i].value);
}

/*
 * These surround a system call that takes thread->local and concerns process @space. It may be made
 * only if nothing has been revoked since @revocations was read. A revoker stops it by giving
 * local[0] a negative length, for which the kernel refuses the whole call.
 */
static inline bool slot_begin_copy(struct thread_slot *thread, u32 space, u32 revocations)
{
	/* Pairs with slot_stop_copy()'s callers: they see this copy, or we see their revocation. */
	exchange(&thread->copy, (u64)++thread->copies << 32 | space);
	return likely(revocations == load_acquire(&objects()->revocations));
}

static inline void slot_end_copy(struct thread_slot *thread)
{
	store_release(&thread->copy, 0);
}

static inline void slot_set_local(struct thread_slot *thread, int index, u64 address, size_t length)
{
	thread->local[index].iov_base = u64_to_ptr(address);
	store_relaxed(&thread->local[index].iov_len, length);
}

static inline bool slot_is_poisoned(const struct thread_slot *thread)
{
	return load_relaxed(&thread->local[0].iov_len) == SIZE_MAX;
}

/* Stops @copy, if it has not reached the kernel. If it has, @wait waits until it is over. */
void slot_stop_copy(struct thread_slot *thread, u64 copy, bool wait);

/* Takes a lock firmly. */
static inline bool lock_try(struct thread_slot *thread, struct lock *lock, enum lock_rank rank)
{
	thread->held[rank] = (char *)lock - arena_base;
	return likely(compare_exchange(&lock->word, 0, thread->id)) || lock_contend(thread, lock);
}

/* Turns a claim back into a firm hold. Returns false if it was stolen. */
static inline bool lock_make_firm(struct thread_slot *thread, struct lock *lock)
{
	return compare_exchange(&lock->word, thread->id | LOCK_CLAIMED, thread->id);
}

static inline void lock_drop_claim(struct thread_slot *thread, struct lock *lock)
{
	compare_exchange(&lock->word, thread->id | LOCK_CLAIMED, 0);
}
