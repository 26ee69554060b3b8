/* The responder of the connected services: RC, UC, XRC and DC. */
#pragma once

#include "transport/request.h"

/* Checks and executes a request that has reached req->to, and returns the answer. */
struct verdict respond(struct request *req, struct target *target);

/* Only the checks of an admitted request, which change nothing. Finds the memory that it names. */
struct verdict responder_check(struct request *req, struct target *target, struct spans *where);

/* Counts a request that has been executed. */
void responder_advance(const struct request *req, struct target *target);
