/* UMR work requests on indirect keys. Those on windows are in transport/memory_window.h. */
#pragma once

#include "mlx5/wqe.h"
#include "transport/request.h"

/* The indirect key that a UMR names; or NULL, if it names anything else. */
struct mkey *umr_find_key(const struct qp *qp, const struct wqe *wqe);

struct verdict umr_execute(struct thread_slot *thread, const struct qp *qp, struct mkey *key,
			   const struct wqe *wqe, struct cause *cause);

/* Whether a send with invalidate, which names it by @rkey, may invalidate the key. */
bool umr_may_invalidate(const struct mkey *key, const struct qp *qp, u32 pd, u32 rkey,
			struct cause *cause);
