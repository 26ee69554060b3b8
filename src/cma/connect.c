/* Connections by address: between rdma_cm ids and the connection manager. */
#include "cma/private.h"
#include "net/eth/gid_table.h"
#include "shm/pid.h"

#include <string.h>

static bool is_datagram(const struct cma_id *id)
{
	return id->qp_type == IBV_QPT_UD;
}

/* The start of a request's private data that is not the program's. */
static size_t header_size(const struct cma_id *id)
{
	return id->src.family == AF_IB ? 0 : sizeof(struct cm_ip_header);
}

static int check_private_data(size_t size, size_t room, const char *message, struct cause *why)
{
	if (size <= room)
		return 0;
	return cma_refuse(why, -EINVAL, "private-data-too-long",
			  "%zu bytes of private data, where a %s has room for %zu", size, message,
			  room);
}

static struct cm_offer with_header(const struct cma_id *id, const struct cm_offer *offer)
{
	struct ib_gid source = cma_address_bytes(&id->src);
	struct ib_gid destination = cma_address_bytes(&id->dst);
	struct cm_ip_header header = {
		.ip_version = (id->src.family == AF_INET ? 4 : 6) << 4,
		.source_port = cpu_to_be16(cma_address_port(&id->src)),
	};
	struct cm_offer whole = *offer;

	memcpy(header.source, &source, sizeof(source));
	memcpy(header.destination, &destination, sizeof(destination));
	memcpy(mempcpy(whole.param.private_data, &header, header_size(id)),
	       offer->param.private_data, offer->param.private_data_len);
	whole.param.private_data_len += header_size(id);
	/* Linux writes the header's version even over the data of an AF_IB request. */
	whole.param.private_data[0] = 0;
	return whole;
}

/* The interface that a request has come in by: on Ethernet, that of the GID which it was for. */
static const struct netdev *netdev_of_request(const struct cm_conn *conn)
{
	const struct port *port = port_at(conn->peer.port);

	return port_is_ethernet(port) ?
		       netdev_at(port_gid_entry(port, conn->peer.gid_index).netdev) :
		       netdev_of_port(port);
}

/* Leaves the addresses without a family if the request has no IP header. */
static void read_header(const struct cm_conn *conn, const struct netdev *netdev,
			const struct cm_offer *offer, union cma_address *own,
			union cma_address *peer)
{
	struct cm_ip_header header;

	memcpy(&header, offer->param.private_data, sizeof(header));
	if (header.ip_version >> 4 != 4 && header.ip_version >> 4 != 6)
		return;
	own->family = peer->family = header.ip_version >> 4 == 4 ? AF_INET : AF_INET6;
	cma_address_set_bytes(own, header.destination);
	cma_address_set_port(own, be64_to_cpu(conn->path.service_id));
	cma_address_set_bytes(peer, header.source);
	cma_address_set_port(peer, be16_to_cpu(header.source_port));
	if (netdev && cma_address_is_link_local(own))
		own->in6.sin6_scope_id = peer->in6.sin6_scope_id = netdev->index;
}

/* The request's interface must have a route back to the address that it comes from. */
static int check_addresses(const struct cm_conn *conn, const struct netdev *netdev,
			   const union cma_address *own, const union cma_address *peer,
			   struct cause *why)
{
	const struct port *port = port_at(conn->peer.port);

	if (!netdev)
		return cma_refuse(why, CM_REJ_CONSUMER, "not-in-fabric",
				  "the request has IP addresses, and %s has no interface",
				  port_name(port).text);
	if (cma_address_is_any(peer) || (own->family == AF_INET && cma_address_is_any(own)))
		return cma_refuse(
			why, CM_REJ_CONSUMER, "loopback-address",
			"the request is from %s to %s, and Linux does not connect such addresses over InfiniBand; use the name %s, or its address on %s",
			cma_address_name(peer).text, cma_address_name(own).text,
			host_at(netdev->host)->name, netdev->name);
	if (!cma_address_route(peer, netdev->host, netdev))
		return cma_refuse(why, CM_REJ_CONSUMER, "not-in-fabric",
				  "the request is from %s, which is not in a network of %s",
				  cma_address_name(peer).text, netdev->name);
	return 0;
}

static int check_path(const struct port *port, const struct ibv_path_record *path,
		      struct cause *why)
{
	const struct ib_gid *sgid = (const struct ib_gid *)&path->sgid;

	if (!cma_port_has_gid(port, sgid))
		return cma_refuse(why, -EINVAL, "wrong-gid", "%s does not have the path's GID, %s",
				  port_name(port).text, cma_gid_name(sgid).text);
	return cma_pkey_index(port, be16_to_cpu(path->pkey), why);
}

