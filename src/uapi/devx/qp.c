/* Creating and querying QPs. */
#include "uapi/devx/qp.h"

#include "mlx5/send_queue.h"

#define LOG_SEGMENT_BYTES 4

static const u8 service_types[QP_TYPES] = {
	[QP_RC] = QPC_ST_RC,	   [QP_UC] = QPC_ST_UC,	      [QP_UD] = QPC_ST_UD,
	[QP_XRC_INI] = QPC_ST_XRC, [QP_XRC_TGT] = QPC_ST_XRC, [QP_DCI] = QPC_ST_DCI,
};

static enum qp_type type_of(struct devx_cmd *cmd, const u8 *qpc)
{
	u32 st = field_get(qpc, qpc_st);

	for (enum qp_type type = 0; type < QP_DCT; type++)
		if (service_types[type] == st && st != QPC_ST_XRC)
			return type;
	return devx_fail(cmd, STATUS_BAD_PARAM, "unsupported",
			 "%s is %u, but must be RC (0), UC (1), UD (2) or DCI (5)", qpc_st.name,
			 st);
}

static void decode_receives(struct devx_cmd *cmd, const u8 *qpc, struct hca_qp_attr *attr)
{
	u32 type = field_get(qpc, qpc_rq_type);

	if (type == QPC_RQ_NONE)
		return;
	if (type == QPC_RQ_SRQ) {
		attr->srq = devx_get_srq(cmd, qpc, qpc_srqn_rmpn_xrqn);
	} else if (type == QPC_RQ_REGULAR) {
		attr->rq_entries = BIT(field_get(qpc, qpc_log_rq_size));
		attr->rq_stride_shift =
			LOG_SEGMENT_BYTES +
			devx_get_within(cmd, qpc, qpc_log_rq_stride, 0,
					log2_of(hca_caps.max_rq_desc_sz) - LOG_SEGMENT_BYTES);
	} else {
		devx_fail(cmd, STATUS_BAD_PARAM, "bad-field",
			  "%s is %u, but must be a queue (0), an SRQ (1) or none (3)",
			  qpc_rq_type.name, type);
	}
	attr->recv_cq = devx_get_cq(cmd, qpc, qpc_cqn_rcv);
}

static void decode_sends(struct devx_cmd *cmd, const u8 *qpc, struct hca_qp_attr *attr)
{
	if (field_get(qpc, qpc_no_sq) && attr->recv_cq) {
		attr->send_cq = attr->recv_cq;
		return;
	}
	attr->send_cq = devx_get_cq(cmd, qpc, qpc_cqn_snd);
	attr->recv_cq = attr->recv_cq ?: attr->send_cq;
	if (field_get(qpc, qpc_no_sq))
		return;
	attr->sq_wqebbs = attr->cap.max_send_wr = BIT(field_get(qpc, qpc_log_sq_size));
	attr->uar = devx_get_uar(cmd, qpc, qpc_uar_page);
}

static u8 scatter_bytes(u8 code)
{
	return min(code & 0xf, scatter_code(CQE_MAX_PAYLOAD)) * 32;
}

static int create_qp(struct devx_cmd *cmd)
{
	const u8 *qpc = field_at(cmd->in, body_qpc);
	struct hca_qp_attr attr = {
		.type = type_of(cmd, qpc),
		.user_index = field_get(qpc, qpc_user_index),
		.block_loopback = field_get(qpc, qpc_block_lb_mc),
		.has_signature = field_get(qpc, qpc_wq_signature),
		.scatter_to_send_cqe = scatter_bytes(field_get(qpc, qpc_cs_req)),
	};
	struct devx_place buffer = {}, doorbell;
	struct hca_qp *hqp;
	u64 size;
	int err;

	attr.pd = devx_get_pd(cmd, qpc, qpc_pd);
	if (attr.type != QP_UD)
		attr.scatter_to_cqe = scatter_bytes(field_get(qpc, qpc_cs_res));
	decode_receives(cmd, qpc, &attr);
	decode_sends(cmd, qpc, &attr);
	devx_get_within(cmd, qpc, qpc_log_num_dci_stream_channels, 0, hca_caps.log_dci_streams);
	devx_expect_clear(cmd, qpc, qpc_send_dbr_mode, "a send queue without a doorbell record");

	size = ((u64)attr.rq_entries << attr.rq_stride_shift) + (u64)attr.sq_wqebbs * WQEBB_BYTES;
	if (size)
		buffer = devx_get_buffer(cmd, cmd->in, create_qp_in_wq_umem_id,
					 create_qp_in_wq_umem_offset, size, WQEBB_BYTES);
	doorbell = devx_get_doorbell(cmd, qpc, qpc_dbr_umem_id, qpc_dbr_addr);
	if (cmd->status)
		return 0;

	attr.address = buffer.address;
	attr.doorbell = doorbell.address;
	err = hca_create_qp(cmd->hca, &attr, &hqp);
	if (err)
		return err;
	devx_lies_in(&hqp->object, buffer.umem, doorbell.umem);
	field_set(cmd->out, out_number, hqp->qp->number);
	return 0;
}
DEVX_COMMAND(CREATE_QP, DEVX_CREATE, CLASS_QP, 0x880, create_qp);

