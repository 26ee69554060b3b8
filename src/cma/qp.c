/* The attributes with which librdmacm takes an id's QP to INIT, RTR and RTS. */
#include "cma/private.h"

#include <infiniband/umad_sa.h>
#include <string.h>

#define RDMA_UDP_QKEY 0x01234567

int cma_pkey_index(const struct port *port, u16 pkey, struct cause *why)
{
	int index = port_match_pkey(port, pkey | IB_PKEY_FULL_MEMBER);

	if (index < 0)
		cause_set(why, "unknown-pkey", "%s does not have P_Key %#06x", port_name(port).text,
			  pkey);
	return index;
}

int cma_settle_qkey(struct cma_id *id, u32 qkey)
{
	if (!id->qkey)
		id->qkey = qkey ?: id->port_space == RDMA_PS_IPOIB ? IPOIB_QKEY : RDMA_UDP_QKEY;
	return qkey && qkey != id->qkey ? -EINVAL : 0;
}

struct ib_uverbs_ah_attr cma_path_to_ah(const struct cma_id *id, const struct ibv_path_record *path)
{
	const struct port *port = id->port;
	u32 flow_hop = be32_to_cpu(path->flowlabel_hoplimit);
	struct ib_uverbs_ah_attr ah = {
		.dlid = be16_to_cpu(path->dlid),
		.sl = be16_to_cpu(path->qosclass_sl) & 0xf,
		.src_path_bits = be16_to_cpu(path->slid) & (BIT(port->lmc) - 1),
		.static_rate = umad_sa_get_rate_mtu_or_life(path->rate),
		.is_global = (u8)flow_hop > 0,
		.port_num = port->num,
	};

	if (port_is_ethernet(port)) {
		ah.dlid = 0;
		ah.is_global = true;
	}
	if (ah.is_global) {
		int index = id->source.port ?
				    id->source.index :
				    port_find_gid(port, (const struct ib_gid *)&path->sgid);

		memcpy(ah.grh.dgid, &path->dgid, sizeof(ah.grh.dgid));
		ah.grh.flow_label = flow_hop >> 8 & 0xfffff;
		ah.grh.hop_limit = flow_hop;
		ah.grh.traffic_class = path->tclass;
		ah.grh.sgid_index = max(index, 0);
	}
	return ah;
}

static int init_attributes(struct cma_id *id, struct ib_uverbs_qp_attr *attr, struct cause *why)
{
	const struct cm_conn *conn = id->conn;
	int index = cma_pkey_index(id->port, conn ? be16_to_cpu(conn->path.pkey) : id->pkey, why);

	if (index < 0)
		return index;
	if (id->port_space == RDMA_PS_IPOIB && cma_check_broadcast(id, why))
		return -EADDRNOTAVAIL;
	attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	attr->pkey_index = index;
	attr->port_num = id->port->num;
	if (id->qp_type == IBV_QPT_UD) {
		/* Linux goes back to the default here, whatever the id had. */
		id->qkey = 0;
		cma_settle_qkey(id, 0);
		attr->qp_attr_mask |= IBV_QP_QKEY;
		attr->qkey = id->qkey;
		return 0;
	}
	attr->qp_attr_mask |= IBV_QP_ACCESS_FLAGS;
	if (conn)
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (conn && conn->responder_resources)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
	return 0;
}

static void rtr_attributes(const struct cma_id *id, struct ib_uverbs_qp_attr *attr)
{
	const struct cm_conn *conn = id->conn;

	attr->qp_attr_mask =
		IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	attr->ah_attr = cma_path_to_ah(id, &conn->path);
	attr->path_mtu = umad_sa_get_rate_mtu_or_life(conn->path.mtu);
	attr->dest_qp_num = conn->remote_qpn;
	attr->rq_psn = conn->rq_psn;
	if (conn->qp_type == IBV_QPT_RC || conn->qp_type == IBV_QPT_XRC_RECV) {
		/* The RNR timer stays at 0, which is its longest: 655 ms. */
		attr->qp_attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		attr->max_dest_rd_atomic = conn->responder_resources;
	}
}

static void rts_attributes(const struct cma_id *id, struct ib_uverbs_qp_attr *attr)
{
	const struct cm_conn *conn = id->conn;

	attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
	attr->sq_psn = conn->sq_psn;
	if (conn->qp_type == IBV_QPT_UC)
		return;
	attr->qp_attr_mask |= IBV_QP_TIMEOUT;
	attr->timeout = id->ack_timeout_set ? id->ack_timeout : conn->ack_timeout;
	if (conn->qp_type == IBV_QPT_XRC_RECV)
		return;
	attr->qp_attr_mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	attr->retry_cnt = conn->retry_count;
	attr->rnr_retry = conn->rnr_retry_count;
	attr->max_rd_atomic = conn->initiator_depth;
}

static bool knows_peer_qp(const struct cm_conn *conn)
{
	return conn->state == CM_REQ_RCVD || conn->state == CM_REP_SENT ||
	       conn->state == CM_REP_RCVD || conn->state == CM_ESTABLISHED;
}

int cma_qp_attributes(struct cma_id *id, struct ib_uverbs_qp_attr *attr, struct cause *why)
{
	if (!id->port)
		return cma_wrong_state(id, "have an adapter", why);
	/* Linux answers so whichever state is asked for. */
	if (!id->conn || id->qp_type == IBV_QPT_UD)
		return init_attributes(id, attr, why);
	if (attr->qp_state == IBV_QPS_INIT && id->conn->state == CM_REQ_SENT)
		return init_attributes(id, attr, why);
	if (!knows_peer_qp(id->conn)) {
		*why = id->cause;
		return -EINVAL;
	}
	switch (attr->qp_state) {
	case IBV_QPS_INIT:
		return init_attributes(id, attr, why);
	case IBV_QPS_RTR:
		rtr_attributes(id, attr);
		return 0;
	case IBV_QPS_RTS:
		rts_attributes(id, attr);
		return 0;
	default:
		return -EINVAL;
	}
}
