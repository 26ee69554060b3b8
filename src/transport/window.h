/* Memory windows: binding them, and invalidating them from either end. */
#pragma once

#include "transport/request.h"

struct verdict window_bind(struct request *req);
struct verdict window_invalidate(struct request *req);

/* The responder's part of a send with invalidate. */
struct verdict window_receive_and_invalidate(struct request *req, struct target *target);
