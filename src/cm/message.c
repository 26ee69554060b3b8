#include "cm/message.h"

#include "wire/sa.h"

#include <string.h>

static void put_private(struct umad_packet *mad, size_t room, const void *data, size_t size)
{
	if (size)
		memcpy(mad->data + sizeof(mad->data) - room, data, size);
}

static void put_offer(struct umad_packet *mad, size_t room, const struct cm_offer *offer)
{
	put_private(mad, room, offer->param.private_data, offer->param.private_data_len);
	mad->mad_hdr.attr_mod = cpu_to_be32(offer->ece.attr_mod);
}

/* No length travels with private data, so the reader gets the whole field. */
static void get_private(const struct umad_packet *mad, size_t room, struct cm_offer *offer)
{
	memcpy(offer->param.private_data, mad->data + sizeof(mad->data) - room, room);
	offer->param.private_data_len = room;
	offer->ece.attr_mod = be32_to_cpu(mad->mad_hdr.attr_mod);
}

/* Two packet lifetimes and the adapter's delay, as one exponent: up if the lesser is half. */
static u8 ack_timeout(const struct cm_conn *conn, int ack_delay)
{
	int round_trip = umad_sa_get_rate_mtu_or_life(conn->path.packetlifetime) + 1;
	int longer = max(round_trip, ack_delay), shorter = min(round_trip, ack_delay);

	return min(longer + (longer - shorter <= 1), 31);
}

void cm_format(struct umad_packet *mad, u16 attribute, u64 tid, u32 local_id, u32 remote_id)
{
	*mad = (struct umad_packet){ .mad_hdr = {
					     .base_version = UMAD_BASE_VERSION,
					     .mgmt_class = UMAD_CLASS_CM,
					     .class_version = CM_CLASS_VERSION,
					     .method = UMAD_METHOD_SEND,
					     .tid = cpu_to_be64(tid),
					     .attr_id = cpu_to_be16(attribute),
				     } };
	cm_set(mad, CM_LOCAL_ID, local_id);
	cm_set(mad, CM_REMOTE_ID, remote_id);
}

static void format_path(struct umad_packet *mad, const struct ibv_path_record *path)
{
	u32 flow_hop = be32_to_cpu(path->flowlabel_hoplimit);

	cm_set(mad, CM_REQ_SERVICE_ID, be64_to_cpu(path->service_id));
	cm_set(mad, CM_REQ_PKEY, be16_to_cpu(path->pkey));
	cm_set(mad, CM_REQ_MTU, path->mtu);
	/* A path on Ethernet has no LIDs. */
	cm_set(mad, CM_REQ_LOCAL_LID, be16_to_cpu(path->slid) ?: IB_LID_PERMISSIVE);
	cm_set(mad, CM_REQ_REMOTE_LID, be16_to_cpu(path->dlid) ?: IB_LID_PERMISSIVE);
	cm_set(mad, CM_REQ_LOCAL_PREFIX, be64_to_cpu(path->sgid.global.subnet_prefix));
	cm_set(mad, CM_REQ_LOCAL_GUID, be64_to_cpu(path->sgid.global.interface_id));
	cm_set(mad, CM_REQ_REMOTE_PREFIX, be64_to_cpu(path->dgid.global.subnet_prefix));
	cm_set(mad, CM_REQ_REMOTE_GUID, be64_to_cpu(path->dgid.global.interface_id));
	cm_set(mad, CM_REQ_FLOW_LABEL, flow_hop >> 8);
	cm_set(mad, CM_REQ_HOP_LIMIT, flow_hop);
	cm_set(mad, CM_REQ_SUBNET_LOCAL, (u8)flow_hop <= 1);
	cm_set(mad, CM_REQ_RATE, path->rate);
	cm_set(mad, CM_REQ_TRAFFIC_CLASS, path->tclass);
	cm_set(mad, CM_REQ_SL, be16_to_cpu(path->qosclass_sl));
}

