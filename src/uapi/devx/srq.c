/* Shared receive queues: RMPs, and XRQs, which may match tags. */
#include "uapi/devx/devx.h"

enum wq_type {
	WQ_LINKED_LIST,
	WQ_CYCLIC
};

#define XRQC_TAG_MATCHING 1
#define SEGMENT_BYTES 16

static int set_limit(struct devx_cmd *cmd, struct hca_srq *hsrq, const void *layout,
		     struct field lwm)
{
	struct ibv_srq_attr attr = { .srq_limit = devx_get_within(cmd, layout, lwm, 0,
								  hsrq->srq->rq.entries - 1) };

	return cmd->status ? 0 : hca_modify_srq(cmd->hca, hsrq, &attr, IBV_SRQ_LIMIT);
}

/* Adds the queue to @attr. Its entries start with a link, even if they are taken in order. */
static int create(struct devx_cmd *cmd, const u8 *wq, struct hca_srq_attr *attr)
{
	u32 entries = BIT(devx_get_within(cmd, wq, wq_log_wq_sz, 0, log2_of(hca_caps.max_wqes)));
	u32 stride = BIT(devx_get_within(cmd, wq, wq_log_wq_stride, log2_of(2 * SEGMENT_BYTES),
					 log2_of(hca_caps.max_rq_desc_sz)));
	struct devx_place buffer = devx_get_buffer(cmd, wq, wq_wq_umem_id, wq_wq_umem_offset,
						   (u64)entries * stride, CACHE_LINE_BYTES);
	struct devx_place doorbell = devx_get_doorbell(cmd, wq, wq_dbr_umem_id, wq_dbr_addr);
	struct hca_srq *hsrq;
	int err;

	attr->pd = devx_get_pd(cmd, wq, wq_pd);
	attr->is_cyclic = devx_get_within(cmd, wq, wq_wq_type, WQ_LINKED_LIST, WQ_CYCLIC);
	attr->address = buffer.address;
	attr->doorbell = doorbell.address;
	attr->max_wr = entries - 1;
	attr->max_sge = stride / SEGMENT_BYTES - 1;
	if (cmd->status)
		return 0;
	err = hca_create_srq(cmd->hca, attr, &hsrq);
	if (err)
		return err;
	devx_lies_in(&hsrq->object, buffer.umem, doorbell.umem);
	field_set(cmd->out, out_number, hsrq->srq->number);
	return 0;
}

static void describe(u8 *wq, const struct srq *srq)
{
	field_set(wq, wq_wq_type, srq->rq.linked ? WQ_LINKED_LIST : WQ_CYCLIC);
	field_set(wq, wq_lwm, load_relaxed(&srq->limit));
	field_set(wq, wq_pd, srq->pd);
	field_set(wq, wq_hw_counter, load_relaxed(&srq->rq.taken));
	field_set(wq, wq_log_wq_stride, srq->rq.stride_shift);
	field_set(wq, wq_log_wq_sz, log2_of(srq->rq.entries));
}

static int create_rmp(struct devx_cmd *cmd)
{
	const u8 *rmpc = field_at(cmd->in, body_rmpc);

	devx_get_within(cmd, rmpc, rmpc_state, RMPC_STATE_READY, RMPC_STATE_READY);
	devx_expect_clear(cmd, rmpc, rmpc_basic_cyclic_rcv_wqe, "entries without a link");
	return create(cmd, field_at(rmpc, rmpc_wq),
		      &(struct hca_srq_attr){ .type = IBV_SRQT_BASIC });
}
DEVX_COMMAND(CREATE_RMP, DEVX_CREATE, CLASS_RMP, 0x880, create_rmp);

static int modify_rmp(struct devx_cmd *cmd)
{
	const u8 *rmpc = field_at(cmd->in, body_rmpc);

	devx_get_within(cmd, cmd->in, modify_rmp_in_rmp_state, RMPC_STATE_READY, RMPC_STATE_READY);
	devx_get_within(cmd, rmpc, rmpc_state, RMPC_STATE_READY, RMPC_STATE_READY);
	if (!field_get(cmd->in, modify_rmp_in_bitmask_lwm))
		return 0;
	return set_limit(cmd, (struct hca_srq *)cmd->object, field_at(rmpc, rmpc_wq), wq_lwm);
}
DEVX_COMMAND(MODIFY_RMP, DEVX_MODIFY, CLASS_RMP, 0x880, modify_rmp);

static int query_rmp(struct devx_cmd *cmd)
{
	u8 *rmpc = field_at(cmd->out, body_rmpc);

	field_set(rmpc, rmpc_state, RMPC_STATE_READY);
	describe(field_at(rmpc, rmpc_wq), ((struct hca_srq *)cmd->object)->srq);
	return 0;
}
DEVX_COMMAND(QUERY_RMP, DEVX_QUERY, CLASS_RMP, 0, query_rmp);

static int create_xrq(struct devx_cmd *cmd)
{
	const u8 *xrqc = field_at(cmd->in, body_xrqc);
	struct hca_srq_attr attr = { .type = IBV_SRQT_BASIC,
				     .user_index = field_get(xrqc, xrqc_user_index),
				     .is_xrq = true };

	devx_expect_clear(cmd, xrqc, xrqc_dc, "rendezvous over DC");
	if (devx_get_within(cmd, xrqc, xrqc_topology, 0, XRQC_TAG_MATCHING)) {
		attr.type = IBV_SRQT_TM;
		attr.cq = devx_get_cq(cmd, xrqc, xrqc_cqn);
		attr.max_tags = BIT(devx_get_within(cmd, xrqc, xrqc_log_matching_list_sz, 1,
						    log2_of(hca_caps.max_tags + 1))) -
				1;
	}
	return create(cmd, field_at(xrqc, xrqc_wq), &attr);
}
DEVX_COMMAND(CREATE_XRQ, DEVX_CREATE, CLASS_XRQ, 0xa80, create_xrq);

static int arm_xrq(struct devx_cmd *cmd)
{
	return set_limit(cmd, (struct hca_srq *)cmd->object, cmd->in, arm_xrq_in_lwm);
}
DEVX_COMMAND(ARM_XRQ, DEVX_MODIFY, CLASS_XRQ, 0, arm_xrq);

static int query_xrq(struct devx_cmd *cmd)
{
	const struct srq *srq = ((struct hca_srq *)cmd->object)->srq;
	u8 *xrqc = field_at(cmd->out, body_xrqc);

	field_set(xrqc, xrqc_topology, srq->tags ? XRQC_TAG_MATCHING : 0);
	field_set(xrqc, xrqc_user_index, srq->user_index);
	field_set(xrqc, xrqc_cqn, srq->cq);
	field_set(xrqc, xrqc_log_matching_list_sz, log2_of(round_up_power_of_2(srq->num_tags)));
	field_set(xrqc, xrqc_append_next_index, srq->next_tag);
	field_set(xrqc, xrqc_sw_phase_cnt, srq->unexpected_handled);
	field_set(xrqc, xrqc_hw_phase_cnt, srq->unexpected);
	describe(field_at(xrqc, xrqc_wq), srq);
	return 0;
}
DEVX_COMMAND(QUERY_XRQ, DEVX_QUERY, CLASS_XRQ, 0, query_xrq);
