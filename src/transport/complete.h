/* Posting completions. */
#pragma once

#include "mlx5/recv_queue.h"
#include "objects/cq.h"

/* Who a completion is for. Nothing is posted once the QP has been reset or destroyed. */
struct recipient {
	const struct qp *qp;
	u32 reset_generation;
	struct cq *cq;
};

/*
 * These return 0; -EBUSY if another process has a lock; -EAGAIN if the caller must look again;
 * -ESRCH if the recipient is gone; or -EOVERFLOW if the CQ has overrun, and the QP must fail.
 */
int complete(struct thread_slot *thread, const struct recipient *to,
	     const struct completion *completion);

/* What happens together with the completion of a receive. */
struct receive_step {
	const struct receive *receive; /* leaves the queue; or NULL */
	/* Counts and flags under the queue's lock, which change if and only if the entry shows. */
	struct receive_store {
		u16 *word; /* in the arena; or NULL */
		u16 value;
	} stores[2];
	/* Runs just before the entry shows, and so even if it then never does; or NULL. */
	void (*prepare)(void *arg);
	void *arg;
};

/* The same, with the receive queue held. The hold is released in any case. */
int complete_receive(struct rq_hold *hold, const struct recipient *to,
		     const struct completion *completion, const struct receive_step *step);

/* The same with no completion, for a message of which more is to come. */
int reserve_receive(struct rq_hold *hold, const struct recipient *to,
		    const struct receive_step *step);
