/* Taking receives from a ConnectX receive queue, which may be another process's. */
#pragma once

#include "mlx5/wqe.h"
#include "shm/slot.h"

/* The queue's lock, as one thread holds it. */
struct rq_hold {
	struct thread_slot *thread;
	struct rq *rq;
	bool is_claim;
};

static inline bool rq_acquire(struct rq_hold *hold, struct thread_slot *thread, struct rq *rq)
{
	*hold = (struct rq_hold){ thread, rq, false };
	return lock_try(thread, &rq->lock, RANK_RQ);
}

/* Before any system call. */
static inline void rq_make_stealable(struct rq_hold *hold)
{
	if (!hold->is_claim)
		lock_make_stealable(&hold->rq->lock);
	hold->is_claim = true;
}

/* Returns false if the claim was taken away. */
static inline bool rq_make_firm(struct rq_hold *hold)
{
	if (hold->is_claim && !lock_make_firm(hold->thread, &hold->rq->lock))
		return false;
	hold->is_claim = false;
	return true;
}

static inline void rq_release(struct rq_hold *hold)
{
	if (hold->is_claim)
		lock_drop_claim(hold->thread, &hold->rq->lock);
	else
		lock_release(&hold->rq->lock);
}

/*
 * Reads the next receive, and leaves it on the queue. Returns -ENOENT if there is none, -EAGAIN if
 * the lock was lost, and -ESRCH if the queue is out of reach. On success the hold is hard.
 */
int rq_peek(struct rq_hold *hold, struct receive *receive);

/* The same for a receive that has left the queue, and has yet to complete. */
int rq_read_taken(struct rq_hold *hold, u16 index, struct receive *receive);

/* How many receives wait, by the doorbell record itself. It needs no lock. */
u32 rq_depth(struct thread_slot *thread, const struct rq *rq);

/* For the owner, after posting: saves its peers reading the doorbell record from afar. */
void rq_note_posted(struct rq *rq);
