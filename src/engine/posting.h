/*
 * Failure records for posts that libmlx5 refuses, so that no adapter hears of them. It gives one
 * errno for several causes, so these repeat its checks to find which.
 *
 * Call them in a read-side section, with the error and the request that was refused. They keep
 * errno.
 */
#pragma once

#include "engine/queue.h"

#include <infiniband/verbs.h>

__cold void posting_explain_send(struct queue *queue, int err, const struct ibv_send_wr *wr);
__cold void posting_explain_bind(struct queue *queue, int err, const struct ibv_mw_bind *bind);
/* For ibv_wr_complete(). */
__cold void posting_explain_batch(struct queue *queue, int err);

__cold void posting_explain_recv(struct queue *queue, int err, const struct ibv_recv_wr *wr);
__cold void posting_explain_srq_recv(struct queue *queue, int err, const struct ibv_recv_wr *wr);
__cold void posting_explain_srq_ops(struct queue *queue, int err, const struct ibv_ops_wr *wr);
