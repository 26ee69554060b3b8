/* How large a ConnectX-5's queues can be, and how libmlx5 gets from a request to a size. */
#pragma once

#include "base/cause.h"

#include <infiniband/verbs.h>

/* The WQEBBs of a send queue; the entries of a receive queue or an SRQ. */
#define QUEUE_MAX_WQES 32768
#define CQ_MAX_ENTRIES (BIT(22) - 1)

/* These return false, with the cause, for a size that libmlx5 refuses without asking the kernel. */
bool sizes_fit_qp(const struct ibv_qp_init_attr_ex *attr, struct cause *cause);
bool sizes_fit_srq(const struct ibv_srq_attr *attr, struct cause *cause);
bool sizes_fit_cq(s64 cqe, struct cause *cause);
