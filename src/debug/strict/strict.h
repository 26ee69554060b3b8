/*
 * Strict mode: the adapter takes the liberties that the specification allows it, and reports the
 * mistakes which they expose.
 *
 * A request is executed only once its process has waited for something since posting it, and is
 * completed only after another wait. A process that waits where we cannot see gets a timer.
 */
#pragma once

#include "transport/request.h"

#define STRICT_WAITS_TO_EXECUTE 1
#define STRICT_WAITS_TO_COMPLETE 2

struct sq;

/* A send queue's own. */
struct strict {
	u32 unsignaled; /* requests since the last signalled one */
	u32 cq_index;	/* past that one's completion */
	u16 last_fetch; /* the latest read or atomic, while @fetching */
	bool fetching;
	bool reported_full;
};

/* Polling in vain for a while is one wait. */
void strict_note_waits(u32 count);
/* Whether the request in hand was held for waits that have now happened. */
bool strict_is_released(const struct sq *sq);

/* The request at @index has just been posted. */
void strict_note_request(struct sq *sq, struct thread_slot *thread, struct qp *qp, u16 index);

/* Surrounds @attempt. To hold a request back, it sets the queue's deadline. */
struct verdict strict_attempt(struct sq *sq, struct request *req,
			      struct verdict (*attempt)(struct sq *sq, struct request *req));

/* The program has been told that the queue is full. */
void strict_queue_is_full(struct sq *sq, struct thread_slot *thread);

/* strict_checks.c. Each takes a request that requester_prepare() has passed. */

/* Sums up what it will send. Returns 0 if that cannot be read. */
u64 strict_digest(const struct request *req);
/* Reports a buffer that has changed, and keys whose memory has. */
void strict_check(struct sq *sq, const struct request *req);
/* Reads the receive that a send would consume. */
bool strict_peek_receive(struct thread_slot *thread, struct rq *rq, struct receive *receive);

/* strict_order.c: before a read is executed, lets the requests behind it go first. */
void strict_overtake(struct sq *sq, const struct request *read);