static int check_connect(const struct cma_id *id, const struct cm_offer *offer, struct cause *why)
{
	size_t room = is_datagram(id) ? CM_SIDR_REQ_PRIVATE_BYTES : CM_REQ_PRIVATE_BYTES;

	if (id->state != CMA_HAS_ROUTE)
		return cma_wrong_state(id, "have just resolved its route", why);
	if (port_is_ethernet(id->port) && cma_roce_check_source(id, why))
		return -EINVAL;
	if (!is_datagram(id) && id->qp_type != IBV_QPT_RC && id->qp_type != IBV_QPT_UC &&
	    id->qp_type != IBV_QPT_XRC_SEND)
		return cma_refuse(why, -EINVAL, "wrong-qp-type", "a QP of type %u cannot connect",
				  id->qp_type);
	return check_private_data(offer->param.private_data_len, room - header_size(id),
				  is_datagram(id) ? "SIDR_REQ" : "REQ", why);
}

static struct cm_peer peer_of_path(const struct cma_id *id, u16 pkey_index)
{
	struct ib_uverbs_ah_attr ah = cma_path_to_ah(id, &id->path);
	struct cm_peer peer = {
		.port = port_id(id->port),
		.lid = ah.dlid,
		.pkey_index = pkey_index,
		.sl = ah.sl,
		.path_bits = ah.src_path_bits,
		.has_grh = port_is_ethernet(id->port),
		.gid_index = ah.grh.sgid_index,
		.traffic_class = ah.grh.traffic_class,
		.flow_label = ah.grh.flow_label,
	};

	memcpy(&peer.gid, ah.grh.dgid, sizeof(peer.gid));
	return peer;
}

int cma_connect(struct cma_id *id, const struct cm_offer *offer, struct cause *why)
{
	int pkey_index = check_connect(id, offer, why) ?: check_path(id->port, &id->path, why);
	struct ibv_path_record path = id->path;
	struct cm_offer whole;
	struct cm_peer peer;

	if (pkey_index < 0)
		return pkey_index;
	id->conn = cm_create(cma_cm_of(port_node(id->port)), id->qp_type, id);
	if (!id->conn)
		return -ENOMEM;
	peer = peer_of_path(id, pkey_index);
	path.service_id = cpu_to_be64(cma_service_id(id, &id->dst));
	whole = with_header(id, offer);
	id->state = CMA_CONNECTING;
	id->cause.rule[0] = '\0';
	return cm_connect(id->conn, &peer, &path, &whole);
}

static struct sockaddr_ib ib_address(const struct cma_id *id, const struct ib_gid *gid)
{
	struct sockaddr_ib address = { .sib_family = AF_IB, .sib_pkey = cpu_to_be16(id->pkey) };

	memcpy(&address.sib_addr, gid, sizeof(*gid));
	return address;
}

/* The passive end's id for a request. */
static struct cma_id *adopt(const struct cma_id *listener, struct cm_conn *conn)
{
	struct cma_id *id =
		cma_create(listener->host, listener->pid, listener->port_space, conn->qp_type);
	struct port *port = port_at(conn->peer.port);
	struct ib_gid sgid = port_gid(port, conn->peer.gid_index);

	if (!id)
		return NULL;
	gid_hold(&id->source, port, conn->peer.gid_index);
	id->dgid = conn->peer.gid;
	id->handler = listener->handler;
	id->state = CMA_CONNECTING;
	id->has_path = !is_datagram(id);
	if (id->has_path) {
		id->path = conn->path;
		memcpy(&sgid, &conn->path.sgid, sizeof(sgid));
		memcpy(&id->dgid, &conn->path.dgid, sizeof(id->dgid));
	}
	cma_attach(id, port, &sgid, be16_to_cpu(conn->path.pkey));
	id->src.ib = ib_address(id, &id->sgid);
	id->src.ib.sib_sid = conn->path.service_id;
	id->src.ib.sib_sid_mask = cpu_to_be64(UINT64_MAX);
	id->dst.ib = ib_address(id, &id->dgid);
	return id;
}

static void put_private_data(struct cma_event *event, bool datagram, const u8 *data, size_t size)
{
	struct rdma_ucm_conn_param *conn = &event->resp.param.conn;
	struct rdma_ucm_ud_param *ud = &event->resp.param.ud;
	u8 *to = datagram ? ud->private_data : conn->private_data;

	memset(mempcpy(to, data, size), 0, RDMA_MAX_PRIVATE_DATA - size);
	*(datagram ? &ud->private_data_len : &conn->private_data_len) = size;
}

