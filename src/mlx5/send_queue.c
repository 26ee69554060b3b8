#include "mlx5/send_queue.h"

#include "mem/mkey.h"

#include <infiniband/mlx5dv.h>
#include <string.h>

#define UNIT 16
#define SIZE_MASK 0x3f
#define SHORT_AV_BYTES 16
#define AV_HAS_GRH BIT(30)

/* The tag-matching segment's values, which libmlx5 does not export. */
enum {
	LIST_NOP,
	LIST_APPEND,
	LIST_REMOVE
};
#define LIST_HAS_COUNT BIT(6)
#define LIST_SIGNALED BIT(7)

#define CONNECTED (BIT(QP_RC) | BIT(QP_UC) | BIT(QP_XRC_INI) | BIT(QP_DCI))
#define RELIABLE (BIT(QP_RC) | BIT(QP_XRC_INI) | BIT(QP_DCI))
#define ANY (CONNECTED | BIT(QP_UD))

static const struct opcode {
	u8 opcode;
	u8 qp_types; /* 0 for an opcode that does not exist here */
	bool has_immediate, has_invalidate;
} opcodes[] = {
	[MLX5_OPCODE_NOP] = { WORK_NOP, ANY, false, false },
	[MLX5_OPCODE_SEND] = { WORK_SEND, ANY, false, false },
	[MLX5_OPCODE_SEND_IMM] = { WORK_SEND, ANY, true, false },
	[MLX5_OPCODE_SEND_INVAL] = { WORK_SEND, CONNECTED, false, true },
	[MLX5_OPCODE_RDMA_WRITE] = { WORK_WRITE, CONNECTED, false, false },
	[MLX5_OPCODE_RDMA_WRITE_IMM] = { WORK_WRITE, CONNECTED, true, false },
	[MLX5_OPCODE_RDMA_READ] = { WORK_READ, RELIABLE, false, false },
	[MLX5_OPCODE_ATOMIC_CS] = { WORK_COMPARE_SWAP, RELIABLE, false, false },
	[MLX5_OPCODE_ATOMIC_FA] = { WORK_FETCH_ADD, RELIABLE, false, false },
	[MLX5_OPCODE_UMR] = { WORK_BIND, CONNECTED, false, false },
	[MLX5_OPCODE_TAG_MATCHING] = { WORK_TAG_SYNC, BIT(QP_RC), false, false },
};

/* The segments that have yet to be decoded. */
struct segments {
	const u8 *at, *end;
};

static const void *take(struct segments *rest, size_t size)
{
	const u8 *segment = rest->at;

	if (unlikely((size_t)(rest->end - rest->at) < size))
		return NULL;
	rest->at += size;
	return segment;
}

static const void *block_at(const struct qp *qp, u32 index)
{
	return u64_to_ptr(qp->sq_address + (u64)(index & (qp->sq_blocks - 1)) * SEND_BLOCK_BYTES);
}

static u8 units_in(const struct mlx5_wqe_ctrl_seg *control)
{
	return be32_to_cpu(control->qpn_ds) & SIZE_MASK;
}

static u8 blocks_for(u8 units)
{
	return units ? div_round_up(units * UNIT, SEND_BLOCK_BYTES) : 1;
}

u8 send_queue_blocks(const struct qp *qp, u16 index)
{
	return blocks_for(units_in(block_at(qp, index)));
}

static bool decode_address(struct work_request *wr, struct segments *rest)
{
	const struct mlx5_wqe_av *av = take(rest, SHORT_AV_BYTES);
	u32 global;

	if (!av)
		return false;
	wr->dest_qpn = be32_to_cpu(av->dqp_dct) & IB_QPN_MASK;
	wr->qkey = be32_to_cpu(av->key.qkey.qkey);
	wr->dc_key = be64_to_cpu(av->key.dc_key);
	wr->av = (struct path){
		.dlid = be16_to_cpu(av->rlid),
		.sl = av->stat_rate_sl & 0xf,
		.path_bits = av->fl_mlid & 0x7f,
	};
	if (!(be32_to_cpu(av->dqp_dct) & MLX5_EXTENDED_UD_AV))
		return true;
	if (!take(rest, sizeof(*av) - SHORT_AV_BYTES))
		return false;

	global = be32_to_cpu(av->grh_gid_fl);
	wr->av.is_global = global & AV_HAS_GRH;
	wr->av.sgid_index = global >> 20;
	wr->av.flow_label = global & 0xfffff;
	wr->av.traffic_class = av->tclass;
	wr->av.hop_limit = av->hop_limit;
	memcpy(&wr->av.dgid, av->rgid, sizeof(wr->av.dgid));
	return true;
}

