/* Cleaning up after a thread that died in the middle of being an adapter. */
#include "objects/cq.h"
#include "objects/qp.h"
#include "shm/process.h"

/* The lock of this rank that the slot holds, hard or as a claim; or NULL. */
static struct lock *held(const struct thread_slot *thread, enum lock_rank rank)
{
	struct lock *lock;

	if (!thread->held[rank] || thread->held[rank] >= arena_readable)
		return NULL;
	lock = (struct lock *)(arena_base + thread->held[rank]);
	return (load_acquire(&lock->word) & ~LOCK_CLAIMED) == thread->id ? lock : NULL;
}

/* Publishing the completion is the moment at which a receive is consumed. */
static void repair_completion(const struct thread_slot *thread)
{
	struct lock *cq_lock = held(thread, RANK_CQ), *rq_lock = held(thread, RANK_RQ);
	struct cq *cq;

	if (!cq_lock)
		return;
	cq = container_of(cq_lock, struct cq, lock);
	cq_repair(&cq->ring);

	if (rq_lock && thread->receive.active && cq->ring.pi != thread->receive.cq_index) {
		struct rq *rq = container_of(rq_lock, struct rq, lock);

		rq->taken = thread->receive.taken;
		rq->head = thread->receive.head;
	}
}

static void recover_slot(struct thread_slot *thread)
{
	struct cq *cq = thread->notifying ? cq_find(thread->notifying) : NULL;

	repair_completion(thread);
	for (int rank = LOCK_RANKS - 1; rank >= 0; rank--) {
		struct lock *lock = held(thread, rank);

		/* A claim may be stolen at this very moment. */
		if (lock && !compare_exchange(&lock->word, thread->id, 0))
			lock_drop_claim(thread, lock);
	}

	/* Nobody knows whether it sent the event. One too many is harmless, one too few a hang. */
	if (cq) {
		struct thread_slot *own = section_enter();

		cq_send_event(own, cq);
		section_leave(own);
	}
}

void process_recover(struct process *process)
{
	for_each_slot(thread, process) if (thread->epoch) recover_slot(thread);
}
