#include "mlx5/cqe.h"

#include "mlx5/clock.h"

#include <infiniband/mlx5dv.h>
#include <string.h>

#define CQE_SOLICITED BIT(1)
#define CQE_HAS_GRH BIT(28)
#define CQE_APP_TAG_MATCHING 1

/* The vendor's codes are those that a ConnectX most often gives with each status. */
static const struct {
	u8 syndrome, vendor;
	const char *name;
} statuses[] = {
	[IBV_WC_SUCCESS] = { 0, 0, "success" },
	[IBV_WC_LOC_LEN_ERR] = { MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR, 0xd7, "local length error" },
	[IBV_WC_LOC_QP_OP_ERR] = { MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR, 0x68,
				   "local QP operation error" },
	[IBV_WC_LOC_PROT_ERR] = { MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, 0x52,
				  "local protection error" },
	[IBV_WC_WR_FLUSH_ERR] = { MLX5_CQE_SYNDROME_WR_FLUSH_ERR, 0xf9,
				  "Work Request Flushed Error" },
	[IBV_WC_MW_BIND_ERR] = { MLX5_CQE_SYNDROME_MW_BIND_ERR, 0x78,
				 "memory management operation error" },
	[IBV_WC_BAD_RESP_ERR] = { MLX5_CQE_SYNDROME_BAD_RESP_ERR, 0, "bad response error" },
	[IBV_WC_LOC_ACCESS_ERR] = { MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR, 0, "local access error" },
	[IBV_WC_REM_INV_REQ_ERR] = { MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR, 0x8a,
				     "remote invalid request error" },
	[IBV_WC_REM_ACCESS_ERR] = { MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR, 0x88,
				    "remote access error" },
	[IBV_WC_REM_OP_ERR] = { MLX5_CQE_SYNDROME_REMOTE_OP_ERR, 0x89, "remote operation error" },
	[IBV_WC_RETRY_EXC_ERR] = { MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR, 0x81,
				   "transport retry counter exceeded" },
	[IBV_WC_RNR_RETRY_EXC_ERR] = { MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR, 0x87,
				       "RNR retry counter exceeded" },
	[IBV_WC_REM_ABORT_ERR] = { MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR, 0, "aborted error" },
};

static const u8 opcodes[] = {
	[COMPLETION_SEND_QUEUE] = MLX5_CQE_REQ,
	[COMPLETION_RECEIVE] = MLX5_CQE_RESP_SEND,
	[COMPLETION_RECEIVE_IMMEDIATE] = MLX5_CQE_RESP_SEND_IMM,
	[COMPLETION_RECEIVE_INVALIDATE] = MLX5_CQE_RESP_SEND_INV,
	[COMPLETION_WRITE_IMMEDIATE] = MLX5_CQE_RESP_WR_IMM,
	[COMPLETION_NO_PACKET] = MLX5_CQE_NO_PACKET,
};

/* libmlx5's MLX5_CQE_APP_OP_TM_*, which it does not export. */
static const u8 tag_operations[] = {
	[TAG_MATCHED] = 0x1,
	[TAG_DATA_ARRIVED] = 0x2,
	[TAG_UNEXPECTED] = 0x3,
	[TAG_ABSENT] = 0x4,
	[TAG_ADDED] = 0x5,
	[TAG_DELETED] = 0x6,
	[TAG_SYNCED] = 0x7,
	[TAG_MATCHED_WITH_DATA] = 0xa,
	[TAG_MATCHED_UNFINISHED] = 0xb,
};

const char *completion_status_name(enum ibv_wc_status status)
{
	return status < ARRAY_SIZE(statuses) ? statuses[status].name : NULL;
}

static __cold void encode_error(struct mlx5_cqe64 *entry, const struct completion *completion)
{
	struct mlx5_err_cqe *error = (struct mlx5_err_cqe *)entry;
	bool of_send = completion->kind == COMPLETION_SEND_QUEUE;

	error->syndrome = statuses[completion->status].syndrome;
	error->vendor_err_synd = statuses[completion->status].vendor;
	error->op_own = (of_send ? MLX5_CQE_REQ_ERR : MLX5_CQE_RESP_ERR) << 4;
}

static void encode_sender(struct mlx5_cqe64 *entry, const struct completion *completion)
{
	entry->imm_inval_pkey = completion->immediate;
	entry->slid = cpu_to_be16(completion->slid);
	entry->ml_path = completion->path_bits;
	entry->flags_rqpn = cpu_to_be32((completion->has_grh ? CQE_HAS_GRH : 0) |
					completion->sl << 24 | completion->source_qpn);
	if (completion->solicited)
		entry->op_own |= CQE_SOLICITED;
}

static void encode_tag(struct mlx5_cqe64 *entry, const struct completion *completion)
{
	entry->app = CQE_APP_TAG_MATCHING;
	entry->app_op = tag_operations[completion->tag_event];
	entry->app_info = cpu_to_be16(completion->tag_index);
	if (completion->data)
		return;
	entry->tm_cqe.success = cpu_to_be32(completion->tag_found ? MLX5_TMC_SUCCESS : 0);
	entry->tm_cqe.hw_phase_cnt = cpu_to_be16(completion->tag_phase);
}

static void encode_data(struct cqe *cqe, struct mlx5_cqe64 *entry,
			const struct completion *completion)
{
	bool wide = completion->data_size > sizeof(*entry) / 2;

	if (wide) {
		cqe->size = sizeof(cqe->bytes);
		memset(cqe->bytes, 0, sizeof(*entry));
	}
	memcpy(wide ? cqe->bytes : (u8 *)entry, completion->data, completion->data_size);
	if (completion->data_is_payload)
		entry->op_own |= wide ? MLX5_INLINE_SCATTER_64 : MLX5_INLINE_SCATTER_32;
}

void cqe_encode(struct cqe *cqe, const struct cq *cq, const struct completion *completion)
{
	struct mlx5_cqe64 *entry = (struct mlx5_cqe64 *)(cqe->bytes + sizeof(*entry));

	cqe->size = sizeof(*entry);
	memset(entry, 0, sizeof(*entry));
	entry->srqn_uidx = cpu_to_be32(completion->user_index);
	entry->sop_drop_qpn = cpu_to_be32((u32)completion->device_opcode << 24 | completion->qpn);
	entry->wqe_counter = cpu_to_be16(completion->index);
	if (unlikely(completion->status != IBV_WC_SUCCESS)) {
		encode_error(entry, completion);
		return;
	}

	entry->op_own = opcodes[completion->kind] << 4;
	entry->byte_cnt = cpu_to_be32(completion->length);
	if (unlikely(cq->timestamps))
		entry->timestamp = cpu_to_be64(device_clock_now());
	if (completion->kind != COMPLETION_SEND_QUEUE)
		encode_sender(entry, completion);
	if (unlikely(completion->tag_event))
		encode_tag(entry, completion);
	if (completion->data)
		encode_data(cqe, entry, completion);
}
