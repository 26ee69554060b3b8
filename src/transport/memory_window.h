/* Memory windows: binding them, and invalidating them from either end. */
#pragma once

#include "mlx5/wqe.h"
#include "transport/request.h"

struct verdict window_bind(const struct qp *qp, const struct wqe *wqe, struct cause *cause);
struct verdict window_invalidate(const struct qp *qp, const struct wqe *wqe, struct cause *cause);

/* The window that a send with invalidate may invalidate through @qp; or NULL. */
struct mkey *window_to_invalidate(const struct qp *qp, u32 pd, u32 key, struct cause *cause);
