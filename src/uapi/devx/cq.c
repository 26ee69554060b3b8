/* Completion queues. */
#include "uapi/devx/devx.h"

#include "mlx5/doorbell.h"

#define CQC_STATUS_OVERFLOW 9

enum cq_field {
	MODIFY_PERIOD = BIT(0),
	MODIFY_COUNT = BIT(1),
	MODIFY_OVERRUN = BIT(2)
};

/* The program's process is about to write there too, and must not fault. */
static void disarm(struct devx_cmd *cmd, struct devx_place doorbell)
{
	struct thread_slot *thread = section_enter();
	u32 word = DOORBELL_NO_ARM_REQUEST;

	if (memory_access(thread, cmd->hca->process, doorbell.address + sizeof(word), &word,
			  sizeof(word), OUTWARD))
		devx_fail(cmd, STATUS_BAD_PARAM, "unmapped",
			  "%s leads to memory that is not writable", cqc_dbr_addr.name);
	section_leave(thread);
}

static int create_cq(struct devx_cmd *cmd)
{
	const u8 *cqc = field_at(cmd->in, body_cqc);
	u32 entries =
		BIT(devx_get_within(cmd, cqc, cqc_log_cq_size, 0, log2_of(hca_caps.max_cqe + 1)));
	/* 2 is for 128 bytes too, of which the adapter always writes all. */
	u32 entry_bytes = CQ_ENTRY_BYTES << !!devx_get_within(cmd, cqc, cqc_cqe_sz, 0, 2);
	bool is_collapsed = field_get(cqc, cqc_cc);
	struct devx_place buffer =
		devx_get_buffer(cmd, cmd->in, create_cq_in_cq_umem_id, create_cq_in_cq_umem_offset,
				(u64)entries * entry_bytes, CQ_ENTRY_BYTES);
	struct devx_place doorbell = devx_get_doorbell(cmd, cqc, cqc_dbr_umem_id, cqc_dbr_addr);
	struct hca_cq_attr attr = {
		.buffer = { buffer.address, entries - 1, entry_bytes },
		.doorbell = doorbell.address,
		.uar = devx_get_uar(cmd, cqc, cqc_uar_page),
		.ignore_overrun = field_get(cqc, cqc_oi),
		.timestamps = true,
		.is_collapsed = is_collapsed,
		.channel = CQ_SUBSCRIBERS,
	};
	struct hca_cq *hcq;
	int err;

	attr.vector = devx_get_within(cmd, cqc, cqc_c_eqn, FIRST_EQN,
				      FIRST_EQN + hca_caps.comp_vectors - 1) -
		      FIRST_EQN;
	devx_expect_clear(cmd, cqc, cqc_cqe_comp_en, "compressed CQEs");
	devx_expect_writable(cmd, buffer, "a CQ");
	if (!cmd->status)
		disarm(cmd, doorbell);
	if (cmd->status)
		return 0;
	err = hca_create_cq(cmd->hca, &attr, &hcq);
	if (err)
		return err;
	devx_lies_in(&hcq->object, buffer.umem, doorbell.umem);
	field_set(cmd->out, out_number, hcq->cq->number);
	if (!field_get(cqc, cqc_cq_period))
		return 0;
	return hca_moderate_cq(cmd->hca, hcq, field_get(cqc, cqc_cq_max_count),
			       field_get(cqc, cqc_cq_period));
}
DEVX_COMMAND(CREATE_CQ, DEVX_CREATE, CLASS_CQ, 0x880, create_cq);

static int modify_cq(struct devx_cmd *cmd)
{
	u32 fields = devx_get_within(cmd, cmd->in, modify_cq_in_modify_field_select, 0,
				     MODIFY_PERIOD | MODIFY_COUNT | MODIFY_OVERRUN);
	const u8 *cqc = field_at(cmd->in, body_cqc);
	struct hca_cq *hcq = (struct hca_cq *)cmd->object;
	struct cq *cq = hcq->cq;

	devx_expect_clear(cmd, cmd->in, in_op_mod, "a resize by DevX");
	if (cmd->status)
		return 0;
	if (fields & MODIFY_OVERRUN)
		cq->ignore_overrun = field_get(cqc, cqc_oi);
	return hca_moderate_cq(
		cmd->hca, hcq,
		fields & MODIFY_COUNT ? field_get(cqc, cqc_cq_max_count) : cq->moderation_count,
		fields & MODIFY_PERIOD ? field_get(cqc, cqc_cq_period) : cq->moderation_us);
}
DEVX_COMMAND(MODIFY_CQ, DEVX_MODIFY, CLASS_CQ, 0x280, modify_cq);

static int query_cq(struct devx_cmd *cmd)
{
	const struct hca_cq *hcq = (struct hca_cq *)cmd->object;
	const struct cq *cq = hcq->cq;
	u8 *cqc = field_at(cmd->out, body_cqc);

	field_set(cqc, cqc_status, load_relaxed(&cq->overrun) ? CQC_STATUS_OVERFLOW : 0);
	field_set(cqc, cqc_cqe_sz, cq_entry_bytes(&cq->ring.buffer) > CQ_ENTRY_BYTES);
	field_set(cqc, cqc_cc, cq->is_collapsed);
	field_set(cqc, cqc_oi, cq->ignore_overrun);
	field_set(cqc, cqc_log_cq_size, log2_of(cq->ring.buffer.nent));
	field_set(cqc, cqc_uar_page, cq->uar);
	field_set(cqc, cqc_c_eqn, FIRST_EQN + hcq->vector);
	field_set(cqc, cqc_cq_period, cq->moderation_us);
	field_set(cqc, cqc_cq_max_count, cq->moderation_count);
	field_set(cqc, cqc_producer_counter, load_relaxed(&cq->ring.pi));
	return 0;
}
DEVX_COMMAND(QUERY_CQ, DEVX_QUERY, CLASS_CQ, 0, query_cq);
