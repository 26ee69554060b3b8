/* Running a QP's queues, and coming back to those that have paused. */
#pragma once

#include "base/clock.h"
#include "engine/queue.h"

/* Sees that queue_tend() is called for the queue, no later than @deadline. */
void paused_add(struct queue *queue, u64 deadline);
void paused_forget(struct queue *queue);
void paused_after_fork(void);

/* The earliest deadline, or NEVER. */
u64 paused_until(void);
/* Tends the queues whose deadlines are up to @now. The caller holds queues_lock. */
void paused_resume(u64 now);

/* Runs a QP's send queue, whose lock the caller holds. */
static inline void queue_run(struct queue *queue, struct thread_slot *thread)
{
	u64 deadline = unlikely(queue->udp) ? udp_sq_run(queue->udp, thread) :
					      local_sq_run(&queue->local, thread);

	if (unlikely(deadline != NEVER))
		paused_add(queue, deadline);
}

/* Flushes its receives, if it is in ERR. That needs no lock. */
void queue_flush_receives(struct queue *queue, struct thread_slot *thread, struct qp *qp);

/* Does all that the QP is due: sends, and flushes of either queue. Not from within a section. */
void queue_tend(struct queue *queue);
