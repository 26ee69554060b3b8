/* A connection's life, the steps that its owner takes, and the waits that run out. */
#include "cm/message.h"
#include "cm/private.h"

#include <infiniband/umad_sa.h>
#include <stdlib.h>
#include <string.h>

void cm_transmit(const struct cm_conn *conn, const struct umad_packet *mad)
{
	conn->cm->ops->send(conn->cm, &conn->peer, mad);
}

void cm_transmit_ids(const struct cm_conn *conn, u16 attribute)
{
	struct umad_packet mad;

	cm_format(&mad, attribute, conn->tid, conn->local_id, conn->remote_id);
	cm_transmit(conn, &mad);
}

/* Sends conn->pending, and again each time that the wait for its answer runs out. */
static void ask(struct cm_conn *conn, enum cm_state state)
{
	conn->state = state;
	conn->retries = 0;
	conn->acknowledged = false;
	conn->wait_ms = conn->response_ms;
	conn->cm->ops->wait(conn, conn->wait_ms);
	cm_transmit(conn, &conn->pending);
}

void cm_enter(struct cm_conn *conn, enum cm_state state)
{
	conn->state = state;
	if (state == CM_IDLE || state == CM_TIMEWAIT)
		cm_forget_peer(conn);
	conn->cm->ops->wait(conn, state == CM_TIMEWAIT ? cm_timeout_ms(conn->ack_timeout) : 0);
}

void cm_tell(struct cm_conn *conn, enum cm_event_type type, int status)
{
	conn->cm->ops->event(conn, &(struct cm_event){ .type = type, .status = status });
}

void cm_init(struct cm *cm, const struct cm_ops *ops, u64 guid, u64 seed)
{
	*cm = (struct cm){ .ops = ops, .guid = guid };
	cm->last_id = (guid ^ seed) * 0x9e3779b97f4a7c15ULL >> 32;
}

struct cm_conn *cm_create(struct cm *cm, enum ibv_qp_type qp_type, void *owner)
{
	struct cm_conn *conn = malloc(sizeof(*conn));

	if (!conn)
		return NULL;
	do
		cm->last_id++;
	while (!cm->last_id || cm_find(cm, cm->last_id));
	*conn = (struct cm_conn){
		.cm = cm,
		.owner = owner,
		.qp_type = qp_type,
		.local_id = cm->last_id,
		.tid = cm->last_id,
		/* Scattered, so that one connection's packets are out of sequence in the next. */
		.rq_psn = cm->last_id * 0x9e3779b1U >> 8,
		.response_ms = cm_timeout_ms(CM_RESPONSE_TIMEOUT),
		.max_retries = CM_MAX_RETRIES,
	};
	if (cm_insert(conn)) {
		free(conn);
		return NULL;
	}
	return conn;
}

void cm_discard(struct cm_conn *conn)
{
	cm_remove(conn);
	free(conn);
}

void cm_destroy(struct cm_conn *conn)
{
	switch (conn->state) {
	case CM_REQ_SENT:
		cm_reject(conn, CM_REJ_TIMEOUT, NULL, 0);
		break;
	case CM_REQ_RCVD:
	case CM_REP_SENT:
	case CM_REP_RCVD:
	case CM_SIDR_REQ_RCVD:
		cm_reject(conn, CM_REJ_CONSUMER, NULL, 0);
		break;
	case CM_ESTABLISHED:
		/* An XRC target QP belongs to its domain, and may outlive the process. */
		if (conn->qp_type != IBV_QPT_XRC_RECV)
			cm_disconnect(conn);
		break;
	case CM_DREQ_RCVD:
		cm_disconnect(conn);
		break;
	default:
		break;
	}
	cm_enter(conn, CM_IDLE);
	cm_discard(conn);
}

int cm_connect(struct cm_conn *conn, const struct cm_peer *peer, const struct ibv_path_record *path,
	       const struct cm_offer *offer)
{
	bool datagram = conn->qp_type == IBV_QPT_UD;
	size_t room = datagram ? CM_SIDR_REQ_PRIVATE_BYTES : CM_REQ_PRIVATE_BYTES;

	if (conn->state != CM_IDLE || offer->param.private_data_len > room)
		return -EINVAL;
	conn->peer = *peer;
	conn->path = *path;
	if (datagram) {
		cm_format_sidr_req(&conn->pending, conn, offer);
		ask(conn, CM_SIDR_REQ_SENT);
		return 0;
	}
	conn->local_qpn = offer->param.qp_num & IB_QPN_MASK;
	conn->responder_resources = offer->param.responder_resources;
	conn->initiator_depth = offer->param.initiator_depth;
	conn->retry_count = min(offer->param.retry_count, CM_MAX_RETRY_COUNT);
	conn->ack_timeout = min(umad_sa_get_rate_mtu_or_life(path->packetlifetime) + 1, 31);
	conn->response_ms += 2 * cm_timeout_ms(umad_sa_get_rate_mtu_or_life(path->packetlifetime));
	cm_format_req(&conn->pending, conn, offer);
	ask(conn, CM_REQ_SENT);
	return 0;
}

