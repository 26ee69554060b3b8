/* What injected faults (debug/fault/fault.h) do to work requests. */
#pragma once

#include "transport/request.h"

struct cq;
struct fault;
struct sq;

/* What faults have decided about the request in hand. */
struct fate {
	u64 queue_luck;	      /* names the next request */
	u64 luck;	      /* names this one's latest draw */
	u64 arrives, answers; /* when it may, if it is delayed */
	u32 generation;	      /* the fabric's, when its packets were last sent; 0 to send again */
	u32 sent, answered;   /* packets that have got through in order, each way */
	bool outwaited;	      /* the answer takes longer than all the retries */
	bool answer_lost;

	/* Of the last loss. */
	const struct fault *dropper;
	const struct port *dropped_at;
	u16 next_request;
	struct cause cause;
};

/* Stands in for requester_attempt(). To hold a request back, it sets the queue's deadline. */
struct verdict inject_attempt(struct sq *sq, struct request *req);

/* Whether a later request has shown up the loss that the one in hand is waiting out. */
bool inject_loss_is_noticed(const struct sq *sq);

/* Whether a multicast is lost on its way to one member's port. */
bool inject_multicast_loss(const struct request *req, const struct port *to);

/* For the daemon too. */
void inject_qp_fatal(struct qp *qp, const struct fault *fault);
void inject_cq_overrun(struct cq *cq, const struct fault *fault);

/* inject_wire.c: delays and losses, for a request whose headers are filled in. */
struct verdict inject_on_wire(struct sq *sq, struct request *req);

/* Names the next draw for the request in hand. */
u64 inject_luck(struct sq *sq);
