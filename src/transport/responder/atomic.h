/* Compare-and-swap and fetch-and-add. They exclude each other, but not a processor's atomics. */
#pragma once

#include "transport/request.h"

/* The responder's part. It leaves the old value in req->progress. */
struct verdict atomic_execute(struct request *req, const struct spans *word);

/* The requester's part, once the answer has come back. */
struct verdict atomic_store_result(struct request *req);
