/*
 * A run of short RDMA writes, in one system call.
 *
 * The call costs many times what a short copy does. Each write still passes every check, and
 * they land in order. A burst takes only what will succeed, and leaves the rest to the send queue.
 */
#pragma once

#include "transport/sq.h"

/* Executes writes from sq->next on, and returns how many. None of them is completed. */
u32 burst_writes(struct sq *sq, struct lane *lane, struct qp *qp, u16 posted);
