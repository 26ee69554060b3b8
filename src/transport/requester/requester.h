/* The requester: fetches WQEs, gives them their PSNs, checks them, and sends their requests. */
#pragma once

#include "transport/requester/sq.h"

/* Sends one run of packets. Returns false if it must wait. */
bool requester_step(struct sq *sq);

/* Gives the oldest unacknowledged WQE the status of a flush. Returns false if there is none. */
bool requester_flush_one(struct sq *sq);

/* L_Key validation: finds all of a WQE's own memory. Inline data needs no key. */
bool requester_find_buffer(const struct qp *qp, const struct wqe *wqe, struct spans *buffer,
			   struct cause *cause);

/*
 * For a fast path, which takes the WQEs from sq->fetched on itself. It may begin only if nothing
 * else is under way or has changed, which this says, after memory_begin().
 */
bool requester_is_at_rest(struct sq *sq, struct thread_slot *thread);

/* So many packets have been sent and answered. */
static inline void requester_use_psns(struct sq *sq, u32 packets)
{
	store_relaxed(&sq->qp->sq_psn, ib_psn_add(sq->qp->sq_psn, packets));
}

/* For a WQE that has been passed, and has succeeded. Returns false if its completion must wait. */
bool requester_complete_now(struct sq *sq, const struct wqe *wqe);
/* The next WQE has been executed as one packet, but must be sent again for its answer. */
void requester_add_unanswered(struct sq *sq, const struct wqe *wqe);
