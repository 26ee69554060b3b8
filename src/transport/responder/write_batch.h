/*
 * A run of short RDMA writes, in one system call.
 *
 * The call costs many times what a short copy does. Each write is checked as any express one is
 * (carrier/local.h), and they land in order.
 */
#pragma once

#include "transport/requester/sq.h"

/*
 * Executes writes from sq->next on, and returns whether there were any. It moves sq->next up to the
 * first that wants a completion, and counts the rest in sq->executed_ahead.
 */
bool burst_writes(struct sq *sq, struct thread_slot *thread, struct qp *qp, u16 posted);
