/* The way from a QP to its destination and back, remembered until something changes. */
#pragma once

#include "carrier/local.h"

/* What the routes in the QP's pending were found for. */
struct way {
	u32 generation, attr_generation;
	u16 dlid;
	u8 path_bits;
	u16 pkey;
	struct express express; /* what is at its end */
};

static inline bool way_is_current(const struct way *way, const struct qp *qp)
{
	return way->generation == load_acquire(&fabric()->generation) &&
	       way->attr_generation == load_acquire(&qp->attr_generation);
}

/* Fills in the request's addresses, P_Key and GRH. */
void way_address(struct request *req, u16 pkey);

/* The same, and follows the route, setting req->to. VERDICT_DROP if the request is lost. */
struct verdict way_out(struct way *way, struct request *req);

/* Whether the responder's answer reaches the requester: VERDICT_OK, or VERDICT_DROP. */
struct verdict way_back(struct request *req, const struct target *target);

/* The bytes of a request's packets on the wire, as port counters count them. */
u64 way_request_bytes(const struct request *req);

/* Counts the request's packets, and those of the responder's answer, if it gave one. */
void way_count(const struct request *req, struct verdict answer);