static void parse_reversed_path(const struct umad_packet *mad, struct ibv_path_record *path)
{
	u8 timeout = cm_get(mad, CM_REQ_ACK_TIMEOUT);

	path->service_id = cpu_to_be64(cm_get(mad, CM_REQ_SERVICE_ID));
	path->pkey = cpu_to_be16(cm_get(mad, CM_REQ_PKEY));
	path->mtu = sa_exactly(cm_get(mad, CM_REQ_MTU));
	path->dlid = cpu_to_be16(cm_get(mad, CM_REQ_LOCAL_LID));
	path->slid = cpu_to_be16(cm_get(mad, CM_REQ_REMOTE_LID));
	path->dgid.global.subnet_prefix = cpu_to_be64(cm_get(mad, CM_REQ_LOCAL_PREFIX));
	path->dgid.global.interface_id = cpu_to_be64(cm_get(mad, CM_REQ_LOCAL_GUID));
	path->sgid.global.subnet_prefix = cpu_to_be64(cm_get(mad, CM_REQ_REMOTE_PREFIX));
	path->sgid.global.interface_id = cpu_to_be64(cm_get(mad, CM_REQ_REMOTE_GUID));
	path->flowlabel_hoplimit =
		cpu_to_be32(cm_get(mad, CM_REQ_FLOW_LABEL) << 8 | cm_get(mad, CM_REQ_HOP_LIMIT));
	path->rate = sa_exactly(cm_get(mad, CM_REQ_RATE));
	path->tclass = cm_get(mad, CM_REQ_TRAFFIC_CLASS);
	path->qosclass_sl = cpu_to_be16(cm_get(mad, CM_REQ_SL));
	path->reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
	path->packetlifetime = sa_exactly(timeout ? timeout - 1 : 0);
}

void cm_format_req(struct umad_packet *mad, const struct cm_conn *conn,
		   const struct cm_offer *offer)
{
	const struct rdma_ucm_conn_param *param = &offer->param;

	cm_format(mad, UMAD_CM_ATTR_REQ, conn->tid, conn->local_id, 0);
	format_path(mad, &conn->path);
	put_offer(mad, CM_REQ_PRIVATE_BYTES, offer);
	cm_set(mad, CM_REQ_VENDOR_ID, offer->ece.vendor_id);
	cm_set(mad, CM_REQ_CA_GUID, conn->cm->guid);
	cm_set(mad, CM_REQ_QPN, param->qp_num);
	cm_set(mad, CM_REQ_STARTING_PSN, conn->rq_psn);
	cm_set(mad, CM_REQ_INITIATOR_DEPTH, param->initiator_depth);
	cm_set(mad, CM_REQ_FLOW_CONTROL, param->flow_control);
	cm_set(mad, CM_REQ_ACK_TIMEOUT, ack_timeout(conn, CM_ACK_DELAY));
	cm_set(mad, CM_REQ_REMOTE_RESPONSE_TIMEOUT, CM_RESPONSE_TIMEOUT);
	cm_set(mad, CM_REQ_LOCAL_RESPONSE_TIMEOUT, CM_RESPONSE_TIMEOUT);
	cm_set(mad, CM_REQ_MAX_RETRIES, CM_MAX_RETRIES);
	/* An XRC initiator has no receive queue, so the rest would describe nothing. */
	if (conn->qp_type == IBV_QPT_XRC_SEND) {
		cm_set(mad, CM_REQ_TRANSPORT, CM_TRANSPORT_EXTENDED);
		cm_set(mad, CM_REQ_EXTENDED_TRANSPORT, CM_EXTENDED_TRANSPORT_XRC);
		return;
	}
	cm_set(mad, CM_REQ_TRANSPORT,
	       conn->qp_type == IBV_QPT_UC ? CM_TRANSPORT_UC : CM_TRANSPORT_RC);
	cm_set(mad, CM_REQ_RESPONDER_RESOURCES, param->responder_resources);
	cm_set(mad, CM_REQ_RETRY_COUNT, min(param->retry_count, CM_MAX_RETRY_COUNT));
	cm_set(mad, CM_REQ_RNR_RETRY_COUNT, min(param->rnr_retry_count, CM_MAX_RETRY_COUNT));
	cm_set(mad, CM_REQ_SRQ, !!param->srq);
}

/* The type of QP that answers a REQ, or 0 if there is none. */
static enum ibv_qp_type passive_qp_type(const struct umad_packet *mad)
{
	switch (cm_get(mad, CM_REQ_TRANSPORT)) {
	case CM_TRANSPORT_RC:
		return IBV_QPT_RC;
	case CM_TRANSPORT_UC:
		return IBV_QPT_UC;
	case CM_TRANSPORT_EXTENDED:
		if (cm_get(mad, CM_REQ_EXTENDED_TRANSPORT) == CM_EXTENDED_TRANSPORT_XRC)
			return IBV_QPT_XRC_RECV;
	}
	return 0;
}

