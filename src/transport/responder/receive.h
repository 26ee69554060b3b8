/* Messages that consume a receive: sends, and writes with immediate data. */
#pragma once

#include "transport/complete.h"
#include "transport/responder/responder.h"

/* The NAK that follows a receive's completion in error, which has failed the QP already. */
#define NAK_CONSUMED BIT(7)

/* Scatters a run over the message's receive, and completes that if the run is the last. */
struct verdict receive_send(struct responder *responder, const struct request *req);

/* Copies a write's last run to @where, and completes the next receive. */
struct verdict receive_write(struct responder *responder, const struct request *req,
			     const struct spans *where, u32 length);

/* Completes the next receive, if there is one, with an error; and fails the QP. */
bool receive_abort(struct responder *responder, const struct request *req,
		   enum ibv_wc_status status);

/* The pieces of those, for tag matching. */
struct delivery {
	struct responder *responder;
	const struct request *req;
	u32 offset; /* of the run, in the buffer */
	struct rq_hold hold;
	struct receive receive;
	struct tag *tag; /* that stands for the receive; or NULL */
	struct receive_step step;
	struct completion completion;
};

/* Takes the queue's lock. Each of the calls that follow releases it. */
struct verdict delivery_begin(struct delivery *delivery, struct responder *responder,
			      const struct request *req);
/* Puts @payload in the message's receive, which is the queue's next unless it has one. */
struct verdict delivery_to_queue(struct delivery *delivery, const struct spans *payload);
/* The same, for the buffer that the caller has put in delivery->receive. */
struct verdict delivery_to_buffer(struct delivery *delivery, const struct spans *payload);
