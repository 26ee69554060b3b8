/* Messages that consume a receive: sends, and writes with immediate data. */
#pragma once

#include "transport/complete.h"
#include "transport/keys.h"

/* Scatters the payload over the next receive, and completes that. */
struct verdict receive_send(struct request *req, struct target *target);

/* Copies the payload to @where, and completes the next receive. */
struct verdict receive_write(struct request *req, struct target *target, const struct spans *where);

/* Completes the next receive, if there is one, with an error; and fails the QP. */
bool receive_abort(struct request *req, struct target *target, enum ibv_wc_status status);

/* The pieces of those, for tag matching and express sends. */

/* What a completion says of the connection, as if for a plain send of no bytes. */
void receive_describe(struct completion *completion, const struct request *req,
		      const struct target *target);

static inline struct key_use receive_key_use(const struct target *target)
{
	return (struct key_use){ target->qp->node, target->srq ? target->srq->pd : target->pd,
				 target->qp->number, IBV_ACCESS_LOCAL_WRITE, "the receive buffer" };
}

/* After a receive has been taken from an SRQ. */
void receive_check_limit(struct thread_slot *thread, struct srq *srq);
struct delivery {
	struct request *req;
	struct target *target;
	struct rq_hold hold;
	struct receive receive;
	struct receive_step step;
	struct completion completion;
};

/* Takes the queue's lock. Each of the calls that follow releases it. */
struct verdict delivery_begin(struct delivery *delivery, struct request *req,
			      struct target *target);
/* Puts @payload in the queue's next receive, and completes it. */
struct verdict delivery_to_queue(struct delivery *delivery, const struct spans *payload);
/* The same, for the buffer that the caller has put in delivery->receive. */
struct verdict delivery_to_buffer(struct delivery *delivery, const struct spans *payload);
