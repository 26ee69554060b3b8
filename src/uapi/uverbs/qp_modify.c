/* A QP's attributes: modifying and querying them. */
#include "hca/qp.h"
#include "uapi/uverbs/uverbs.h"

#include <string.h>

#define KNOWN_ATTRS (2 * IBV_QP_DEST_QPN - 1)

static struct ibv_ah_attr decode_path(const struct ib_uverbs_qp_dest *in)
{
	struct ibv_ah_attr path = {
		.grh.flow_label = in->flow_label,
		.grh.sgid_index = in->sgid_index,
		.grh.hop_limit = in->hop_limit,
		.grh.traffic_class = in->traffic_class,
		.dlid = in->dlid,
		.sl = in->sl,
		.src_path_bits = in->src_path_bits,
		.static_rate = in->static_rate,
		.is_global = in->is_global,
		.port_num = in->port_num,
	};

	memcpy(&path.grh.dgid, in->dgid, sizeof(in->dgid));
	return path;
}

static struct ib_uverbs_qp_dest encode_path(const struct ibv_ah_attr *path)
{
	struct ib_uverbs_qp_dest out = {
		.flow_label = path->grh.flow_label,
		.sgid_index = path->grh.sgid_index,
		.hop_limit = path->grh.hop_limit,
		.traffic_class = path->grh.traffic_class,
		.dlid = path->dlid,
		.sl = path->sl,
		.src_path_bits = path->src_path_bits,
		.static_rate = path->static_rate,
		.is_global = path->is_global,
		.port_num = path->port_num,
	};

	memcpy(out.dgid, &path->grh.dgid, sizeof(out.dgid));
	return out;
}

static struct ibv_qp_attr decode_attr(const struct ib_uverbs_modify_qp *in)
{
	return (struct ibv_qp_attr){
		.ah_attr = decode_path(&in->dest),
		.alt_ah_attr = decode_path(&in->alt_dest),
		.qkey = in->qkey,
		.rq_psn = in->rq_psn,
		.sq_psn = in->sq_psn,
		.dest_qp_num = in->dest_qp_num,
		.qp_access_flags = in->qp_access_flags,
		.pkey_index = in->pkey_index,
		.alt_pkey_index = in->alt_pkey_index,
		.qp_state = in->qp_state,
		.cur_qp_state = in->cur_qp_state,
		.path_mtu = in->path_mtu,
		.path_mig_state = in->path_mig_state,
		.max_rd_atomic = in->max_rd_atomic,
		.max_dest_rd_atomic = in->max_dest_rd_atomic,
		.min_rnr_timer = in->min_rnr_timer,
		.port_num = in->port_num,
		.timeout = in->timeout,
		.retry_cnt = in->retry_cnt,
		.rnr_retry = in->rnr_retry,
		.alt_port_num = in->alt_port_num,
		.alt_timeout = in->alt_timeout,
	};
}

static struct ib_uverbs_query_qp_resp encode_attr(const struct ibv_qp_attr *attr)
{
	return (struct ib_uverbs_query_qp_resp){
		.dest = encode_path(&attr->ah_attr),
		.alt_dest = encode_path(&attr->alt_ah_attr),
		.max_send_wr = attr->cap.max_send_wr,
		.max_recv_wr = attr->cap.max_recv_wr,
		.max_send_sge = attr->cap.max_send_sge,
		.max_recv_sge = attr->cap.max_recv_sge,
		.max_inline_data = attr->cap.max_inline_data,
		.qkey = attr->qkey,
		.rq_psn = attr->rq_psn,
		.sq_psn = attr->sq_psn,
		.dest_qp_num = attr->dest_qp_num,
		.qp_access_flags = attr->qp_access_flags,
		.pkey_index = attr->pkey_index,
		.alt_pkey_index = attr->alt_pkey_index,
		.qp_state = attr->qp_state,
		.cur_qp_state = attr->cur_qp_state,
		.path_mtu = attr->path_mtu,
		.path_mig_state = attr->path_mig_state,
		.max_rd_atomic = attr->max_rd_atomic,
		.max_dest_rd_atomic = attr->max_dest_rd_atomic,
		.min_rnr_timer = attr->min_rnr_timer,
		.port_num = attr->port_num,
		.timeout = attr->timeout,
		.retry_cnt = attr->retry_cnt,
		.rnr_retry = attr->rnr_retry,
		.alt_port_num = attr->alt_port_num,
		.alt_timeout = attr->alt_timeout,
	};
}

static int modify(struct uverbs_call *cmd, const struct ib_uverbs_modify_qp *in, u32 known)
{
	const struct mlx5_ib_modify_qp *driver = cmd->driver_in;
	struct hca_qp *hqp = uobject_get(cmd, HCA_QP, in->qp_handle);
	struct mlx5_ib_modify_qp_resp *response = cmd->driver_out;
	struct ibv_qp_attr attr = decode_attr(in);
	int err;

	if (in->attr_mask & ~known || driver->comp_mask)
		return -EOPNOTSUPP;
	if (!hqp)
		return cmd->fault;
	err = hca_modify_qp(&cmd->hca, hqp, &attr, in->attr_mask);
	if (err)
		return err;
	response->response_length = min(sizeof(*response), cmd->driver_out_size);
	response->dctn = hqp->qp->type == QP_DCT ? hqp->qp->number : 0;
	return 0;
}

static int modify_qp(struct uverbs_call *cmd)
{
	return modify(cmd, cmd->in, KNOWN_ATTRS);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_MODIFY_QP, "ibv_modify_qp", modify_qp,
	      sizeof(struct ib_uverbs_modify_qp), 0);

static int modify_qp_ex(struct uverbs_call *cmd)
{
	struct ib_uverbs_ex_modify_qp_resp *response = cmd->out;

	response->response_length = sizeof(*response);
	return modify(cmd, cmd->in, KNOWN_ATTRS | IBV_QP_RATE_LIMIT);
}
WRITE_COMMAND(EXTENDED(IB_USER_VERBS_EX_CMD_MODIFY_QP), "ibv_modify_qp", modify_qp_ex,
	      sizeof(struct ib_uverbs_modify_qp), 0);

static int query_qp(struct uverbs_call *cmd)
{
	const struct ib_uverbs_query_qp *request = cmd->in;
	struct hca_qp *hqp = uobject_get(cmd, HCA_QP, request->qp_handle);
	struct ib_uverbs_query_qp_resp *response = cmd->out;
	struct ibv_qp_attr attr;
	int err;

	if (!hqp)
		return cmd->fault;
	err = hca_query_qp(&cmd->hca, hqp, &attr, request->attr_mask);
	if (err)
		return err;
	*response = encode_attr(&attr);
	response->sq_sig_all = hqp->signal_all;
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_QUERY_QP, "ibv_query_qp", query_qp,
	      sizeof(struct ib_uverbs_query_qp), sizeof(struct ib_uverbs_query_qp_resp));