void cm_parse_req(const struct umad_packet *mad, struct cm_conn *conn, struct cm_offer *offer)
{
	struct rdma_ucm_conn_param *param = &offer->param;

	get_private(mad, CM_REQ_PRIVATE_BYTES, offer);
	offer->ece.vendor_id = cm_get(mad, CM_REQ_VENDOR_ID);
	param->flow_control = cm_get(mad, CM_REQ_FLOW_CONTROL);
	param->srq = cm_get(mad, CM_REQ_SRQ);
	param->qp_num = conn->remote_qpn = cm_get(mad, CM_REQ_QPN);
	param->responder_resources = conn->responder_resources =
		cm_get(mad, CM_REQ_INITIATOR_DEPTH);
	param->initiator_depth = conn->initiator_depth = cm_get(mad, CM_REQ_RESPONDER_RESOURCES);
	param->retry_count = conn->retry_count = cm_get(mad, CM_REQ_RETRY_COUNT);
	param->rnr_retry_count = conn->rnr_retry_count = cm_get(mad, CM_REQ_RNR_RETRY_COUNT);

	parse_reversed_path(mad, &conn->path);
	conn->qp_type = passive_qp_type(mad);
	conn->remote_guid = cm_get(mad, CM_REQ_CA_GUID);
	conn->sq_psn = cm_get(mad, CM_REQ_STARTING_PSN);
	conn->ack_timeout = cm_get(mad, CM_REQ_ACK_TIMEOUT);
	conn->response_ms = cm_timeout_ms(cm_get(mad, CM_REQ_LOCAL_RESPONSE_TIMEOUT));
	conn->max_retries = cm_get(mad, CM_REQ_MAX_RETRIES);
}

void cm_format_rep(struct umad_packet *mad, const struct cm_conn *conn,
		   const struct cm_offer *offer)
{
	const struct rdma_ucm_conn_param *param = &offer->param;

	cm_format(mad, UMAD_CM_ATTR_REP, conn->tid, conn->local_id, conn->remote_id);
	put_offer(mad, CM_REP_PRIVATE_BYTES, offer);
	cm_set(mad, CM_REP_VENDOR_ID_HIGH, offer->ece.vendor_id >> 16);
	cm_set(mad, CM_REP_VENDOR_ID_MIDDLE, offer->ece.vendor_id >> 8);
	cm_set(mad, CM_REP_VENDOR_ID_LOW, offer->ece.vendor_id);
	cm_set(mad, CM_REP_CA_GUID, conn->cm->guid);
	cm_set(mad, CM_REP_STARTING_PSN, conn->rq_psn);
	cm_set(mad, CM_REP_RESPONDER_RESOURCES, param->responder_resources);
	cm_set(mad, CM_REP_TARGET_ACK_DELAY, CM_ACK_DELAY);
	cm_set(mad, CM_REP_RNR_RETRY_COUNT, min(param->rnr_retry_count, CM_MAX_RETRY_COUNT));
	if (conn->qp_type == IBV_QPT_XRC_RECV) {
		cm_set(mad, CM_REP_XRC_QPN, param->qp_num);
		cm_set(mad, CM_REP_SRQ, true);
		return;
	}
	cm_set(mad, CM_REP_QPN, param->qp_num);
	cm_set(mad, CM_REP_INITIATOR_DEPTH, param->initiator_depth);
	cm_set(mad, CM_REP_FLOW_CONTROL, param->flow_control);
	cm_set(mad, CM_REP_SRQ, !!param->srq);
}

void cm_parse_rep(const struct umad_packet *mad, struct cm_conn *conn, struct cm_offer *offer)
{
	struct rdma_ucm_conn_param *param = &offer->param;

	get_private(mad, CM_REP_PRIVATE_BYTES, offer);
	offer->ece.vendor_id = cm_get(mad, CM_REP_VENDOR_ID_HIGH) << 16 |
			       cm_get(mad, CM_REP_VENDOR_ID_MIDDLE) << 8 |
			       cm_get(mad, CM_REP_VENDOR_ID_LOW);
	param->flow_control = cm_get(mad, CM_REP_FLOW_CONTROL);
	param->srq = cm_get(mad, CM_REP_SRQ);
	param->qp_num = conn->remote_qpn =
		cm_get(mad, conn->qp_type == IBV_QPT_XRC_SEND ? CM_REP_XRC_QPN : CM_REP_QPN);
	param->responder_resources = conn->responder_resources =
		cm_get(mad, CM_REP_INITIATOR_DEPTH);
	param->initiator_depth = conn->initiator_depth = cm_get(mad, CM_REP_RESPONDER_RESOURCES);
	param->rnr_retry_count = conn->rnr_retry_count = cm_get(mad, CM_REP_RNR_RETRY_COUNT);

	conn->remote_id = cm_get(mad, CM_LOCAL_ID);
	conn->remote_guid = cm_get(mad, CM_REP_CA_GUID);
	conn->sq_psn = cm_get(mad, CM_REP_STARTING_PSN);
	conn->ack_timeout = ack_timeout(conn, cm_get(mad, CM_REP_TARGET_ACK_DELAY));
}

