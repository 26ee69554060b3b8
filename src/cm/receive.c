/* What each message from a peer does to its connection. */
#include "cm/message.h"
#include "cm/private.h"

/* Anyone on an Ethernet may send a MAD, so a connection hears only its peer's address. */
static struct cm_conn *if_from_peer(struct cm_conn *conn, const struct cm_peer *from)
{
	return conn && (!from->has_grh || ib_gid_equal(&from->gid, &conn->peer.gid)) ? conn : NULL;
}

/* The connection whose two ids a message carries. */
static struct cm_conn *find_addressee(const struct cm *cm, const struct cm_peer *from,
				      const struct umad_packet *mad)
{
	struct cm_conn *conn = if_from_peer(cm_find(cm, cm_get(mad, CM_REMOTE_ID)), from);

	return conn && conn->remote_id == cm_get(mad, CM_LOCAL_ID) ? conn : NULL;
}

/* The connection that still waits to learn its peer's id. */
static struct cm_conn *find_requester(const struct cm *cm, const struct cm_peer *from,
				      const struct umad_packet *mad)
{
	struct cm_conn *conn = if_from_peer(cm_find(cm, cm_get(mad, CM_REMOTE_ID)), from);

	return conn && conn->state == CM_REQ_SENT ? conn : NULL;
}

/* The peer has had to repeat itself while our program makes up its mind. */
static void ask_for_time(const struct cm_conn *conn, enum cm_subject subject)
{
	struct umad_packet mad;

	cm_format(&mad, UMAD_CM_ATTR_MRA, conn->tid, conn->local_id, conn->remote_id);
	cm_set(&mad, CM_MRA_SUBJECT, subject);
	cm_set(&mad, CM_MRA_SERVICE_TIMEOUT, CM_SERVICE_TIMEOUT);
	cm_transmit(conn, &mad);
}

/* A QP that comes with a new id has lost its old connection. Both are ended. */
static bool refuse_if_stale(struct cm_conn *conn)
{
	struct cm_conn *old = cm_find_same_remote_qpn(conn);

	if (!old)
		return false;
	cm_refuse(conn, CM_REJ_STALE_CONNECTION, NULL, 0);
	if (old->state == CM_ESTABLISHED)
		cm_disconnect(old);
	return true;
}

/* Returns 0, a reason to reject, or CM_DROP_REQUEST. */
static int judge_request(struct cm_conn *conn, const struct cm_offer *offer)
{
	struct cm_conn *first = cm_find_same_remote_id(conn);
	int verdict;

	if (first) {
		if (first->state == CM_REQ_RCVD)
			ask_for_time(first, CM_SUBJECT_REQ);
		return CM_DROP_REQUEST;
	}
	if ((conn->state == CM_REQ_RCVD && refuse_if_stale(conn)) || cm_remember_peer(conn))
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
		cm_refuse(conn, verdict, NULL, 0);
	if (verdict)
		cm_discard(conn);
}

static void receive_first_rep(struct cm_conn *conn, const struct umad_packet *mad)
{
	struct cm_event event = { .type = CM_EVENT_REPLY };
	struct cm_conn before = *conn;

	conn->state = CM_REP_RCVD;
	cm_parse_rep(mad, conn, &event.offer);
	if (cm_find_same_remote_id(conn) || refuse_if_stale(conn) || cm_remember_peer(conn)) {
		*conn = before;
		return;
	}
	cm_enter(conn, CM_REP_RCVD);
	conn->cm->ops->event(conn, &event);
}

static void receive_rep(struct cm *cm, const struct cm_peer *from, const struct umad_packet *mad)
{
	struct cm_conn *conn = find_requester(cm, from, mad) ?: find_addressee(cm, from, mad);

	if (!conn)
		return;
	if (conn->state == CM_REQ_SENT)
		receive_first_rep(conn, mad);
	else if (conn->state == CM_REP_RCVD)
		ask_for_time(conn, CM_SUBJECT_REP);
	else if (conn->state == CM_ESTABLISHED)
		cm_transmit_ids(conn, UMAD_CM_ATTR_RTU);
}

static void receive_rtu(struct cm *cm, const struct cm_peer *from, const struct umad_packet *mad)
{
	struct cm_conn *conn = find_addressee(cm, from, mad);

	if (conn)
		cm_notify_established(conn);
}

