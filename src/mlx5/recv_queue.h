/* Taking receives from a ConnectX receive queue, which may be another process's. */
#pragma once

#include "mlx5/wqe.h"
#include "shm/slot.h"

/* The queue's lock, as one thread holds it. */
struct rq_hold {
	struct lane *lane;
	struct rq *rq;
	bool is_claim;
};

static inline bool rq_acquire(struct rq_hold *hold, struct lane *lane, struct rq *rq)
{
	*hold = (struct rq_hold){ lane, rq, false };
	return lock_try(lane, &rq->lock, RANK_RQ);
}

/* Before any system call. */
static inline void rq_soften(struct rq_hold *hold)
{
	if (!hold->is_claim)
		lock_soften(&hold->rq->lock);
	hold->is_claim = true;
}

/* Returns false if the claim was taken away. */
static inline bool rq_harden(struct rq_hold *hold)
{
	if (hold->is_claim && !lock_harden(hold->lane, &hold->rq->lock))
		return false;
	hold->is_claim = false;
	return true;
}

static inline void rq_release(struct rq_hold *hold)
{
	if (hold->is_claim)
		lock_drop_claim(hold->lane, &hold->rq->lock);
	else
		lock_release(&hold->rq->lock);
}

/*
 * Reads the next receive, and leaves it on the queue. Returns -ENOENT if there is none, -EAGAIN if
 * the lock was lost, and -ESRCH if the queue is out of reach. On success the hold is hard.
 */
int rq_peek(struct rq_hold *hold, struct receive *receive);

/* How many receives wait, by the doorbell record itself. It needs no lock. */
u32 rq_depth(struct lane *lane, const struct rq *rq);

/* For the owner, after posting: saves its peers reading the doorbell record from afar. */
void rq_note_posted(struct rq *rq);
