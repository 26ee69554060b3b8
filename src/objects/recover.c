#include "objects/recover.h"

#include "objects/cq.h"

/* The lock of this rank that the slot holds, firmly or as a claim; or NULL. */
static struct lock *held(const struct thread_slot *thread, enum lock_rank rank)
{
	struct lock *lock;

	if (!thread->held[rank] || thread->held[rank] >= arena_readable)
		return NULL;
	lock = (struct lock *)(arena_base + thread->held[rank]);
	return (load_acquire(&lock->word) & ~LOCK_CLAIMED) == thread->id ? lock : NULL;
}

static bool has_sound_redo(const struct thread_slot *thread)
{
	for (u32 i = 0; i < thread->num_redo; i++)
		if (i == SLOT_REDO_STORES || thread->redo[i].offset >= arena_readable - sizeof(u16))
			return false;
	return true;
}

/* A step that has a completion happens at the moment when that is published. */
static void repair_completion(const struct thread_slot *thread)
{
	struct lock *cq_lock = held(thread, RANK_CQ), *rq_lock = held(thread, RANK_RQ);
	struct cq *cq = cq_lock ? container_of(cq_lock, struct cq, lock) : NULL;

	if (cq)
		cq_repair(&cq->ring);
	if (rq_lock && (!cq || cq->ring.pi != thread->redo_cq_index) && has_sound_redo(thread))
		slot_redo(thread);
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
	for_each_slot(thread, process)
		if (thread->epoch)
			recover_slot(thread);
}
