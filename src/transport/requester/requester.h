/* One attempt at a work request, from the requester's own checks to the responder's answer. */
#pragma once

#include "transport/requester/route_cache.h"

/* Checks the request and its local keys, and fills in all but its route. */
struct verdict requester_prepare(struct request *req);

/* The caller has set req->slot, wr, qp, progress and cause. */
struct verdict requester_attempt(struct way *way, struct request *req);
