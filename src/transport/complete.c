#include "transport/complete.h"

#include "mlx5/cqe.h"
#include "mlx5/doorbell.h"
#include "shm/idle_wait.h"
#include "transport/qp_error.h"

static bool looks_full(const struct cq *cq)
{
	return unlikely(load_relaxed(&cq->ring.pi) - load_relaxed(&cq->ring.floor) >=
			load_relaxed(&cq->ring.buffer.nent)) &&
	       !cq->ignore_overrun && !load_relaxed(&cq->overrun);
}

/*
 * The consumer's index is in the owner's memory, so it is read only when the ring looks full: once
 * a lap. The ring has overrun if it was full before the reading and still is.
 */
static __noinline int catch_up_with_consumer(struct thread_slot *thread, struct cq *cq)
{
	u32 pi = load_acquire(&cq->ring.pi), consumer;
	bool overrun;

	if (doorbell_read(thread, cq->owner, cq->doorbell, &consumer))
		return -ESRCH;
	if (!lock_try(thread, &cq->lock, RANK_CQ))
		return -EBUSY;
	cq_note_consumer(&cq->ring, consumer);
	overrun = cq_is_full(&cq->ring) && cq->ring.pi == pi;
	lock_release(&cq->lock);

	if (overrun)
		cq_fail(cq, "cq-overrun", NULL);
	return 0;
}

/* A QP that has failed gets only error completions for its receives. */
static bool still_wanted(const struct recipient *to, const struct completion *completion)
{
	if (!qp_exists(to->qp) || load_relaxed(&to->qp->reset_generation) != to->reset_generation)
		return false;
	return completion->status || completion->kind == COMPLETION_SEND_QUEUE ||
	       qp_state(to->qp) != IBV_QPS_ERR;
}

/* Needs the CQ's lock. */
static int publish(struct thread_slot *thread, const struct recipient *to,
		   const struct completion *completion, const struct cqe *cqe,
		   const struct receive_step *step)
{
	struct cq *cq = to->cq;
	struct cq_ticket ticket;

	if (unlikely(load_relaxed(&cq->overrun)))
		return -EOVERFLOW;
	if (unlikely(looks_full(cq)))
		return -EAGAIN;

	/* In this order: whoever ends the QP does so first, and then cancels the ticket. */
	ticket = cq_prepare(&cq->ring);
	if (unlikely(!still_wanted(to, completion)))
		return -ESRCH;
	if (step && step->prepare)
		step->prepare(step->arg);
	thread->notifying = cq->channel ? cq->number : 0;
	while (unlikely(!cq_publish(&cq->ring, ticket, cqe_start(cqe), cqe->size))) {
		ticket = cq_prepare(&cq->ring);
		if (!still_wanted(to, completion))
			return -ESRCH;
	}
	if (completion->solicited || completion->status)
		store_relaxed(&cq->after_solicited, cq->ring.pi);
	return 0;
}

static int notify(struct thread_slot *thread, struct cq *cq, const struct completion *completion,
		  int err)
{
	if (cq->channel && !err)
		cq_notify(thread, cq, completion->solicited || completion->status);
	thread->notifying = 0;
	idle_wake(cq->owner);
	return err;
}

__flatten int complete(struct thread_slot *thread, const struct recipient *to,
		       const struct completion *completion)
{
	struct cq *cq = to->cq;
	struct cqe cqe;
	int err;

	if (unlikely(!cq))
		return -ESRCH;
	err = looks_full(cq) ? catch_up_with_consumer(thread, cq) : 0;
	if (err)
		return err;

	cqe_encode(&cqe, cq, completion);
	if (!lock_try(thread, &cq->lock, RANK_CQ))
		return -EBUSY;
	err = publish(thread, to, completion, &cqe, NULL);
	lock_release(&cq->lock);
	return notify(thread, cq, completion, err);
}

static struct redo redo_of(const u16 *word, u16 value)
{
	return (struct redo){ (const char *)word - arena_base, value };
}

/* If we die from here on, the note in the slot lets the daemon finish or forget the step. */
static inline void note_step(struct rq_hold *hold, const struct receive_step *step)
{
	struct thread_slot *thread = hold->thread;
	struct rq *rq = hold->rq;
	u32 count = 0;

	if (step->receive) {
		thread->redo[count++] = redo_of(&rq->taken, rq->taken + 1);
		thread->redo[count++] = redo_of(&rq->head, step->receive->next);
	}
	for (size_t i = 0; i < ARRAY_SIZE(step->stores); i++)
		if (unlikely(step->stores[i].word))
			thread->redo[count++] =
				redo_of(step->stores[i].word, step->stores[i].value);
	store_release(&thread->num_redo, count);
}

static int publish_and_take(struct rq_hold *hold, const struct recipient *to,
			    const struct completion *completion, const struct cqe *cqe,
			    const struct receive_step *step)
{
	struct thread_slot *thread = hold->thread;
	int err;

	thread->redo_cq_index = to->cq->ring.pi;
	note_step(hold, step);
	err = publish(thread, to, completion, cqe, step);
	if (!err)
		slot_redo(thread);
	store_release(&thread->num_redo, 0);
	return err;
}

int reserve_receive(struct rq_hold *hold, const struct recipient *to,
		    const struct receive_step *step)
{
	static const struct completion success = { .kind = COMPLETION_RECEIVE };
	int err = !rq_make_firm(hold) ? -EAGAIN : still_wanted(to, &success) ? 0 : -ESRCH;

	if (!err) {
		note_step(hold, step);
		slot_redo(hold->thread);
		store_release(&hold->thread->num_redo, 0);
	}
	rq_release(hold);
	return err;
}

static int lock_for_receive(struct rq_hold *hold, struct cq *cq)
{
	int err = 0;

	if (unlikely(!cq))
		return -ESRCH;
	if (looks_full(cq)) {
		rq_make_stealable(hold);
		err = catch_up_with_consumer(hold->thread, cq);
	}
	if (!err && !rq_make_firm(hold))
		err = -EAGAIN;
	if (!err && !lock_try(hold->thread, &cq->lock, RANK_CQ))
		err = -EBUSY;
	return err;
}

__flatten int complete_receive(struct rq_hold *hold, const struct recipient *to,
			       const struct completion *completion, const struct receive_step *step)
{
	int err = lock_for_receive(hold, to->cq);
	struct cqe cqe;

	if (unlikely(err)) {
		rq_release(hold);
		return err;
	}
	cqe_encode(&cqe, to->cq, completion);
	err = publish_and_take(hold, to, completion, &cqe, step);
	lock_release(&to->cq->lock);
	rq_release(hold);
	return notify(hold->thread, to->cq, completion, err);
}
