/* What a send queue does when the request in hand has not succeeded: wait, try again or fail. */
#pragma once

#include "transport/requester/sq.h"

__cold void retry_after_verdict(struct sq *sq, const struct request *req, struct verdict verdict);
/* Another process has a lock that the request needs. */
__cold void retry_after_lock(struct sq *sq);
/* The pause of a request in SQ_UNANSWERED has ended. */
__cold void retry_after_timeout(struct sq *sq, struct qp *qp, const struct wqe *wr);
/* For the cause in sq->cause. */
__cold void retry_give_up(struct sq *sq, struct qp *qp, const struct wqe *wr,
			  enum ibv_wc_status status);