static bool decode_destination(const struct qp *qp, struct work_request *wr, struct segments *rest)
{
	const __be32 *srqn;

	if (qp->type == QP_UD || qp->type == QP_DCI)
		return decode_address(wr, rest);
	if (qp->type != QP_XRC_INI)
		return true;
	srqn = take(rest, UNIT);
	if (srqn)
		wr->srqn = be32_to_cpu(*srqn) & IB_QPN_MASK;
	return srqn;
}

static bool decode_remote(struct work_request *wr, struct segments *rest)
{
	const struct mlx5_wqe_raddr_seg *remote = take(rest, sizeof(*remote));
	const struct mlx5_wqe_atomic_seg *operands;

	if (!remote)
		return false;
	wr->remote_address = be64_to_cpu(remote->raddr);
	wr->rkey = be32_to_cpu(remote->rkey);
	if (!work_is_atomic(wr))
		return true;

	operands = take(rest, sizeof(*operands));
	if (!operands)
		return false;
	wr->swap_add = be64_to_cpu(operands->swap_add);
	wr->compare = be64_to_cpu(operands->compare);
	return true;
}

static struct sge decode_sge(const struct mlx5_wqe_data_seg *segment)
{
	return (struct sge){ be64_to_cpu(segment->addr), be32_to_cpu(segment->byte_count),
			     be32_to_cpu(segment->lkey) };
}

/* libmlx5 writes a length of 2 GiB as it is, which is also the mark of no inline data. */
static bool is_inline(struct sge sge)
{
	const struct mkey *mkey;

	if (likely(sge.length != MLX5_INLINE_SEG))
		return sge.length & MLX5_INLINE_SEG;
	mkey = mkey_find(sge.key);
	return !mkey || !range_contains(mkey->iova, mkey->length, sge.address, sge.length);
}

static bool decode_data(struct work_request *wr, struct segments *rest)
{
	while (rest->at < rest->end) {
		struct sge sge = decode_sge((const void *)rest->at);
		size_t size = UNIT;

		if (is_inline(sge)) {
			sge.length &= ~MLX5_INLINE_SEG;
			sge.address = (uintptr_t)rest->at + sizeof(struct mlx5_wqe_inl_data_seg);
			size = align_up(sge.length + sizeof(struct mlx5_wqe_inl_data_seg), UNIT);
			wr->inline_sges |= 1ULL << wr->num_sges;
		}
		if (!take(rest, size))
			return false;
		wr->sges[wr->num_sges++] = sge;
		wr->length += sge.length;
	}
	return true;
}

