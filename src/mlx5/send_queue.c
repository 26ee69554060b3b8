#include "mlx5/send_queue.h"

#include "mem/mkey.h"

#include <infiniband/mlx5dv.h>
#include <string.h>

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

/* Nor does it export these. */
#define OPCODE_DUMP 0x23
#define OPMOD_4_BYTES 8
#define OPMOD_8_BYTES 9
#define UMR_FAILS_IF_FREE BIT(6)
#define UMR_MASK_PAGE_SIZE BIT(1)
#define UMR_MASK_PD BIT(7)
#define UMR_MASK_EN_RINVAL BIT(8)

#define CONNECTED (BIT(QP_RC) | BIT(QP_UC) | BIT(QP_XRC_INI) | BIT(QP_DCI))
#define RELIABLE (BIT(QP_RC) | BIT(QP_XRC_INI) | BIT(QP_DCI))
#define ANY (CONNECTED | BIT(QP_UD))

static const struct opcode {
	u8 opcode;
	u8 qp_types; /* 0 for an opcode that does not exist here */
	bool has_immediate, has_invalidate;
} opcodes[] = {
	[MLX5_OPCODE_NOP] = { WQE_NOP, ANY, false, false },
	[MLX5_OPCODE_SEND] = { WQE_SEND, ANY, false, false },
	[MLX5_OPCODE_SEND_IMM] = { WQE_SEND, ANY, true, false },
	[MLX5_OPCODE_SEND_INVAL] = { WQE_SEND, CONNECTED, false, true },
	[MLX5_OPCODE_RDMA_WRITE] = { WQE_WRITE, CONNECTED, false, false },
	[MLX5_OPCODE_RDMA_WRITE_IMM] = { WQE_WRITE, CONNECTED, true, false },
	[MLX5_OPCODE_RDMA_READ] = { WQE_READ, RELIABLE, false, false },
	[MLX5_OPCODE_ATOMIC_CS] = { WQE_COMPARE_SWAP, RELIABLE, false, false },
	[MLX5_OPCODE_ATOMIC_FA] = { WQE_FETCH_ADD, RELIABLE, false, false },
	[MLX5_OPCODE_ATOMIC_MASKED_CS] = { WQE_COMPARE_SWAP, RELIABLE, false, false },
	[MLX5_OPCODE_ATOMIC_MASKED_FA] = { WQE_FETCH_ADD, RELIABLE, false, false },
	[OPCODE_DUMP] = { WQE_DUMP, ANY, false, false },
	[MLX5_OPCODE_UMR] = { WQE_BIND, CONNECTED, false, false },
	[MLX5_OPCODE_TAG_MATCHING] = { WQE_TAG_SYNC, BIT(QP_RC), false, false },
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

static const void *wqebb_at(const struct qp *qp, u32 index)
{
	return u64_to_ptr(qp->sq_address + (u64)(index & (qp->sq_wqebbs - 1)) * WQEBB_BYTES);
}

static u8 ds_of(const struct mlx5_wqe_ctrl_seg *control)
{
	return be32_to_cpu(control->qpn_ds) & DS_MASK;
}

static u16 index_of(const struct mlx5_wqe_ctrl_seg *control)
{
	return be32_to_cpu(control->opmod_idx_opcode) >> 8;
}

static u8 wqebbs_for(u8 ds)
{
	return ds ? div_round_up(ds * DS_BYTES, WQEBB_BYTES) : 1;
}

u8 send_queue_wqebbs(const struct qp *qp, u16 index)
{
	return wqebbs_for(ds_of(wqebb_at(qp, index)));
}

bool send_queue_has_begun_next(const struct qp *qp)
{
	u16 index = send_queue_posted(qp->sq_doorbell);

	return index_of(wqebb_at(qp, index)) == index;
}

/* On Ethernet there is always a GRH, and other fields stand where the LID and the SL would. */
static void decode_roce_address(struct path *path, const struct mlx5_wqe_av *av)
{
	path->udp_sport = path->dlid;
	path->dlid = 0;
	path->sl >>= 1;
	path->is_global = true;
	memcpy(path->dmac, av->rmac, sizeof(path->dmac));
}

static bool decode_address(const struct qp *qp, struct wqe *wqe, struct segments *rest)
{
	const struct mlx5_wqe_av *av = take(rest, SHORT_AV_BYTES);
	u32 global;

	if (!av)
		return false;
	wqe->dest_qpn = be32_to_cpu(av->dqp_dct) & IB_QPN_MASK;
	wqe->qkey = be32_to_cpu(av->key.qkey.qkey);
	wqe->dc_key = be64_to_cpu(av->key.dc_key);
	wqe->av = (struct path){
		.dlid = be16_to_cpu(av->rlid),
		.sl = av->stat_rate_sl & 0xf,
		.path_bits = av->fl_mlid & 0x7f,
	};
	if (!(be32_to_cpu(av->dqp_dct) & MLX5_EXTENDED_UD_AV))
		return true;
	if (!take(rest, sizeof(*av) - SHORT_AV_BYTES))
		return false;

	global = be32_to_cpu(av->grh_gid_fl);
	wqe->av.is_global = global & AV_HAS_GRH;
	wqe->av.sgid_index = global >> 20;
	wqe->av.flow_label = global & 0xfffff;
	wqe->av.traffic_class = av->tclass;
	wqe->av.hop_limit = av->hop_limit;
	memcpy(&wqe->av.dgid, av->rgid, sizeof(wqe->av.dgid));
	if (port_is_ethernet(port_at(qp->path.port)))
		decode_roce_address(&wqe->av, av);
	return true;
}

static bool decode_destination(const struct qp *qp, struct wqe *wqe, struct segments *rest)
{
	const __be32 *srqn;

	if (qp->type == QP_UD || qp->type == QP_DCI)
		return decode_address(qp, wqe, rest);
	if (qp->type != QP_XRC_INI)
		return true;
	srqn = take(rest, DS_BYTES);
	if (srqn)
		wqe->srqn = be32_to_cpu(*srqn) & IB_QPN_MASK;
	return srqn;
}

static u64 masked_operand(const void *operands, u8 bytes, int n)
{
	return bytes == sizeof(u32) ? be32_to_cpu(((const __be32 *)operands)[n]) :
				      be64_to_cpu(((const __be64 *)operands)[n]);
}

/* The operands are as wide as the word: swap, compare and their masks; or add and boundaries. */
static __cold bool decode_masked(struct wqe *wqe, struct segments *rest)
{
	const struct mlx5_wqe_ctrl_seg *control = (const void *)wqe->raw;
	u8 opmod = be32_to_cpu(control->opmod_idx_opcode) >> 24;
	u8 bytes = opmod == OPMOD_4_BYTES ? sizeof(u32) : sizeof(u64);
	bool adds = wqe->opcode == WQE_FETCH_ADD;
	const void *operands = take(rest, adds ? DS_BYTES : 4 * bytes);

	if (!operands || (opmod != OPMOD_4_BYTES && opmod != OPMOD_8_BYTES))
		return false;
	wqe->masks = (struct atomic_masks){ .bytes = bytes };
	wqe->swap_add = masked_operand(operands, bytes, 0);
	wqe->compare = masked_operand(operands, bytes, 1);
	if (adds) {
		wqe->masks.boundaries = wqe->compare;
	} else {
		wqe->masks.swap = masked_operand(operands, bytes, 2);
		wqe->masks.compare = masked_operand(operands, bytes, 3);
	}
	return true;
}

static bool decode_remote(struct wqe *wqe, struct segments *rest)
{
	const struct mlx5_wqe_raddr_seg *remote = take(rest, sizeof(*remote));
	const struct mlx5_wqe_atomic_seg *operands;

	if (!remote)
		return false;
	wqe->remote_address = be64_to_cpu(remote->raddr);
	wqe->rkey = be32_to_cpu(remote->rkey);
	if (!wqe_is_atomic(wqe))
		return true;
	if (unlikely(wqe->device_opcode >= MLX5_OPCODE_ATOMIC_MASKED_CS))
		return decode_masked(wqe, rest);

	wqe->masks.bytes = 0;
	operands = take(rest, sizeof(*operands));
	if (!operands)
		return false;
	wqe->swap_add = be64_to_cpu(operands->swap_add);
	wqe->compare = be64_to_cpu(operands->compare);
	return true;
}

static struct sge decode_sge(const struct mlx5_wqe_data_seg *segment)
{
	return (struct sge){ be64_to_cpu(segment->addr), be32_to_cpu(segment->byte_count),
			     be32_to_cpu(segment->lkey) };
}

/* libmlx5 writes a length of 2 GiB as it is, which is also the mark of no inline data. */
static bool is_inline(const struct qp *qp, struct sge sge)
{
	const struct mkey *mkey;

	if (likely(sge.length != MLX5_INLINE_SEG))
		return sge.length & MLX5_INLINE_SEG;
	mkey = mkey_find(qp->node, sge.key);
	return !mkey || !range_contains(mkey->iova, mkey->length, sge.address, sge.length);
}

static bool decode_data(const struct qp *qp, struct wqe *wqe, struct segments *rest)
{
	while (rest->at < rest->end) {
		struct sge sge = decode_sge((const void *)rest->at);
		size_t size = DS_BYTES;

		if (is_inline(qp, sge)) {
			sge.length &= ~MLX5_INLINE_SEG;
			sge.address = (uintptr_t)rest->at + sizeof(struct mlx5_wqe_inl_data_seg);
			size = align_up(sge.length + sizeof(struct mlx5_wqe_inl_data_seg),
					DS_BYTES);
			wqe->inline_sges |= 1ULL << wqe->num_sges;
		}
		if (!take(rest, size))
			return false;
		wqe->sges[wqe->num_sges++] = sge;
		wqe->length += sge.length;
	}
	return true;
}

static u32 decode_access(u8 flags)
{
	return (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_LOCAL_WRITE ? IBV_ACCESS_LOCAL_WRITE :
									 0) |
	       (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ ? IBV_ACCESS_REMOTE_READ :
									 0) |
	       (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE ? IBV_ACCESS_REMOTE_WRITE :
									  0) |
	       (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_ATOMIC ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

static void decode_umr_mask(struct umr *umr, u64 mask)
{
	static const struct {
		u32 mask;
		u8 change;
	} changes[] = {
		{ MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN, UMR_LENGTH },
		{ MLX5_WQE_UMR_CTRL_MKEY_MASK_START_ADDR, UMR_IOVA },
		{ MLX5_WQE_UMR_CTRL_MKEY_MASK_MKEY, UMR_TAG },
		{ MLX5_WQE_UMR_CTRL_MKEY_MASK_QPN, UMR_QPN },
		{ MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE, UMR_FREE },
		{ UMR_MASK_PAGE_SIZE, UMR_ENTITY_SIZE },
		{ UMR_MASK_PD | UMR_MASK_EN_RINVAL | MLX5_WQE_UMR_CTRL_MKEY_MASK_SIG_ERR |
			  MLX5_WQE_UMR_CTRL_MKEY_MASK_BSF_ENABLE,
		  UMR_OTHER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		umr->changes |= mask & changes[i].mask ? changes[i].change : 0;
	/* The mask has the context's access flags, in their order, from bit 15 on. */
	umr->access_changes = decode_access(mask >> 15);
}

/* The offset has 32 more bits at the start of what libmlx5 calls reserved. */
static u64 translation_offset(const struct mlx5_wqe_umr_ctrl_seg *control)
{
	if (!(control->flags & MLX5_WQE_UMR_CTRL_FLAG_TRNSLATION_OFFSET))
		return 0;
	return (u64)be32_to_cpu(*(const __be32 *)control->rsvd1) << 16 |
	       be16_to_cpu(control->translation_offset);
}

static __cold bool decode_umr(struct wqe *wqe, struct segments *rest)
{
	const struct mlx5_wqe_umr_ctrl_seg *control = take(rest, sizeof(*control));
	const struct mlx5_wqe_mkey_context_seg *context = take(rest, sizeof(*context));
	struct umr *umr = &wqe->umr;
	const void *list;
	bool is_inline;

	if (!control || !context)
		return false;
	*umr = (struct umr){
		.key = be32_to_cpu(wqe->immediate),
		.qpn = be32_to_cpu(context->qpn_mkey) >> 8,
		.access = decode_access(context->access_flags),
		.iova = be64_to_cpu(context->start_addr),
		.new_tag = be32_to_cpu(context->qpn_mkey),
		.must_be_free = control->flags & MLX5_WQE_UMR_CTRL_FLAG_CHECK_FREE,
		.must_be_valid = control->flags & UMR_FAILS_IF_FREE,
		.must_match_qp = control->flags & MLX5_WQE_UMR_CTRL_FLAG_CHECK_QPN,
		.log_entity_size = context->log_page_size & 31,
		.octwords = be16_to_cpu(control->klm_octowords),
		.first_octword = translation_offset(control),
		.length = be64_to_cpu(context->len),
	};
	decode_umr_mask(umr, be64_to_cpu(control->mkey_mask));
	if (context->free & MLX5_WQE_MKEY_CONTEXT_FREE)
		wqe->opcode = WQE_INVALIDATE;
	wqe->sges[0] = (struct sge){};
	if (!umr->octwords)
		return true;

	is_inline = control->flags & MLX5_WQE_UMR_CTRL_FLAG_INLINE;
	list = take(rest, is_inline ? umr->octwords * DS_BYTES : DS_BYTES);
	if (list)
		wqe->sges[0] = decode_sge(list);
	umr->inline_list = is_inline ? list : NULL;
	return list;
}

static bool decode_list_operation(struct wqe *wqe, struct segments *rest)
{
	const struct mlx5_wqe_tm_seg *segment = take(rest, sizeof(*segment));
	const struct mlx5_wqe_data_seg *buffer;

	if (!segment)
		return false;
	wqe->signaled = segment->flags & LIST_SIGNALED;
	wqe->list.has_handled = segment->flags & LIST_HAS_COUNT;
	wqe->list.handled = be16_to_cpu(segment->sw_cnt);
	wqe->list.index = be16_to_cpu(segment->index);
	wqe->list.tag = be64_to_cpu(segment->append_tag);
	wqe->list.mask = be64_to_cpu(segment->append_mask);
	if (segment->opcode >> 4 == LIST_REMOVE)
		wqe->opcode = WQE_TAG_DELETE;
	if (segment->opcode >> 4 != LIST_APPEND)
		return segment->opcode >> 4 <= LIST_REMOVE;

	wqe->opcode = WQE_TAG_ADD;
	buffer = take(rest, sizeof(*buffer));
	if (buffer)
		wqe->sges[0] = decode_sge(buffer);
	return buffer;
}

static bool decode_segments(const struct qp *qp, struct wqe *wqe, struct segments *rest)
{
	if (likely(!wqe_is_local(wqe)))
		return decode_destination(qp, wqe, rest) &&
		       (wqe->opcode == WQE_SEND || decode_remote(wqe, rest)) &&
		       decode_data(qp, wqe, rest);
	if (wqe->opcode == WQE_BIND)
		return decode_umr(wqe, rest);
	if (wqe->opcode == WQE_DUMP)
		return decode_data(qp, wqe, rest);
	return wqe->opcode == WQE_NOP || decode_list_operation(wqe, rest);
}

static const struct opcode *decode_control(struct wqe *wqe)
{
	static const struct opcode unknown = { WQE_UNKNOWN, 0, false, false };
	const struct mlx5_wqe_ctrl_seg *control = (const void *)wqe->raw;
	u8 code = be32_to_cpu(control->opmod_idx_opcode);
	const struct opcode *opcode =
		code < ARRAY_SIZE(opcodes) && opcodes[code].qp_types ? &opcodes[code] : &unknown;

	wqe->device_opcode = code;
	wqe->opcode = opcode->opcode;
	wqe->signaled = control->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE;
	wqe->solicited = control->fm_ce_se & MLX5_WQE_CTRL_SOLICITED;
	wqe->fenced = control->fm_ce_se & MLX5_WQE_CTRL_FENCE;
	wqe->has_immediate = opcode->has_immediate;
	wqe->has_invalidate = opcode->has_invalidate;
	wqe->immediate = control->imm;
	wqe->length = wqe->inline_sges = wqe->num_sges = 0;
	return opcode;
}

static __cold bool malformed(struct cause *cause, const char *how, unsigned int value)
{
	cause_set(cause, "malformed-request", "the entry in the send queue is corrupt: %s %#x", how,
		  value);
	return false;
}

static __cold bool unsupported(const struct qp *qp, const struct wqe *wqe, struct cause *cause)
{
	if (wqe->opcode == WQE_UNKNOWN)
		return malformed(cause, "this adapter has no opcode", wqe->device_opcode);
	cause_set(cause, "wrong-qp-type", "%s QPs cannot do any %s", qp_type_name(qp->type),
		  wqe_name(wqe));
	return false;
}

__flatten bool send_queue_read(const struct qp *qp, u16 index, struct wqe *wqe, struct cause *cause)
{
	const struct mlx5_wqe_ctrl_seg *control = (const void *)wqe->raw;
	const struct opcode *opcode;
	struct segments rest;
	u8 ds;

	memcpy(wqe->raw, wqebb_at(qp, index), WQEBB_BYTES);
	ds = ds_of(control);
	wqe->index = index;
	wqe->wqebbs = wqebbs_for(ds);
	for (u32 i = 1; i < wqe->wqebbs; i++)
		memcpy(wqe->raw + i * WQEBB_BYTES, wqebb_at(qp, index + i), WQEBB_BYTES);

	opcode = decode_control(wqe);
	if (unlikely(!(opcode->qp_types & BIT(qp->type))))
		return unsupported(qp, wqe, cause);
	if (unlikely(index_of(control) != index))
		return malformed(cause, "it does not carry its own index,", index);
	if (unlikely(be32_to_cpu(control->qpn_ds) >> 8 != qp->number))
		return malformed(cause, "it names qp", be32_to_cpu(control->qpn_ds) >> 8);

	rest = (struct segments){ wqe->raw, wqe->raw + ds * DS_BYTES };
	if (unlikely(!take(&rest, sizeof(*control)) || !decode_segments(qp, wqe, &rest)))
		return malformed(
			cause,
			"its segments do not fit its opcode, its opmod, or its size in bytes,",
			ds * DS_BYTES);
	return true;
}
