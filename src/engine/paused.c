#include "engine/paused.h"

#include "engine/helper.h"
#include "transport/qp_error.h"

#define FLUSH_RETRY_NS NS_PER_MS

static LIST(paused);
static struct mutex paused_lock;
static u64 next_resume = NEVER;

void paused_add(struct queue *queue, u64 deadline)
{
	mutex_lock(&paused_lock, LEVEL_PAUSED);
	store_relaxed(&queue->deadline,
		      list_empty(&queue->paused) ? deadline : min(deadline, queue->deadline));
	if (list_empty(&queue->paused))
		list_add_tail(&paused, &queue->paused);
	store_relaxed(&next_resume, min(next_resume, deadline));
	mutex_unlock(&paused_lock, LEVEL_PAUSED);
	helper_wake_by(deadline);
}

void paused_forget(struct queue *queue)
{
	mutex_lock(&paused_lock, LEVEL_PAUSED);
	list_del(&queue->paused);
	mutex_unlock(&paused_lock, LEVEL_PAUSED);
}

void paused_after_fork(void)
{
	list_init(&paused);
	list_for_each(struct queue, queue, &all_queues, link)
		list_init(&queue->paused);
	paused_lock = (struct mutex){};
}

u64 paused_until(void)
{
	return load_relaxed(&next_resume);
}

void paused_resume(u64 now)
{
	u64 earliest = NEVER;
	struct queue *next;
	LIST(due);

	mutex_lock(&paused_lock, LEVEL_PAUSED);
	list_for_each_safe(struct queue, queue, &paused, paused) {
		if (queue->deadline > now) {
			earliest = min(earliest, queue->deadline);
			continue;
		}
		list_del(&queue->paused);
		list_add_tail(&due, &queue->paused);
	}
	store_relaxed(&next_resume, earliest);

	while ((next = list_first(&due, struct queue, paused))) {
		list_del(&next->paused);
		store_relaxed(&next->deadline, 0);
		mutex_unlock(&paused_lock, LEVEL_PAUSED);
		queue_tend(next);
		mutex_lock(&paused_lock, LEVEL_PAUSED);
	}
	mutex_unlock(&paused_lock, LEVEL_PAUSED);
}

void queue_flush_receives(struct queue *queue, struct thread_slot *thread, struct qp *qp)
{
	if (qp_state(qp) == IBV_QPS_ERR && !qp_flush_receives(thread, qp))
		paused_add(queue, clock_now() + FLUSH_RETRY_NS);
}

void queue_tend(struct queue *queue)
{
	struct thread_slot *thread;
	struct qp *qp;

	/* The holder may be in libmlx5, waiting for a CQ's lock that our caller has. */
	if (!mutex_trylock(&queue->sq_lock, LEVEL_SQ)) {
		paused_add(queue, clock_now() + FLUSH_RETRY_NS);
		return;
	}
	thread = section_enter();
	queue_run(queue, thread);
	qp = qp_find(queue->node, queue->number);
	if (qp)
		queue_flush_receives(queue, thread, qp);
	section_leave(thread);
	mutex_unlock(&queue->sq_lock, LEVEL_SQ);
}