void cm_format_rej(struct umad_packet *mad, const struct cm_conn *conn, enum cm_subject subject,
		   enum cm_rej_reason reason, const void *data, size_t size)
{
	/* A request that nobody has taken has no id at this end. */
	u32 local_id = subject == CM_SUBJECT_REQ && !conn->owner ? 0 : conn->local_id;

	cm_format(mad, UMAD_CM_ATTR_REJ, conn->tid, local_id, conn->remote_id);
	put_private(mad, CM_REJ_PRIVATE_BYTES, data, size);
	cm_set(mad, CM_REJ_SUBJECT, subject);
	cm_set(mad, CM_REJ_REASON, reason);
	/* We have not learnt the peer's id, so it must find the connection by ours. */
	if (reason == CM_REJ_TIMEOUT) {
		cm_set(mad, CM_REJ_INFO_LENGTH, sizeof(conn->cm->guid));
		cm_set(mad, CM_REJ_CA_GUID, conn->cm->guid);
	}
}

void cm_parse_rej(const struct umad_packet *mad, struct cm_offer *offer)
{
	get_private(mad, CM_REJ_PRIVATE_BYTES, offer);
}

void cm_format_sidr_req(struct umad_packet *mad, const struct cm_conn *conn,
			const struct cm_offer *offer)
{
	cm_format(mad, UMAD_CM_ATTR_SIDR_REQ, conn->tid, conn->local_id, 0);
	put_private(mad, CM_SIDR_REQ_PRIVATE_BYTES, offer->param.private_data,
		    offer->param.private_data_len);
	cm_set(mad, CM_SIDR_REQ_PKEY, be16_to_cpu(conn->path.pkey));
	cm_set(mad, CM_SIDR_REQ_SERVICE_ID, be64_to_cpu(conn->path.service_id));
}

void cm_parse_sidr_req(const struct umad_packet *mad, struct cm_conn *conn, struct cm_offer *offer)
{
	get_private(mad, CM_SIDR_REQ_PRIVATE_BYTES, offer);
	conn->qp_type = IBV_QPT_UD;
	conn->path.pkey = cpu_to_be16(cm_get(mad, CM_SIDR_REQ_PKEY));
	conn->path.service_id = cpu_to_be64(cm_get(mad, CM_SIDR_REQ_SERVICE_ID));
}

void cm_format_sidr_rep(struct umad_packet *mad, const struct cm_conn *conn,
			enum cm_sidr_status status, const struct cm_offer *offer)
{
	cm_format(mad, UMAD_CM_ATTR_SIDR_REP, conn->tid, conn->remote_id, 0);
	put_offer(mad, CM_SIDR_REP_PRIVATE_BYTES, offer);
	cm_set(mad, CM_SIDR_REP_VENDOR_ID_HIGH, offer->ece.vendor_id >> 8);
	cm_set(mad, CM_SIDR_REP_VENDOR_ID_LOW, offer->ece.vendor_id);
	cm_set(mad, CM_SIDR_REP_STATUS, status);
	cm_set(mad, CM_SIDR_REP_QPN, offer->param.qp_num);
	cm_set(mad, CM_SIDR_REP_QKEY, offer->param.qkey);
	cm_set(mad, CM_SIDR_REP_SERVICE_ID, be64_to_cpu(conn->path.service_id));
}

void cm_parse_sidr_rep(const struct umad_packet *mad, struct cm_offer *offer)
{
	get_private(mad, CM_SIDR_REP_PRIVATE_BYTES, offer);
	offer->param.qp_num = cm_get(mad, CM_SIDR_REP_QPN);
	offer->param.qkey = cm_get(mad, CM_SIDR_REP_QKEY);
}
