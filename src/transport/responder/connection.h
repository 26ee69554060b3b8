/* Whether a QP takes a packet at all. What fails here is dropped without an answer. */
#pragma once

#include "transport/qp_error.h"
#include "transport/responder/responder.h"

/* Checks the request's headers, and fills in the connection. */
struct verdict connection_check(struct responder *responder, const struct request *req);

/* Whether the last checks still hold. */
static inline bool connection_is_current(struct responder *responder)
{
	const struct connection *connection = responder->connection;

	if (unlikely(connection->epoch != load_acquire(&objects()->epoch)))
		return false;
	/* Before the rest: if the QP is reset after this, all that we then do to it fails. */
	responder->sequence = load_acquire(&connection->state->sequence);
	return likely(connection->attr_generation ==
			      load_acquire(&connection->qp->attr_generation) &&
		      qp_is_receiving(connection->qp) &&
		      (!connection->owner || process_is_alive(connection->owner)));
}

/* Finds the request's QP on the port that it has reached. */
static inline struct verdict responder_connect(struct responder *responder,
					       const struct request *req)
{
	return connection_is_current(responder) ? verdict_ok() : connection_check(responder, req);
}

static inline void connection_fail(const struct connection *connection, int event)
{
	qp_fail_unless_reset(connection->qp, connection->reset_generation, event);
}

/* Its receives are those of @srq, or the QP's own if that is NULL. */
void connection_use_srq(struct connection *connection, struct srq *srq);

/* "host2's qp 0x48" */
struct name qp_name(const struct qp *qp);
