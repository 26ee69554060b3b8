/* Whether a QP takes a packet at all. What fails here is dropped without an answer. */
#pragma once

#include "transport/request.h"

/* Finds the request's destination QP on the port that it reached, and checks the headers. */
struct verdict admit(struct request *req, struct target *target);
