#include "agents/cm.h"

#include "agents/cm_message.h"

#include <infiniband/umad_sa.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(u64 a, u64 b)
{
	return (a > b) - (a < b);
}

static int compare_local_ids(const void *left, const void *right)
{
	const struct cm_conn *a = left, *b = right;

	return compare(a->local_id, b->local_id);
}

/* A SIDR_REQ names no adapter, so its sender is known by LID. */
static u64 sender(const struct cm_conn *conn)
{
	return conn->qp_type == IBV_QPT_UD ? conn->peer.lid : conn->remote_guid;
}

static int compare_remote_ids(const void *left, const void *right)
{
	const struct cm_conn *a = left, *b = right;

	return compare(a->remote_id, b->remote_id) ?: compare(sender(a), sender(b));
}

static int compare_remote_qpns(const void *left, const void *right)
{
	const struct cm_conn *a = left, *b = right;

	return compare(a->remote_qpn, b->remote_qpn) ?: compare(a->remote_guid, b->remote_guid);
}

static struct cm_conn *found(void *node)
{
	return node ? *(struct cm_conn **)node : NULL;
}

struct cm_conn *cm_find(const struct cm *cm, u32 local_id)
{
	struct cm_conn key = { .local_id = local_id };

	return found(tfind(&key, &cm->by_local_id, compare_local_ids));
}

/* The connection whose two ids a message carries. */
static struct cm_conn *find_addressee(const struct cm *cm, const struct umad_packet *mad)
{
	struct cm_conn *conn = cm_find(cm, cm_get(mad, CM_REMOTE_ID));

	return conn && conn->remote_id == cm_get(mad, CM_LOCAL_ID) ? conn : NULL;
}

/* The connection that still waits to learn its peer's id. */
static struct cm_conn *find_requester(const struct cm *cm, const struct umad_packet *mad)
{
	struct cm_conn *conn = cm_find(cm, cm_get(mad, CM_REMOTE_ID));

	return conn && conn->state == CM_REQ_SENT ? conn : NULL;
}

static struct cm_conn *find_same_remote_id(const struct cm_conn *conn)
{
	return found(tfind(conn, &conn->cm->by_remote_id, compare_remote_ids));
}

/* No other connection has the peer's id or its QP. */
static int remember_peer(struct cm_conn *conn)
{
	struct cm *cm = conn->cm;

	if (!tsearch(conn, &cm->by_remote_id, compare_remote_ids))
		return -ENOMEM;
	if (conn->qp_type != IBV_QPT_UD &&
	    !tsearch(conn, &cm->by_remote_qpn, compare_remote_qpns)) {
		tdelete(conn, &cm->by_remote_id, compare_remote_ids);
		return -ENOMEM;
	}
	conn->peer_known = true;
	return 0;
}

static void forget_peer(struct cm_conn *conn)
{
	if (!conn->peer_known)
		return;
	conn->peer_known = false;
	tdelete(conn, &conn->cm->by_remote_id, compare_remote_ids);
	if (conn->qp_type != IBV_QPT_UD)
		tdelete(conn, &conn->cm->by_remote_qpn, compare_remote_qpns);
}

static void transmit(const struct cm_conn *conn, const struct umad_packet *mad)
{
	conn->cm->ops->send(conn->cm, &conn->peer, mad);
}

static void transmit_ids(const struct cm_conn *conn, u16 attribute)
{
	struct umad_packet mad;

	cm_format(&mad, attribute, conn->tid, conn->local_id, conn->remote_id);
	transmit(conn, &mad);
}

/* Sends conn->pending, and again each time that the wait for its answer runs out. */
static void ask(struct cm_conn *conn, enum cm_state state)
{
	conn->state = state;
	conn->retries = 0;
	conn->acknowledged = false;
	conn->wait_ms = conn->response_ms;
	conn->cm->ops->wait(conn, conn->wait_ms);
	transmit(conn, &conn->pending);
}

/* Goes to a state in which no message of ours waits for an answer. */
static void enter(struct cm_conn *conn, enum cm_state state)
{
	conn->state = state;
	if (state == CM_IDLE || state == CM_TIMEWAIT)
		forget_peer(conn);
	conn->cm->ops->wait(conn, state == CM_TIMEWAIT ? cm_timeout_ms(conn->ack_timeout) : 0);
}

