/* The commonest WQEs, read in place with few instructions. mlx5/send_queue.c reads them all. */
#pragma once

#include "mlx5/send_queue.h"

#include <infiniband/mlx5dv.h>

struct plain_wqe {
	struct mlx5_wqe_ctrl_seg control;
	struct mlx5_wqe_raddr_seg remote;
	union {
		struct mlx5_wqe_data_seg data;
		struct {
			struct mlx5_wqe_atomic_seg operands;
			struct mlx5_wqe_data_seg result;
		};
	};
};

/* Returns how many DS a WQE with this as its only data segment has; or 0, if it is not plain. */
static inline u32 plain_wqe_data(struct wqe *wqe, const volatile struct mlx5_wqe_data_seg *segment)
{
	u32 length = be32_to_cpu(segment->byte_count);

	wqe->inline_sges = !!(length & MLX5_INLINE_SEG);
	wqe->length = length &= ~MLX5_INLINE_SEG;
	if (!wqe->inline_sges) {
		wqe->sges[0] = (struct sge){ be64_to_cpu(segment->addr), length,
					     be32_to_cpu(segment->lkey) };
		return wqe_is_atomic(wqe) ? 4 : 3;
	}
	wqe->sges[0] = (struct sge){ (uintptr_t)segment + sizeof(segment->byte_count), length, 0 };
	return wqe->opcode == WQE_WRITE ? 2 + div_round_up(sizeof(length) + length, DS_BYTES) : 0;
}

/*
 * Reads a write, a read or an atomic of an RC QP, with one buffer and nothing else. Its inline data
 * stays in the queue. Returns false for anything else, malformed or not.
 */
static inline bool send_queue_read_plain(const struct qp *qp, u16 index, struct wqe *wqe)
{
	u32 slot = index & (qp->sq_wqebbs - 1), ds;
	const volatile struct plain_wqe *plain =
		u64_to_ptr(qp->sq_address + (u64)slot * WQEBB_BYTES);
	u32 code = be32_to_cpu(plain->control.opmod_idx_opcode) - (index << 8);

	if (likely(code == MLX5_OPCODE_RDMA_WRITE)) {
		wqe->opcode = WQE_WRITE;
	} else if (code == MLX5_OPCODE_RDMA_READ) {
		wqe->opcode = WQE_READ;
	} else if (code == MLX5_OPCODE_ATOMIC_CS || code == MLX5_OPCODE_ATOMIC_FA) {
		wqe->opcode = code == MLX5_OPCODE_ATOMIC_CS ? WQE_COMPARE_SWAP : WQE_FETCH_ADD;
		wqe->swap_add = be64_to_cpu(plain->operands.swap_add);
		wqe->compare = be64_to_cpu(plain->operands.compare);
	} else {
		return false;
	}
	ds = plain_wqe_data(wqe, wqe_is_atomic(wqe) ? &plain->result : &plain->data);
	wqe->index = index;
	wqe->wqebbs = div_round_up(ds, WQEBB_BYTES / DS_BYTES);
	wqe->device_opcode = code;
	wqe->signaled = plain->control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE;
	wqe->fenced = false; /* nothing is ahead of it */
	wqe->remote_address = be64_to_cpu(plain->remote.raddr);
	wqe->rkey = be32_to_cpu(plain->remote.rkey);
	return ds - 1 < DS_MASK && be32_to_cpu(plain->control.qpn_ds) == (qp->number << 8 | ds) &&
	       slot + wqe->wqebbs <= qp->sq_wqebbs;
}
