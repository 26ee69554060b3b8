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