static u32 decode_window_access(u8 flags)
{
	return (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ ? IBV_ACCESS_REMOTE_READ :
									 0) |
	       (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE ? IBV_ACCESS_REMOTE_WRITE :
									  0) |
	       (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_ATOMIC ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

/* Of all that a UMR can do, only what windows need is possible without DevX. */
static bool decode_window(struct work_request *wr, struct segments *rest)
{
	const struct mlx5_wqe_umr_ctrl_seg *control = take(rest, sizeof(*control));
	const struct mlx5_wqe_mkey_context_seg *context = take(rest, sizeof(*context));
	const struct mlx5_wqe_umr_klm_seg *range;

	if (!control || !context)
		return false;
	wr->window.key = be32_to_cpu(wr->immediate);
	wr->window.new_tag = be32_to_cpu(context->qpn_mkey);
	wr->window.qpn = be32_to_cpu(context->qpn_mkey) >> 8;
	wr->window.must_be_free = control->flags & MLX5_WQE_UMR_CTRL_FLAG_CHECK_FREE;
	wr->window.must_match_qp = control->flags & MLX5_WQE_UMR_CTRL_FLAG_CHECK_QPN;
	if (context->free & MLX5_WQE_MKEY_CONTEXT_FREE) {
		wr->opcode = WORK_INVALIDATE;
		return true;
	}

	range = take(rest, sizeof(*range));
	if (!range)
		return false;
	wr->window.access = decode_window_access(context->access_flags);
	wr->window.iova = be64_to_cpu(context->start_addr);
	wr->sges[0] = (struct sge){ be64_to_cpu(range->address), be32_to_cpu(range->byte_count),
				    be32_to_cpu(range->mkey) };
	return true;
}

static bool decode_list_operation(struct work_request *wr, struct segments *rest)
{
	const struct mlx5_wqe_tm_seg *segment = take(rest, sizeof(*segment));
	const struct mlx5_wqe_data_seg *buffer;

	if (!segment)
		return false;
	wr->signaled = segment->flags & LIST_SIGNALED;
	wr->list.has_handled = segment->flags & LIST_HAS_COUNT;
	wr->list.handled = be16_to_cpu(segment->sw_cnt);
	wr->list.index = be16_to_cpu(segment->index);
	wr->list.tag = be64_to_cpu(segment->append_tag);
	wr->list.mask = be64_to_cpu(segment->append_mask);
	if (segment->opcode >> 4 == LIST_REMOVE)
		wr->opcode = WORK_TAG_DELETE;
	if (segment->opcode >> 4 != LIST_APPEND)
		return segment->opcode >> 4 <= LIST_REMOVE;

	wr->opcode = WORK_TAG_ADD;
	buffer = take(rest, sizeof(*buffer));
	if (buffer)
		wr->sges[0] = decode_sge(buffer);
	return buffer;
}

static bool decode_segments(const struct qp *qp, struct work_request *wr, struct segments *rest)
{
	if (likely(!work_is_local(wr)))
		return decode_destination(qp, wr, rest) &&
		       (wr->opcode == WORK_SEND || decode_remote(wr, rest)) &&
		       decode_data(wr, rest);
	if (wr->opcode == WORK_BIND)
		return decode_window(wr, rest);
	return wr->opcode == WORK_NOP || decode_list_operation(wr, rest);
}

static const struct opcode *decode_control(struct work_request *wr)
{
	static const struct opcode unknown = { WORK_UNKNOWN, 0, false, false };
	const struct mlx5_wqe_ctrl_seg *control = (const void *)wr->raw;
	u8 code = be32_to_cpu(control->opmod_idx_opcode);
	const struct opcode *opcode =
		code < ARRAY_SIZE(opcodes) && opcodes[code].qp_types ? &opcodes[code] : &unknown;

	wr->device_opcode = code;
	wr->opcode = opcode->opcode;
	wr->signaled = control->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE;
	wr->solicited = control->fm_ce_se & MLX5_WQE_CTRL_SOLICITED;
	wr->fenced = control->fm_ce_se & MLX5_WQE_CTRL_FENCE;
	wr->has_immediate = opcode->has_immediate;
	wr->has_invalidate = opcode->has_invalidate;
	wr->immediate = control->imm;
	wr->invalidate_key = be32_to_cpu(control->imm);
	wr->length = wr->inline_sges = wr->num_sges = 0;
	return opcode;
}

static __cold bool malformed(struct cause *cause, const char *how, unsigned int value)
{
	cause_set(cause, "malformed-request", "the entry in the send queue is corrupt: %s %#x", how,
		  value);
	return false;
}

static __cold bool unsupported(const struct qp *qp, const struct work_request *wr,
			       struct cause *cause)
{
	if (wr->opcode == WORK_UNKNOWN)
		return malformed(cause, "this adapter has no opcode", wr->device_opcode);
	cause_set(cause, "wrong-qp-type", "%s QPs cannot do any %s", qp_type_name(qp->type),
		  work_name(wr));
	return false;
}

__flatten bool send_queue_read(const struct qp *qp, u16 index, struct work_request *wr,
			       struct cause *cause)
{
	const struct mlx5_wqe_ctrl_seg *control = (const void *)wr->raw;
	const struct opcode *opcode;
	struct segments rest;
	u8 units;

	memcpy(wr->raw, block_at(qp, index), SEND_BLOCK_BYTES);
	units = units_in(control);
	wr->index = index;
	wr->blocks = blocks_for(units);
	for (u32 i = 1; i < wr->blocks; i++)
		memcpy(wr->raw + i * SEND_BLOCK_BYTES, block_at(qp, index + i), SEND_BLOCK_BYTES);

	opcode = decode_control(wr);
	if (unlikely(!(opcode->qp_types & BIT(qp->type))))
		return unsupported(qp, wr, cause);
	if (unlikely((u16)(be32_to_cpu(control->opmod_idx_opcode) >> 8) != index))
		return malformed(cause, "it does not carry its own index,", index);
	if (unlikely(be32_to_cpu(control->qpn_ds) >> 8 != qp->number))
		return malformed(cause, "it names qp", be32_to_cpu(control->qpn_ds) >> 8);

	rest = (struct segments){ wr->raw, wr->raw + units * UNIT };
	if (unlikely(!take(&rest, sizeof(*control)) || !decode_segments(qp, wr, &rest)))
		return malformed(cause, "its segments do not fit its size in bytes,", units * UNIT);
	return true;
}