static int answer_sidr(struct cm_conn *conn, enum cm_sidr_status status,
		       const struct cm_offer *offer)
{
	struct umad_packet mad;

	if (offer->param.private_data_len > CM_SIDR_REP_PRIVATE_BYTES)
		return -EINVAL;
	cm_format_sidr_rep(&mad, conn, status, offer);
	cm_transmit(conn, &mad);
	return 0;
}

int cm_accept(struct cm_conn *conn, const struct cm_offer *offer)
{
	if (conn->state == CM_SIDR_REQ_RCVD) {
		int err = answer_sidr(conn, CM_SIDR_SUCCESS, offer);

		if (!err)
			cm_enter(conn, CM_IDLE);
		return err;
	}
	if (conn->state != CM_REQ_RCVD || offer->param.private_data_len > CM_REP_PRIVATE_BYTES)
		return -EINVAL;
	conn->local_qpn = offer->param.qp_num & IB_QPN_MASK;
	conn->responder_resources = offer->param.responder_resources;
	conn->initiator_depth = offer->param.initiator_depth;
	cm_format_rep(&conn->pending, conn, offer);
	ask(conn, CM_REP_SENT);
	return 0;
}

int cm_refuse(struct cm_conn *conn, enum cm_rej_reason reason, const void *data, size_t size)
{
	enum cm_subject subject = CM_SUBJECT_OTHER;
	struct cm_offer offer = { .param.private_data_len = size };
	struct umad_packet mad;

	if (size > CM_REJ_PRIVATE_BYTES)
		return -EINVAL;
	switch (conn->state) {
	case CM_SIDR_REQ_RCVD:
		if (size)
			memcpy(offer.param.private_data, data, size);
		return answer_sidr(conn,
				   reason == CM_REJ_INVALID_SERVICE_ID ? CM_SIDR_UNSUPPORTED :
									 CM_SIDR_REJECT,
				   &offer);
	case CM_REQ_RCVD:
		subject = CM_SUBJECT_REQ;
		break;
	case CM_REP_RCVD:
		subject = CM_SUBJECT_REP;
		break;
	case CM_REQ_SENT:
	case CM_REP_SENT:
		break;
	default:
		return -EINVAL;
	}
	cm_format_rej(&mad, conn, subject, reason, data, size);
	cm_transmit(conn, &mad);
	return 0;
}

int cm_reject(struct cm_conn *conn, enum cm_rej_reason reason, const void *data, size_t size)
{
	int err = cm_refuse(conn, reason, data, size);

	/* After our REP, the peer's QP may have sent packets. */
	if (!err)
		cm_enter(conn, conn->state == CM_REP_SENT ? CM_TIMEWAIT : CM_IDLE);
	return err;
}

int cm_confirm(struct cm_conn *conn)
{
	if (conn->state != CM_REP_RCVD)
		return -EINVAL;
	cm_enter(conn, CM_ESTABLISHED);
	cm_transmit_ids(conn, UMAD_CM_ATTR_RTU);
	return 0;
}

int cm_notify_established(struct cm_conn *conn)
{
	if (conn->state != CM_REP_SENT)
		return conn->state == CM_ESTABLISHED ? -EISCONN : -EINVAL;
	cm_enter(conn, CM_ESTABLISHED);
	cm_tell(conn, CM_EVENT_ESTABLISHED, 0);
	return 0;
}

int cm_disconnect(struct cm_conn *conn)
{
	if (conn->state == CM_DREQ_RCVD) {
		cm_enter(conn, CM_TIMEWAIT);
		cm_transmit_ids(conn, UMAD_CM_ATTR_DREP);
		return 0;
	}
	if (conn->state != CM_ESTABLISHED)
		return -EINVAL;
	cm_format(&conn->pending, UMAD_CM_ATTR_DREQ, conn->local_id, conn->local_id,
		  conn->remote_id);
	cm_set(&conn->pending, CM_DREQ_REMOTE_QPN, conn->remote_qpn);
	ask(conn, CM_DREQ_SENT);
	return 0;
}

void cm_expire(struct cm_conn *conn)
{
	if (conn->state == CM_TIMEWAIT) {
		cm_enter(conn, CM_IDLE);
		cm_tell(conn, CM_EVENT_TIMEWAIT_EXIT, 0);
	} else if (conn->retries < conn->max_retries) {
		conn->retries++;
		conn->cm->ops->wait(conn, conn->wait_ms);
		cm_transmit(conn, &conn->pending);
	} else if (conn->state == CM_DREQ_SENT) {
		cm_enter(conn, CM_TIMEWAIT);
		cm_tell(conn, CM_EVENT_DISCONNECTED, -ETIMEDOUT);
	} else {
		cm_enter(conn, CM_IDLE);
		cm_tell(conn, CM_EVENT_NO_ANSWER, -ETIMEDOUT);
	}
}