/* Returns whether the listener's backlog has room. */
static bool announce(struct cma_id *listener, struct cma_id *id, const struct cm_offer *offer)
{
	struct cma_event event = {
		.resp = { .event = CMA_CONNECT_REQUEST, .ece = offer->ece },
		.request = id,
	};

	if (!is_datagram(id))
		event.resp.param.conn = offer->param;
	put_private_data(&event, is_datagram(id), offer->param.private_data + header_size(id),
			 offer->param.private_data_len - header_size(id));
	return listener->handler(listener, &event);
}

static int take_request(struct cm_conn *conn, const struct cm_offer *offer, struct cause *why)
{
	union cma_address own = { .ib = { 0 } }, peer = own;
	const struct netdev *netdev = netdev_of_request(conn);
	struct cma_id *listener = NULL, *id;
	int reason;

	read_header(conn, netdev, offer, &own, &peer);
	reason = cma_find_listener(conn, &own, &listener, why);
	if (reason == CM_REJ_INVALID_SERVICE_ID)
		return reason;
	if (conn->qp_type != IBV_QPT_UD &&
	    check_path(port_at(conn->peer.port), &conn->path, why) < 0)
		return CM_REJ_INVALID_GID;
	if (offer->param.private_data[0])
		return cma_refuse(why, CM_REJ_CONSUMER, "bad-address",
				  "the request's private data starts with version %u, not 0",
				  offer->param.private_data[0]);
	if ((own.family && check_addresses(conn, netdev, &own, &peer, why)) || reason)
		return CM_REJ_CONSUMER;
	if (listener->qp_type && listener->qp_type != conn->qp_type)
		return cma_refuse(why, CM_REJ_CONSUMER, "wrong-qp-type",
				  "process %d listens for QPs of type %u, and this needs type %u",
				  pid_local(listener->pid), listener->qp_type, conn->qp_type);

	id = adopt(listener, conn);
	if (!id)
		return CM_DROP_REQUEST;
	if (listener->src.family != AF_IB) {
		id->src = own;
		id->dst = peer;
		id->netdev = netdev;
	}
	if (!announce(listener, id, offer)) {
		cma_destroy(id);
		cause_set(why, "backlog-full", "process %d on %s has a full backlog on %s",
			  pid_local(listener->pid), host_at(listener->host)->name,
			  cma_service_name(be64_to_cpu(conn->path.service_id)).text);
		cma_record(listener, FAILURE_DROP, "connection request", "dropped", why);
		return CM_DROP_REQUEST;
	}
	id->conn = conn;
	conn->owner = id;
	return 0;
}

int cma_on_request(struct cm_conn *conn, const struct cm_offer *offer)
{
	struct cause cause = { 0 };
	int verdict = take_request(conn, offer, &cause);

	cma_explain_to_peer(conn, &cause);
	return verdict;
}

static void on_sidr_reply(struct cma_id *id, const struct cm_event *heard)
{
	const struct rdma_ucm_conn_param *param = &heard->offer.param;
	struct cma_event event = { .resp = { .event = CMA_UNREACHABLE, .status = heard->status } };

	put_private_data(&event, true, param->private_data, param->private_data_len);
	if (heard->status) {
		cma_explain_rejection(id, heard->status);
		cma_fail(id, "rdma_connect", &event);
	} else if (cma_settle_qkey(id, param->qkey)) {
		cause_set(&id->cause, "wrong-qkey", "the peer's Q_Key is %#x, and the id's is %#x",
			  param->qkey, id->qkey);
		cma_fail(id, "rdma_connect", CMA_EVENT(CMA_ADDR_ERROR, -EINVAL));
	} else {
		event.resp.event = CMA_ESTABLISHED;
		event.resp.param.ud.ah_attr = cma_path_to_ah(id, &id->path);
		event.resp.param.ud.qp_num = param->qp_num;
		event.resp.param.ud.qkey = param->qkey;
		id->handler(id, &event);
	}
}

