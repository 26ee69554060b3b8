/* A QP's attributes, as the adapter holds them: not always as they were given. */
#include "hca/qp_transitions.h"
#include "hca/queue.h"

#include <string.h>

#define DCT_ATTRS                                                                              \
	(IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT | IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | \
	 IBV_QP_PATH_MTU | IBV_QP_PKEY_INDEX)

static struct ibv_ah_attr encode_path(const struct qp_path *path)
{
	const struct path *av = &path->av;
	struct ibv_ah_attr out = {
		.dlid = av->dlid,
		/* An Ethernet priority is kept in a field that Linux does not read back. */
		.sl = port_is_ethernet(port_at(path->port)) ? 0 : av->sl,
		.src_path_bits = av->path_bits,
		.static_rate = av->static_rate,
		.is_global = av->is_global,
		.port_num = port_at(path->port)->num,
	};

	if (!av->is_global)
		return out;
	out.grh.flow_label = av->flow_label;
	out.grh.sgid_index = av->sgid_index;
	out.grh.hop_limit = av->hop_limit;
	out.grh.traffic_class = av->traffic_class;
	memcpy(&out.grh.dgid, &av->dgid, sizeof(out.grh.dgid));
	return out;
}

/* A DCT exists in the adapter only from RTR on, and has few attributes. */
static int check_dct(struct hca_cmd *cmd, const struct hca_qp *hqp, u32 mask)
{
	char names[192];

	if (mask & ~DCT_ATTRS)
		return hca_refuse(cmd, -EINVAL, "surplus-attribute",
				  "the mask has %s, which a DCT does not have",
				  qp_attr_names(mask & ~DCT_ATTRS, names, sizeof(names)));
	if (hqp->cached_state != IBV_QPS_RTR)
		return hca_refuse(cmd, -EINVAL, "unsupported",
				  "a DCT cannot be queried in %s, but only in RTR",
				  qp_state_name(hqp->cached_state));
	return 0;
}

static struct ibv_qp_cap cap_of(const struct hca_qp *hqp)
{
	const struct rq *rq = &hqp->qp->rq;
	struct ibv_qp_cap cap = hqp->cap;

	cap.max_recv_wr = rq->entries;
	cap.max_recv_sge =
		rq->entries ? BIT(rq->stride_shift - SEGMENT_SHIFT) - rq->has_signature : 0;
	return cap;
}

int hca_query_qp(struct hca_cmd *cmd, struct hca_qp *hqp, struct ibv_qp_attr *attr, u32 mask)
{
	const struct qp *qp = hqp->qp;
	int err = qp->type == QP_DCT ? check_dct(cmd, hqp, mask) : 0;

	cmd->qpn = qp->number;
	if (err)
		return err;
	if (qp->type != QP_DCT)
		hca_qp_cache_state(hqp, qp_state(qp));
	*attr = (struct ibv_qp_attr){
		.qp_state = hqp->cached_state,
		.cur_qp_state = hqp->cached_state,
		.cap = cap_of(hqp),
		.qkey = qp->qkey,
		.rq_psn = responder_expected_psn(&qp->responder),
		.sq_psn = qp->sq_psn,
		.dest_qp_num = qp->dest_qpn,
		.pkey_index = qp->path.pkey_index,
		.alt_pkey_index = qp->alt_path.pkey_index,
		.path_mtu = qp->type == QP_UD ? IBV_MTU_4096 : qp->mtu,
		.path_mig_state = qp->migration,
		/* The depths are logarithms, so a responder's 0 is kept as no right to read. */
		.max_rd_atomic = max(qp->max_rd_atomic, 1),
		.max_dest_rd_atomic = max(qp->max_dest_rd_atomic, 1),
		.qp_access_flags =
			qp->max_dest_rd_atomic ? qp->access : qp->access & IBV_ACCESS_REMOTE_WRITE,
		.min_rnr_timer = qp->min_rnr_timer,
		.port_num = port_at(qp->path.port)->num,
		.timeout = qp->path.timeout,
		.retry_cnt = qp->retry_count,
		.rnr_retry = qp->rnr_retry,
		.alt_port_num = port_at(qp->alt_path.port)->num,
		.alt_timeout = qp->alt_path.timeout,
	};
	if (qp->type != QP_UD && qp->type != QP_DCI) {
		attr->ah_attr = encode_path(&qp->path);
		attr->alt_ah_attr = encode_path(&qp->alt_path);
	}
	return 0;
}