static void tell(struct cm_conn *conn, enum cm_event_type type, int status)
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
	if (!tsearch(conn, &cm->by_local_id, compare_local_ids)) {
		free(conn);
		return NULL;
	}
	return conn;
}

static void discard(struct cm_conn *conn)
{
	forget_peer(conn);
	tdelete(conn, &conn->cm->by_local_id, compare_local_ids);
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
	enter(conn, CM_IDLE);
	discard(conn);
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
	conn->retry_count = min(offer->param.retry_count, 7);
	conn->ack_timeout = min(umad_sa_get_rate_mtu_or_life(path->packetlifetime) + 1, 31);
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
	transmit(conn, &mad);
	return 0;
}

int cm_accept(struct cm_conn *conn, const struct cm_offer *offer)
{
	if (conn->state == CM_SIDR_REQ_RCVD) {
		int err = answer_sidr(conn, CM_SIDR_SUCCESS, offer);

		if (!err)
			enter(conn, CM_IDLE);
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

/* Sends the message that refuses the peer in this state, and leaves the state as it is. */
static int refuse(struct cm_conn *conn, enum cm_rej_reason reason, const void *data, size_t size)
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
	transmit(conn, &mad);
	return 0;
}

int cm_reject(struct cm_conn *conn, enum cm_rej_reason reason, const void *data, size_t size)
{
	int err = refuse(conn, reason, data, size);

	/* After our REP, the peer's QP may have sent packets. */
	if (!err)
		enter(conn, conn->state == CM_REP_SENT ? CM_TIMEWAIT : CM_IDLE);
	return err;
}

int cm_confirm(struct cm_conn *conn)
{
	if (conn->state != CM_REP_RCVD)
		return -EINVAL;
	enter(conn, CM_ESTABLISHED);
	transmit_ids(conn, UMAD_CM_ATTR_RTU);
	return 0;
}

int cm_notify_established(struct cm_conn *conn)
{
	if (conn->state != CM_REP_SENT)
		return conn->state == CM_ESTABLISHED ? -EISCONN : -EINVAL;
	enter(conn, CM_ESTABLISHED);
	tell(conn, CM_EVENT_ESTABLISHED, 0);
	return 0;
}

int cm_disconnect(struct cm_conn *conn)
{
	if (conn->state == CM_DREQ_RCVD) {
		enter(conn, CM_TIMEWAIT);
		transmit_ids(conn, UMAD_CM_ATTR_DREP);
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
		enter(conn, CM_IDLE);
		tell(conn, CM_EVENT_TIMEWAIT_EXIT, 0);
	} else if (conn->retries < conn->max_retries) {
		conn->retries++;
		conn->cm->ops->wait(conn, conn->wait_ms);
		transmit(conn, &conn->pending);
	} else if (conn->state == CM_DREQ_SENT) {
		enter(conn, CM_TIMEWAIT);
		tell(conn, CM_EVENT_DISCONNECTED, -ETIMEDOUT);
	} else {
		enter(conn, CM_IDLE);
		tell(conn, CM_EVENT_NO_ANSWER, -ETIMEDOUT);
	}
}

/* The peer has had to repeat itself while our program makes up its mind. */
static void ask_for_time(const struct cm_conn *conn, enum cm_subject subject)
{
	struct umad_packet mad;

	cm_format(&mad, UMAD_CM_ATTR_MRA, conn->tid, conn->local_id, conn->remote_id);
	cm_set(&mad, CM_MRA_SUBJECT, subject);
	cm_set(&mad, CM_MRA_SERVICE_TIMEOUT, CM_SERVICE_TIMEOUT);
	transmit(conn, &mad);
}

/* A QP that comes with a new id has lost its old connection. Both are ended. */
static bool refuse_if_stale(struct cm_conn *conn)
{
	struct cm_conn *old = found(tfind(conn, &conn->cm->by_remote_qpn, compare_remote_qpns));

	if (!old)
		return false;
	refuse(conn, CM_REJ_STALE_CONNECTION, NULL, 0);
	if (old->state == CM_ESTABLISHED)
		cm_disconnect(old);
	return true;
}

/* Returns 0, a reason to reject, or CM_DROP_REQUEST. */
static int judge_request(struct cm_conn *conn, const struct cm_offer *offer)
{
	struct cm_conn *first = find_same_remote_id(conn);
	int verdict;

	if (first) {
		if (first->state == CM_REQ_RCVD)
			ask_for_time(first, CM_SUBJECT_REQ);
		return CM_DROP_REQUEST;
	}
	if (!conn->qp_type)
		return CM_REJ_INVALID_TRANSPORT;
	if ((conn->state == CM_REQ_RCVD && refuse_if_stale(conn)) || remember_peer(conn))
		return CM_DROP_REQUEST;
	verdict = conn->cm->ops->request(conn, offer);
	/* Linux lets a REQ try again, but not a SIDR_REQ. */
	if (verdict == CM_DROP_REQUEST && conn->state == CM_SIDR_REQ_RCVD)
		return CM_REJ_CONSUMER;
	return verdict;
}

static void receive_request(struct cm *cm, const struct cm_peer *from,
			    const struct umad_packet *mad, enum cm_state state)
{
	struct cm_conn *conn = cm_create(cm, 0, NULL);
	struct cm_offer offer = { 0 };
	int verdict;

	if (!conn)
		return;
	conn->state = state;
	conn->peer = *from;
	conn->tid = be64_to_cpu(mad->mad_hdr.tid);
	conn->remote_id = cm_get(mad, CM_LOCAL_ID);
	if (state == CM_REQ_RCVD)
		cm_parse_req(mad, conn, &offer);
	else
		cm_parse_sidr_req(mad, conn, &offer);

	verdict = judge_request(conn, &offer);
	if (verdict > 0)
		refuse(conn, verdict, NULL, 0);
	if (verdict)
		discard(conn);
}

static void receive_first_rep(struct cm_conn *conn, const struct umad_packet *mad)
{
	struct cm_event event = { .type = CM_EVENT_REPLY };
	struct cm_conn before = *conn;

	conn->state = CM_REP_RCVD;
	cm_parse_rep(mad, conn, &event.offer);
	if (find_same_remote_id(conn) || refuse_if_stale(conn) || remember_peer(conn)) {
		*conn = before;
		return;
	}
	enter(conn, CM_REP_RCVD);
	conn->cm->ops->event(conn, &event);
}

static void receive_rep(struct cm *cm, const struct umad_packet *mad)
{
	struct cm_conn *conn = find_requester(cm, mad) ?: find_addressee(cm, mad);

	if (!conn)
		return;
	if (conn->state == CM_REQ_SENT)
		receive_first_rep(conn, mad);
	else if (conn->state == CM_REP_RCVD)
		ask_for_time(conn, CM_SUBJECT_REP);
	else if (conn->state == CM_ESTABLISHED)
		transmit_ids(conn, UMAD_CM_ATTR_RTU);
}

static void receive_rtu(struct cm *cm, const struct umad_packet *mad)
{
	struct cm_conn *conn = find_addressee(cm, mad);

	if (conn)
		cm_notify_established(conn);
}

static void receive_mra(struct cm *cm, const struct umad_packet *mad)
{
	bool of_req = cm_get(mad, CM_MRA_SUBJECT) == CM_SUBJECT_REQ;
	struct cm_conn *conn = of_req ? find_requester(cm, mad) : find_addressee(cm, mad);

	if (!conn || conn->acknowledged || (!of_req && conn->state != CM_REP_SENT))
		return;
	conn->acknowledged = true;
	conn->wait_ms = cm_timeout_ms(cm_get(mad, CM_MRA_SERVICE_TIMEOUT)) +
			cm_timeout_ms(conn->ack_timeout);
	cm->ops->wait(conn, conn->wait_ms);
}

static struct cm_conn *find_rejected(struct cm *cm, const struct umad_packet *mad)
{
	if (cm_get(mad, CM_REJ_REASON) == CM_REJ_TIMEOUT)
		return find_same_remote_id(&(struct cm_conn){
			.cm = cm,
			.remote_id = cm_get(mad, CM_LOCAL_ID),
			.remote_guid = cm_get(mad, CM_REJ_CA_GUID),
		});
	if (cm_get(mad, CM_REJ_SUBJECT) == CM_SUBJECT_REQ)
		return find_requester(cm, mad);
	return find_addressee(cm, mad);
}

static void receive_rej(struct cm *cm, const struct umad_packet *mad)
{
	struct cm_event event = { .type = CM_EVENT_REJECTED, .status = cm_get(mad, CM_REJ_REASON) };
	struct cm_conn *conn = find_rejected(cm, mad);

	switch (conn ? conn->state : CM_IDLE) {
	case CM_REQ_SENT:
	case CM_REQ_RCVD:
	case CM_REP_SENT:
		enter(conn, event.status == CM_REJ_STALE_CONNECTION ? CM_TIMEWAIT : CM_IDLE);
		break;
	case CM_REP_RCVD:
	case CM_ESTABLISHED:
	case CM_DREQ_SENT:
		enter(conn, CM_TIMEWAIT);
		break;
	default:
		return;
	}
	cm_parse_rej(mad, &event.offer);
	cm->ops->event(conn, &event);
}

static void receive_dreq(struct cm *cm, const struct cm_peer *from, const struct umad_packet *mad)
{
	struct cm_conn *conn = find_addressee(cm, mad);
	struct umad_packet drep;

	if (conn && conn->local_qpn != cm_get(mad, CM_DREQ_REMOTE_QPN))
		return;
	switch (conn ? conn->state : CM_TIMEWAIT) {
	case CM_REP_SENT:
	case CM_ESTABLISHED:
	case CM_DREQ_SENT:
		conn->tid = be64_to_cpu(mad->mad_hdr.tid);
		enter(conn, CM_DREQ_RCVD);
		tell(conn, CM_EVENT_DISCONNECTED, 0);
		break;
	case CM_TIMEWAIT:
		/* Our DREP was lost, or the connection is gone: either way the peer may stop. */
		cm_format(&drep, UMAD_CM_ATTR_DREP, be64_to_cpu(mad->mad_hdr.tid),
			  cm_get(mad, CM_REMOTE_ID), cm_get(mad, CM_LOCAL_ID));
		cm->ops->send(cm, from, &drep);
		break;
	default:
		break;
	}
}

static void receive_drep(struct cm *cm, const struct umad_packet *mad)
{
	struct cm_conn *conn = find_addressee(cm, mad);

	if (!conn)
		return;
	if (conn->state == CM_DREQ_SENT) {
		enter(conn, CM_TIMEWAIT);
		tell(conn, CM_EVENT_DISCONNECTED, 0);
	} else if (conn->state == CM_DREQ_RCVD) {
		/* Two DREQs crossed, and the peer's has already made the event. */
		enter(conn, CM_TIMEWAIT);
	}
}

static void receive_sidr_rep(struct cm *cm, const struct umad_packet *mad)
{
	struct cm_conn *conn = cm_find(cm, cm_get(mad, CM_LOCAL_ID));
	struct cm_event event = {
		.type = CM_EVENT_SIDR_REPLY,
		.status = cm_get(mad, CM_SIDR_REP_STATUS),
	};

	if (!conn || conn->state != CM_SIDR_REQ_SENT)
		return;
	enter(conn, CM_IDLE);
	cm_parse_sidr_rep(mad, &event.offer);
	cm->ops->event(conn, &event);
}

void cm_receive(struct cm *cm, const struct cm_peer *from, const struct umad_packet *mad)
{
	switch (be16_to_cpu(mad->mad_hdr.attr_id)) {
	case UMAD_CM_ATTR_REQ:
		receive_request(cm, from, mad, CM_REQ_RCVD);
		break;
	case UMAD_CM_ATTR_SIDR_REQ:
		receive_request(cm, from, mad, CM_SIDR_REQ_RCVD);
		break;
	case UMAD_CM_ATTR_REP:
		receive_rep(cm, mad);
		break;
	case UMAD_CM_ATTR_RTU:
		receive_rtu(cm, mad);
		break;
	case UMAD_CM_ATTR_MRA:
		receive_mra(cm, mad);
		break;
	case UMAD_CM_ATTR_REJ:
		receive_rej(cm, mad);
		break;
	case UMAD_CM_ATTR_DREQ:
		receive_dreq(cm, from, mad);
		break;
	case UMAD_CM_ATTR_DREP:
		receive_drep(cm, mad);
		break;
	case UMAD_CM_ATTR_SIDR_REP:
		receive_sidr_rep(cm, mad);
		break;
	}
}
