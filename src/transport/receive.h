/* Messages that consume a receive: sends, and writes with immediate data. */
#pragma once

#include "transport/complete.h"
#include "transport/request.h"

/* Scatters the payload over the next receive, and completes that. */
struct verdict receive_send(struct request *req, struct target *target);

/* Copies the payload to @where, and completes the next receive. */
struct verdict receive_write(struct request *req, struct target *target, const struct spans *where);

/* Completes the next receive, if there is one, with an error; and fails the QP. */
bool receive_abort(struct request *req, struct target *target, enum ibv_wc_status status);

/* The pieces of those, for tag matching. */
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