static void receive_mra(struct cm *cm, const struct cm_peer *from, const struct umad_packet *mad)
{
	bool of_req = cm_get(mad, CM_MRA_SUBJECT) == CM_SUBJECT_REQ;
	struct cm_conn *conn =
		of_req ? find_requester(cm, from, mad) : find_addressee(cm, from, mad);

	if (!conn || conn->acknowledged || (!of_req && conn->state != CM_REP_SENT))
		return;
	conn->acknowledged = true;
	conn->wait_ms = cm_timeout_ms(cm_get(mad, CM_MRA_SERVICE_TIMEOUT)) +
			cm_timeout_ms(conn->ack_timeout);
	cm->ops->wait(conn, conn->wait_ms);
}

static struct cm_conn *find_rejected(struct cm *cm, const struct cm_peer *from,
				     const struct umad_packet *mad)
{
	const struct cm_conn key = {
		.cm = cm,
		.remote_id = cm_get(mad, CM_LOCAL_ID),
		.remote_guid = cm_get(mad, CM_REJ_CA_GUID),
	};

	if (cm_get(mad, CM_REJ_REASON) == CM_REJ_TIMEOUT)
		return if_from_peer(cm_find_same_remote_id(&key), from);
	if (cm_get(mad, CM_REJ_SUBJECT) == CM_SUBJECT_REQ)
		return find_requester(cm, from, mad);
	return find_addressee(cm, from, mad);
}

static void receive_rej(struct cm *cm, const struct cm_peer *from, const struct umad_packet *mad)
{
	struct cm_event event = { .type = CM_EVENT_REJECTED, .status = cm_get(mad, CM_REJ_REASON) };
	struct cm_conn *conn = find_rejected(cm, from, mad);

	switch (conn ? conn->state : CM_IDLE) {
	case CM_REQ_SENT:
	case CM_REQ_RCVD:
	case CM_REP_SENT:
		cm_enter(conn, event.status == CM_REJ_STALE_CONNECTION ? CM_TIMEWAIT : CM_IDLE);
		break;
	case CM_REP_RCVD:
	case CM_ESTABLISHED:
	case CM_DREQ_SENT:
		cm_enter(conn, CM_TIMEWAIT);
		break;
	default:
		return;
	}
	cm_parse_rej(mad, &event.offer);
	cm->ops->event(conn, &event);
}

static void receive_dreq(struct cm *cm, const struct cm_peer *from, const struct umad_packet *mad)
{
	struct cm_conn *conn = find_addressee(cm, from, mad);
	struct umad_packet drep;

	if (conn && conn->local_qpn != cm_get(mad, CM_DREQ_REMOTE_QPN))
		return;
	switch (conn ? conn->state : CM_TIMEWAIT) {
	case CM_REP_SENT:
	case CM_ESTABLISHED:
	case CM_DREQ_SENT:
		conn->tid = be64_to_cpu(mad->mad_hdr.tid);
		cm_enter(conn, CM_DREQ_RCVD);
		cm_tell(conn, CM_EVENT_DISCONNECTED, 0);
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

static void receive_drep(struct cm *cm, const struct cm_peer *from, const struct umad_packet *mad)
{
	struct cm_conn *conn = find_addressee(cm, from, mad);

	if (!conn)
		return;
	if (conn->state == CM_DREQ_SENT) {
		cm_enter(conn, CM_TIMEWAIT);
		cm_tell(conn, CM_EVENT_DISCONNECTED, 0);
	} else if (conn->state == CM_DREQ_RCVD) {
		/* Two DREQs crossed, and the peer's has already made the event. */
		cm_enter(conn, CM_TIMEWAIT);
	}
}

static void receive_sidr_rep(struct cm *cm, const struct cm_peer *from,
			     const struct umad_packet *mad)
{
	struct cm_conn *conn = if_from_peer(cm_find(cm, cm_get(mad, CM_LOCAL_ID)), from);
	struct cm_event event = {
		.type = CM_EVENT_SIDR_REPLY,
		.status = cm_get(mad, CM_SIDR_REP_STATUS),
	};

	if (!conn || conn->state != CM_SIDR_REQ_SENT)
		return;
	cm_enter(conn, CM_IDLE);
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
		receive_rep(cm, from, mad);
		break;
	case UMAD_CM_ATTR_RTU:
		receive_rtu(cm, from, mad);
		break;
	case UMAD_CM_ATTR_MRA:
		receive_mra(cm, from, mad);
		break;
	case UMAD_CM_ATTR_REJ:
		receive_rej(cm, from, mad);
		break;
	case UMAD_CM_ATTR_DREQ:
		receive_dreq(cm, from, mad);
		break;
	case UMAD_CM_ATTR_DREP:
		receive_drep(cm, from, mad);
		break;
	case UMAD_CM_ATTR_SIDR_REP:
		receive_sidr_rep(cm, from, mad);
		break;
	}
}