static void describe_queues(u8 *qpc, const struct qp *qp)
{
	const struct rq *rq = &qp->rq;

	field_set(qpc, qpc_wq_signature, rq->has_signature);
	field_set(qpc, qpc_rq_type,
		  qp->srq     ? QPC_RQ_SRQ :
		  rq->entries ? QPC_RQ_REGULAR :
				QPC_RQ_NONE);
	field_set(qpc, qpc_srqn_rmpn_xrqn, qp->srq);
	field_set(qpc, qpc_log_rq_size, log2_of(rq->entries));
	field_set(qpc, qpc_log_rq_stride, rq->entries ? rq->stride_shift - LOG_SEGMENT_BYTES : 0);
	field_set(qpc, qpc_hw_rq_counter, load_relaxed(&rq->taken));
	field_set(qpc, qpc_no_sq, !qp->sq_wqebbs);
	field_set(qpc, qpc_log_sq_size, log2_of(qp->sq_wqebbs));
	field_set(qpc, qpc_uar_page, qp->uar);
	field_set(qpc, qpc_user_index, qp->user_index);
	field_set(qpc, qpc_cqn_snd, qp->send_cq);
	field_set(qpc, qpc_cqn_rcv, qp->recv_cq);
	field_set(qpc, qpc_cs_req, scatter_code(qp->scatter_to_send_cqe) * 0x11);
	field_set(qpc, qpc_cs_res, scatter_code(qp->scatter_to_cqe));
}

static int query_qp(struct devx_cmd *cmd)
{
	static const u8 states[] = {
		[IBV_QPS_RESET] = 0, [IBV_QPS_INIT] = 1, [IBV_QPS_RTR] = 2, [IBV_QPS_RTS] = 3,
		[IBV_QPS_SQE] = 4,   [IBV_QPS_SQD] = 5,	 [IBV_QPS_ERR] = 6, [7] = 6
	};
	const struct qp *qp = ((struct hca_qp *)cmd->object)->qp;
	u8 *qpc = field_at(cmd->out, body_qpc);

	describe_queues(qpc, qp);
	rights_encode(qpc, &qpc_rights, qp);
	ads_encode(field_at(qpc, qpc_primary_address_path), &qp->path);
	if (qp->alt_path.port)
		ads_encode(field_at(qpc, qpc_secondary_address_path), &qp->alt_path);
	field_set(qpc, qpc_state, states[qp_state(qp) % ARRAY_SIZE(states)]);
	field_set(qpc, qpc_st, service_types[qp->type]);
	field_set(qpc, qpc_pm_state,
		  qp->migration == IBV_MIG_MIGRATED ? PM_MIGRATED :
		  qp->migration == IBV_MIG_REARM    ? PM_REARM :
						      PM_ARMED);
	field_set(qpc, qpc_block_lb_mc, qp->block_loopback);
	field_set(qpc, qpc_pd, qp->pd);
	field_set(qpc, qpc_mtu, qp->type == QP_UD ? IBV_MTU_4096 : qp->mtu);
	field_set(qpc, qpc_log_msg_max, log2_of(qp->max_message));
	field_set(qpc, qpc_remote_qpn, qp->dest_qpn);
	field_set(qpc, qpc_log_sra_max, log2_of(qp->max_rd_atomic));
	field_set(qpc, qpc_log_rra_max, log2_of(qp->max_dest_rd_atomic));
	field_set(qpc, qpc_retry_count, qp->retry_count);
	field_set(qpc, qpc_rnr_retry, qp->rnr_retry);
	field_set(qpc, qpc_min_rnr_nak, qp->min_rnr_timer);
	field_set(qpc, qpc_next_send_psn, load_relaxed(&qp->sq_psn));
	field_set(qpc, qpc_next_rcv_psn, responder_expected_psn(&qp->responder));
	field_set(qpc, qpc_rmsn, qp->responder.msn);
	field_set(qpc, qpc_q_key, qp->qkey);
	return 0;
}
DEVX_COMMAND(QUERY_QP, DEVX_QUERY, CLASS_QP, 0, query_qp);
