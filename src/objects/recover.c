/* Cleaning up after a thread that died in the middle of being an adapter. */
#include "objects/cq.h"
#include "objects/qp.h"
#include "shm/process.h"

/* The lock of this rank that the lane holds, hard or as a claim; or NULL. */
static struct lock *held(const struct lane *lane, enum lock_rank rank)
{
	struct lock *lock;

	if (!lane->held[rank] || lane->held[rank] >= arena_readable)
		return NULL;
	lock = (struct lock *)(arena_base + lane->held[rank]);
	return (load_acquire(&lock->word) & ~LOCK_CLAIMED) == lane->id ? lock : NULL;
}

/* Publishing the completion is the moment at which a receive is consumed. */
static void repair_completion(const struct lane *lane)
{
	struct lock *cq_lock = held(lane, RANK_CQ), *rq_lock = held(lane, RANK_RQ);
	struct cq *cq;

	if (!cq_lock)
		return;
	cq = container_of(cq_lock, struct cq, lock);
	cq_repair(&cq->ring);

	if (rq_lock && lane->receive.active && cq->ring.pi != lane->receive.cq_index) {
		struct rq *rq = container_of(rq_lock, struct rq, lock);

		rq->taken = lane->receive.taken;
		rq->head = lane->receive.head;
	}
}

static void recover_lane(struct lane *lane)
{
	struct cq *cq = lane->notifying ? cq_find(lane->notifying) : NULL;

	repair_completion(lane);
	for (int rank = LOCK_RANKS - 1; rank >= 0; rank--) {
		struct lock *lock = held(lane, rank);

		/* A claim may be stolen at this very moment. */
		if (lock && !compare_exchange(&lock->word, lane->id, 0))
			lock_drop_claim(lane, lock);
	}

	/* Nobody knows whether it sent the event. One too many is harmless, one too few a hang. */
	if (cq) {
		struct lane *own = lane_enter();

		cq_send_event(own, cq);
		lane_leave(own);
	}
}

void process_recover(struct process *process)
{
	for_each_lane(lane, process)
		if (lane->epoch)
			recover_lane(lane);
}
