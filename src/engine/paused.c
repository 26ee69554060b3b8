#include "engine/paused.h"

#include "engine/helper.h"
#include "transport/qp_error.h"

#define FLUSH_RETRY_NS NS_PER_MS

static LIST(paused);
static u32 paused_lock;
static u64 next_resume = NEVER;

void paused_add(struct queue *queue, u64 deadline)
{
	spin_lock(&paused_lock);
	queue->deadline = deadline;
	if (list_empty(&queue->paused))
		list_add_tail(&paused, &queue->paused);
	store_relaxed(&next_resume, min(next_resume, deadline));
	spin_unlock(&paused_lock);
	helper_wake_by(deadline);
}

void paused_forget(struct queue *queue)
{
	spin_lock(&paused_lock);
	list_del(&queue->paused);
	spin_unlock(&paused_lock);
}

void paused_after_fork(void)
{
	list_init(&paused);
	list_for_each(struct queue, queue, &all_queues, link)
		list_init(&queue->paused);
	paused_lock = false;
}

u64 paused_until(void)
{
	return load_relaxed(&next_resume);
}

void paused_resume(struct thread_slot *thread, u64 now)
{
	u64 earliest = NEVER;
	struct queue *next;
	LIST(due);

	spin_lock(&paused_lock);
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
		next->deadline = 0;
		spin_unlock(&paused_lock);
		queue_tend(next, thread);
		spin_lock(&paused_lock);
	}
	spin_unlock(&paused_lock);
}

void queue_tend(struct queue *queue, struct thread_slot *thread)
{
	struct qp *qp = qp_find(queue->number);

	spin_lock(&queue->busy);
	queue_run(queue, thread);
	spin_unlock(&queue->busy);
	if (qp && qp_state(qp) == IBV_QPS_ERR && !qp_flush_receives(thread, qp))
		paused_add(queue, min(clock_now() + FLUSH_RETRY_NS, queue->deadline ?: NEVER));
}
