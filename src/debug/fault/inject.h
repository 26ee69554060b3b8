/*
 * What injected faults (debug/fault/fault.h) do to a send queue. They hold WQEs back, fail them,
 * and drop or alter requests and responses. The requester, completer and responder do the rest.
 */
#pragma once

#include "debug/backlog.h"
#include "debug/fault/fault.h"
#include "objects/cq.h"
#include "transport/requester/sq.h"

/* How far the loss of a packet has been played, in one direction. */
struct loss {
	enum {
		LOSS_NONE,
		LOSS_NEXT, /* the next packet has been drawn, and is lost */
		LOSS_GAP,  /* nothing has got through since */
		LOSS_SEEN, /* something has, and has shown the receiver the gap */
	} phase;
	u32 next_psn;
	u32 fault_id;
	const struct port *at; /* that it was to enter */
};

struct fault_state {
	struct backlog *backlog;
	u64 next_random; /* names the next WQE */
	struct loss request_loss, response_loss;
	struct cause cause; /* of a WQE that is to fail, or whose response comes too late */
	bool nak_asked_for;
};

/* As the tracepoints of the same names. */
u64 inject_wqe_fetched(struct fault_state *state, struct sq *sq, struct sent_wqe *sent);
u32 inject_request_sent(struct fault_state *state, struct sq *sq, struct request *req,
			bool *is_lost);
u32 inject_response_received(struct fault_state *state, struct sq *sq, const struct response *resp,
			     bool *is_lost);
u64 inject_completing(struct fault_state *state, struct sq *sq, const struct sent_wqe *sent);
bool inject_multicast_is_lost(struct sq *sq, const struct port *to);

/* For the daemon too. */
void inject_qp_fatal(struct qp *qp, const struct fault *fault);
void inject_cq_overrun(struct cq *cq, const struct fault *fault);

/* loss.c: the part of the two tracepoints that draws for each packet. */
u32 loss_of_request(struct fault_state *state, struct sq *sq, const struct sent_wqe *sent,
		    const struct request *req, bool *is_lost);
u32 loss_of_response(struct fault_state *state, struct sq *sq, const struct sent_wqe *sent,
		     const struct response *resp, bool *is_lost);
