#include "mlx5/sizes.h"

#include "mlx5/send_queue.h"

#include <infiniband/mlx5dv.h>
#include <inttypes.h>

#define MAX_RECV_SGE (RECEIVE_MAX_BYTES / DS_BYTES)
/* Smaller CQs than this reach the kernel, which has the real limit. */
#define LIBMLX5_MAX_CQE (BIT(24) - 1)

#define OPS_WINDOW (IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV)
#define OPS_ATOMIC (IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)
#define OPS_RDMA \
	(IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ)

/* The headers of the largest WQE that the QP can post, as in libmlx5's sq_overhead(). */
static u64 wqe_overhead(const struct ibv_qp_init_attr_ex *attr)
{
	u64 ops = attr->qp_type == IBV_QPT_UD ? 0 : OPS_WINDOW;
	u64 bytes = sizeof(struct mlx5_wqe_ctrl_seg);

	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		ops = attr->send_ops_flags;
	if (ops & OPS_WINDOW)
		bytes += sizeof(struct mlx5_wqe_umr_ctrl_seg) +
			 sizeof(struct mlx5_wqe_mkey_context_seg) + WQEBB_BYTES;
	else if (ops & OPS_ATOMIC)
		bytes += sizeof(struct mlx5_wqe_raddr_seg) + sizeof(struct mlx5_wqe_atomic_seg);
	else if (ops & OPS_RDMA)
		bytes += sizeof(struct mlx5_wqe_raddr_seg);

	if (attr->qp_type == IBV_QPT_UD || attr->qp_type == IBV_QPT_DRIVER)
		return bytes + sizeof(struct mlx5_wqe_datagram_seg);
	return attr->qp_type == IBV_QPT_XRC_SEND ? bytes + DS_BYTES : bytes;
}

static bool is_within(const char *name, u64 value, u64 most, struct cause *cause)
{
	if (value > most)
		cause_set(cause, "limit", "%s is %" PRIu64 ", but can be at most %" PRIu64, name,
			  value, most);
	return value <= most;
}

static bool send_queue_fits(const struct ibv_qp_init_attr_ex *attr, struct cause *cause)
{
	const struct ibv_qp_cap *cap = &attr->cap;
	u64 overhead = wqe_overhead(attr), room = WQE_MAX_BYTES - overhead;
	u64 header = sizeof(struct mlx5_wqe_inl_data_seg);
	u64 inline_bytes = cap->max_inline_data ? header + cap->max_inline_data : 0;
	u64 wqe = align_up(overhead + max(cap->max_send_sge * DS_BYTES, inline_bytes), WQEBB_BYTES);
	u64 most = (u64)QUEUE_MAX_WQES * WQEBB_BYTES / wqe;

	if (!is_within("max_send_sge", cap->max_send_sge, room / DS_BYTES, cause) ||
	    !is_within("max_inline_data", cap->max_inline_data, room - header, cause))
		return false;
	if (cap->max_send_wr <= most)
		return true;
	cause_set(
		cause, "limit",
		"max_send_wr is %u, but can be at most %" PRIu64
		": with a max_send_sge of %u and a max_inline_data of %u, each request takes %" PRIu64
		" bytes of a send queue's %u",
		cap->max_send_wr, most, cap->max_send_sge, cap->max_inline_data, wqe,
		QUEUE_MAX_WQES * WQEBB_BYTES);
	return false;
}

bool sizes_fit_qp(const struct ibv_qp_init_attr_ex *attr, struct cause *cause)
{
	const struct ibv_qp_cap *cap = &attr->cap;

	if (attr->qp_type == IBV_QPT_XRC_RECV)
		return true;
	if (cap->max_send_wr && !send_queue_fits(attr, cause))
		return false;
	return is_within("max_recv_wr", cap->max_recv_wr, QUEUE_MAX_WQES, cause) &&
	       (!cap->max_recv_wr || attr->srq ||
		is_within("max_recv_sge", cap->max_recv_sge, MAX_RECV_SGE, cause));
}

/* An SRQ spends one entry, and one element of each, on its links. libmlx5 lets that one pass. */
bool sizes_fit_srq(const struct ibv_srq_attr *attr, struct cause *cause)
{
	if (attr->max_wr <= QUEUE_MAX_WQES && attr->max_sge <= MAX_RECV_SGE)
		return true;
	return is_within("max_wr", attr->max_wr, QUEUE_MAX_WQES - 1, cause) &&
	       is_within("max_sge", attr->max_sge, MAX_RECV_SGE - 1, cause);
}

bool sizes_fit_cq(s64 cqe, struct cause *cause)
{
	if (cqe > 0 && cqe <= LIBMLX5_MAX_CQE)
		return true;
	cause_set(cause, "limit", "cqe is %" PRId64 ", but must be from 1 to %u", cqe,
		  CQ_MAX_ENTRIES);
	return false;
}
