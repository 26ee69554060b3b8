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
 * For a fast path. The first reads the queue's only WQE, and fails unless nothing else is under way
 * or has changed. The second says that it went as one packet, and has been acknowledged.
 */
bool requester_peek_only(struct sq *sq, struct thread_slot *thread, struct wqe *wqe);
void requester_add_acknowledged(struct sq *sq, const struct wqe *wqe);
