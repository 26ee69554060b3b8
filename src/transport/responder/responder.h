/*
 * The responder: checks requests, executes them, and answers.
 *
 * It runs in whichever thread a carrier delivers a request in, and needs nothing of the process
 * whose QP that is. What must outlast the request is in the QP's record
 * (objects/responder_state.h).
 */
#pragma once

#include "mem/copy.h"
#include "mlx5/wqe.h"
#include "objects/cq.h"
#include "transport/request.h"

/*
 * What the checks of a request's addresses and keys found. That holds for the next request with the
 * same ones, until a record is removed or the QP changes: so a carrier keeps it between requests.
 * It sets @epoch to 0 when it has another sender, port or destination.
 */
struct connection {
	u64 epoch; /* while objects()->epoch stands, the pointers are good */
	u32 attr_generation, reset_generation;
	struct qp *qp;
	const struct process *owner; /* or NULL */
	struct responder_state *state;
	u32 mtu; /* in bytes */

	/* Where its receives are. Under XRC, each request says. */
	struct srq *srq;
	struct rq *rq;
	struct cq *cq;
	u32 pd;
	struct completion arrival; /* all but what differs from one message to the next */

	struct net_header reply_net;
	struct response ack; /* and what other responses are made from */
	u64 times_checked;
};

/* Kept between attempts at one request, so that a long copy gets on despite revocations. */
struct progress {
	u64 sequence; /* the connection's, which a reset changes whatever PSN follows it */
	u32 psn;
	u32 claim; /* of the receive that the bytes went into */
	u64 moved;
};

/* What a DCT knows of one initiator, for one message. It starts as all zeros. */
struct dc_connection {
	struct responder_state state;
	u32 id, node, qpn;
	bool is_open;
};

enum request_count {
	COUNT_WRITES,
	COUNT_READS,
	COUNT_ATOMICS,
	REQUEST_COUNTS
};

struct responder;

/* The carrier's side. */
struct responder_ops {
	/* Takes a response away. It fails only if it reads the data at once, and cannot. */
	struct copy_result (*respond)(struct responder *responder, const struct response *resp);
	/* A receive's completion is about to show. It may be NULL. */
	void (*completing)(struct responder *responder);
	/* Whether a rendezvous may begin now. If it is NULL, programs finish theirs themselves. */
	struct verdict (*may_rendezvous)(struct responder *responder);
	/* Stands for copy_spans() where a request's payload lands. It may be NULL. */
	struct copy_result (*copy)(struct responder *responder, const struct spans *to,
				   const struct spans *from);
};

/* The carrier sets the first part. */
struct responder {
	const struct responder_ops *ops;
	struct thread_slot *thread;
	const struct port *port; /* that the request has reached */
	struct connection *connection;
	struct progress *progress;
	struct dc_connection *dc;      /* for DC alone */
	struct deferred *deferred;     /* or NULL, to answer each request at once */
	struct rendezvous *rendezvous; /* with may_rendezvous() */
	u64 *counts;		       /* enum request_count: what the port has yet to count */
	struct cause *cause;

	u64 sequence;		  /* the connection's, when the request arrived */
	struct copy_result fault; /* behind VERDICT_BAD_PAYLOAD */
};

/*
 * Checks and executes a request that responder_connect() has passed. memory_begin() comes before
 * both. Returns VERDICT_OK once any response, even a NAK, has been given or deferred.
 */
struct verdict responder_receive(struct responder *responder, const struct request *req);

/* The initiator will not finish its message, whose receive then completes in error. */
void responder_close_dc(struct thread_slot *thread, struct dc_connection *dc);
