/* Whether a QP takes a packet at all. What fails here is dropped without an answer. */
#pragma once

#include "transport/responder/responder.h"

/* Checks the request's headers, and fills in the connection. */
struct verdict connection_check(struct responder *responder, const struct request *req);

/* Finds the request's QP on the port that it has reached. */
static inline struct verdict responder_connect(struct responder *responder,
					       const struct request *req)
{
	const struct connection *connection = responder->connection;

	if (unlikely(connection->epoch != load_acquire(&objects()->epoch)))
		return connection_check(responder, req);
	/* Before the rest: if the QP is reset after this, all that we then do to it fails. */
	responder->sequence = load_acquire(&connection->state->sequence);
	if (likely(connection->attr_generation == load_acquire(&connection->qp->attr_generation) &&
		   qp_is_receiving(connection->qp) &&
		   (!connection->owner || process_is_alive(connection->owner))))
		return verdict_ok();
	return connection_check(responder, req);
}

/* Its receives are those of @srq, or the QP's own if that is NULL. */
void connection_use_srq(struct connection *connection, struct srq *srq);

/* "host2's qp 0x48" */
struct name qp_name(const struct qp *qp);
