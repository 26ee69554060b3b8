/* Shows requests and their answers to the captures that are running, packet by packet. */
#pragma once

#include "transport/request.h"

/*
 * For a request that is about to leave, with the verdict on its route. It comes before the
 * responder acts, so that the peer's reply cannot be captured ahead of it.
 */
__cold void tap_request(struct request *req, struct verdict route);

/* For the responder's verdict on a request that tap_request() has marked. */
__cold void tap_answer(struct request *req, const struct target *target, struct verdict verdict);

__cold void tap_multicast(const struct request *req);