void cma_on_event(struct cm_conn *conn, const struct cm_event *heard)
{
	struct cma_id *id = conn->owner;
	const char *verb = id->binding ? "rdma_connect" : "rdma_accept";
	struct cma_event event = { .resp = { .status = heard->status,
					     .param.conn = heard->offer.param,
					     .ece = heard->offer.ece } };

	switch (heard->type) {
	case CM_EVENT_REPLY:
		event.resp.event = CMA_CONNECT_RESPONSE;
		id->handler(id, &event);
		break;
	case CM_EVENT_ESTABLISHED:
		cma_tell(id, CMA_ESTABLISHED);
		break;
	case CM_EVENT_REJECTED:
		event.resp.event = CMA_REJECTED;
		cma_explain_rejection(id, heard->status);
		cma_fail(id, verb, &event);
		break;
	case CM_EVENT_NO_ANSWER:
		cma_explain_silence(id);
		cma_fail(id, verb, CMA_EVENT(CMA_UNREACHABLE, heard->status));
		break;
	case CM_EVENT_DISCONNECTED:
		id->state = CMA_CLOSING;
		if (!heard->status) {
			cma_tell(id, CMA_DISCONNECTED);
			break;
		}
		cma_explain_silence(id);
		cma_fail(id, "rdma_disconnect", CMA_EVENT(CMA_DISCONNECTED, heard->status));
		break;
	case CM_EVENT_TIMEWAIT_EXIT:
		if (id->state == CMA_CLOSING)
			cma_tell(id, CMA_TIMEWAIT_EXIT);
		break;
	case CM_EVENT_SIDR_REPLY:
		on_sidr_reply(id, heard);
		break;
	}
}

static bool is_in_handshake(const struct cm_conn *conn)
{
	return conn->state == CM_REQ_SENT || conn->state == CM_REQ_RCVD ||
	       conn->state == CM_REP_SENT || conn->state == CM_REP_RCVD ||
	       conn->state == CM_SIDR_REQ_RCVD;
}

/* @deed completes "process 7 on host1". */
static void own_up(const struct cma_id *id, const char *rule, const char *deed)
{
	struct cause cause;

	if (!is_in_handshake(id->conn))
		return;
	cause_set(&cause, rule, "process %d on %s %s", pid_local(id->pid), host_at(id->host)->name,
		  deed);
	cma_explain_to_peer(id->conn, &cause);
}

static int no_request(const struct cma_id *id, struct cause *why)
{
	/* A program is not told if the peer gives up before it has accepted. */
	if (id->conn && id->cause.rule[0]) {
		*why = id->cause;
		return -EINVAL;
	}
	return cma_wrong_state(id, "have a request or a response to answer", why);
}

static int answer(struct cma_id *id, const struct cm_offer *offer, struct cause *why)
{
	size_t room = is_datagram(id) ? CM_SIDR_REP_PRIVATE_BYTES : CM_REP_PRIVATE_BYTES;
	struct cm_offer own = { 0 };
	int err;

	if (offer->param.valid)
		own = *offer;
	else if (!is_datagram(id))
		return cm_confirm(id->conn) ? no_request(id, why) : 0;
	err = check_private_data(own.param.private_data_len, room,
				 is_datagram(id) ? "SIDR_REP" : "REP", why);
	if (err)
		return err;
	if (is_datagram(id)) {
		if (cma_settle_qkey(id, id->src.family == AF_IB ? own.param.qkey : 0))
			return -EINVAL;
		own.param.qkey = id->qkey;
	}
	return cm_accept(id->conn, &own) ? no_request(id, why) : 0;
}

int cma_accept(struct cma_id *id, const struct cm_offer *offer, struct cause *why)
{
	int err;

	if (id->state != CMA_CONNECTING)
		return no_request(id, why);
	err = answer(id, offer, why);
	if (err) {
		own_up(id, "accept-failed", "failed in rdma_accept()");
		cm_reject(id->conn, CM_REJ_CONSUMER, NULL, 0);
	}
	return err;
}

int cma_reject(struct cma_id *id, enum cm_rej_reason reason, const void *data, size_t size,
	       struct cause *why)
{
	size_t room = is_datagram(id) ? CM_SIDR_REP_PRIVATE_BYTES : CM_REJ_PRIVATE_BYTES;
	int err = check_private_data(size, room, is_datagram(id) ? "SIDR_REP" : "REJ", why);

	if (err || !id->conn)
		return -EINVAL;
	own_up(id, "rejected-by-peer", "called rdma_reject()");
	return cm_reject(id->conn, reason, data, size);
}

int cma_notify(struct cma_id *id, enum ibv_event_type event)
{
	if (!id->conn || event != IBV_EVENT_COMM_EST)
		return -EINVAL;
	return cm_notify_established(id->conn);
}

int cma_disconnect(struct cma_id *id)
{
	if (!id->conn)
		return -EINVAL;
	/* Linux reports success in any state, and programs disconnect twice. */
	cm_disconnect(id->conn);
	return 0;
}

void cma_close_conn(struct cma_id *id)
{
	if (!id->conn)
		return;
	own_up(id, "peer-gave-up", "destroyed its id, or exited, during the handshake");
	cm_destroy(id->conn);
	id->conn = NULL;
}
