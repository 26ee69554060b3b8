/* A ConnectX send queue, which only its owner reads: WQEBBs of 64 bytes, and a doorbell record. */
#pragma once

#include "base/cause.h"
#include "mlx5/doorbell.h"
#include "mlx5/wqe.h"

#define WQEBB_BYTES 64
#define DS_BYTES 16
#define DS_MASK 0x3f

/* The index, in WQEBBs, that follows the last request posted. */
static inline u16 send_queue_posted(u64 doorbell)
{
	return doorbell_read_own(doorbell);
}

/* How many WQEBBs the request at @index takes. */
u8 send_queue_wqebbs(const struct qp *qp, u16 index);

/* libmlx5 numbers a WQE as soon as it has found room for it, and leaves that when it rolls back. */
bool send_queue_has_begun_next(const struct qp *qp);

/* Reads the request at @index. If it is malformed, returns false and says how. */
bool send_queue_read(const struct qp *qp, u16 index, struct wqe *wqe, struct cause *cause);
