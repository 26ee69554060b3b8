/* DC targets. To hca/ one is a QP, which this takes to RTR at once. */
#include "uapi/devx/qp.h"

#include "mlx5/wqe.h"

#define DCT_ATTRS                                                                              \
	(IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS | IBV_QP_AV | IBV_QP_PATH_MTU | \
	 IBV_QP_MIN_RNR_TIMER)

static struct path decode_replies(struct devx_cmd *cmd, const struct port *port, const u8 *dctc)
{
	return (struct path){
		.flow_label = field_get(dctc, dctc_flow_label),
		.sgid_index = devx_get_gid_index(cmd, port, dctc, dctc_my_addr_index),
		.hop_limit = field_get(dctc, dctc_hop_limit),
		.traffic_class = field_get(dctc, dctc_tclass),
		.is_global = port_is_ethernet(port),
	};
}

/* A DCT scatters only to completions of 128 bytes. */
static int create_dct(struct devx_cmd *cmd)
{
	const u8 *dctc = field_at(cmd->in, body_dctc);
	const struct port *port = devx_get_port(cmd, dctc, dctc_port);
	struct rights rights = rights_decode(cmd, dctc, &dctc_rights);
	struct hca_qp_attr init = {
		.type = QP_DCT,
		.user_index = field_get(dctc, dctc_user_index),
		.dc_key = field_get(dctc, dctc_dc_access_key),
		.scatter_to_cqe = field_get(dctc, dctc_cs_res) == scatter_code(CQE_MAX_PAYLOAD) ?
					  CQE_MAX_PAYLOAD :
					  0,
	};
	struct ibv_qp_attr attr = { .qp_access_flags = rights.access,
				    .min_rnr_timer = field_get(dctc, dctc_min_rnr_nak) };
	struct hca_qp_paths paths = {};
	struct hca_qp *hqp;
	int err;

	if (!port)
		return 0;
	init.pd = devx_get_pd(cmd, dctc, dctc_pd);
	init.srq = devx_get_srq(cmd, dctc, dctc_srqn_xrqn);
	init.send_cq = init.recv_cq = devx_get_cq(cmd, dctc, dctc_cqn);
	attr.port_num = port->num;
	attr.pkey_index =
		devx_get_within(cmd, dctc, dctc_pkey_index, 0, port_pkey_table_len(port) - 1);
	attr.path_mtu = devx_get_within(cmd, dctc, dctc_mtu, IBV_MTU_256, IBV_MTU_4096);
	paths.av = decode_replies(cmd, port, dctc);
	if (cmd->status)
		return 0;

	err = hca_create_qp(cmd->hca, &init, &hqp);
	if (err)
		return err;
	hqp->qp->masked_atomic_sizes = rights.masked_atomic_sizes;
	field_set(cmd->out, out_number, hqp->qp->number);
	return hca_transition_qp(cmd->hca, hqp, &attr, DCT_ATTRS, &paths, IBV_QPS_RESET,
				 IBV_QPS_RTR);
}
DEVX_COMMAND(CREATE_DCT, DEVX_CREATE, CLASS_DCT, 0x280, create_dct);

static int arm_dct(struct devx_cmd *cmd)
{
	((struct hca_qp *)cmd->object)->is_armed_for_dc_key = true;
	return 0;
}
DEVX_COMMAND(ARM_DCT_FOR_KEY_VIOLATION, DEVX_MODIFY, CLASS_DCT, 0, arm_dct);

static int query_dct(struct devx_cmd *cmd)
{
	const struct hca_qp *hqp = (struct hca_qp *)cmd->object;
	const struct qp *qp = hqp->qp;
	u8 *dctc = field_at(cmd->out, body_dctc);

	if (qp_state(qp) < IBV_QPS_RTR)
		return devx_fail(cmd, STATUS_BAD_RES_STATE, "bad-transition",
				 "the adapter has a DCT only from RTR on");
	rights_encode(dctc, &dctc_rights, qp);
	field_set(dctc, dctc_user_index, qp->user_index);
	field_set(dctc, dctc_cqn, qp->recv_cq);
	field_set(dctc, dctc_cs_res, scatter_code(qp->scatter_to_cqe));
	field_set(dctc, dctc_min_rnr_nak, qp->min_rnr_timer);
	field_set(dctc, dctc_srqn_xrqn, qp->srq);
	field_set(dctc, dctc_pd, qp->pd);
	field_set(dctc, dctc_tclass, qp->path.av.traffic_class);
	field_set(dctc, dctc_flow_label, qp->path.av.flow_label);
	field_set(dctc, dctc_dc_access_key, qp->dc_key);
	field_set(dctc, dctc_mtu, qp->mtu);
	field_set(dctc, dctc_port, port_at(qp->path.port)->num);
	field_set(dctc, dctc_pkey_index, qp->path.pkey_index);
	field_set(dctc, dctc_my_addr_index, qp->path.av.sgid_index);
	field_set(dctc, dctc_hop_limit, qp->path.av.hop_limit);
	field_set(dctc, dctc_dc_access_key_violation_count, hqp->dc_key_violations);
	return 0;
}
DEVX_COMMAND(QUERY_DCT, DEVX_QUERY, CLASS_DCT, 0, query_dct);
