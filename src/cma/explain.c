/* Why a connection failed. */
#include "cma/private.h"
#include "net/ib/route.h"

bool cma_check_route(const struct port *from, u16 dlid, u16 pkey, struct cause *why)
{
	const struct port *to;
	struct route route;
	char end[200];

	if (!route_find(&route, from, dlid, pkey))
		return cma_refuse(why, false, "no-route", "packets from %s to LID %u are lost: %s",
				  port_name(from).text, dlid,
				  route_describe_end(&route, end, sizeof(end)));
	to = port_at(route.last);
	if (port_node(to)->type == NODE_CA && port_match_pkey(to, pkey) < 0)
		return cma_refuse(why, false, "wrong-partition",
				  "%s drops packets that have P_Key %#06x", port_name(to).text,
				  pkey);
	if (!route_find(&route, to, from->lid, pkey))
		return cma_refuse(why, false, "no-route", "answers from %s to LID %u are lost: %s",
				  port_name(to).text, from->lid,
				  route_describe_end(&route, end, sizeof(end)));
	return true;
}

bool cma_check_neighbour(const struct netdev *own, const struct netdev *other, struct cause *why)
{
	const struct port *from = port_at(own->port);

	return cma_check_route(from, port_at(other->port)->lid, port_pkey(from, 0), why);
}

static u16 pkey_of(const struct cm_conn *conn)
{
	return port_pkey(port_at(conn->peer.port), conn->peer.pkey_index);
}

/* The node that the connection's messages reach, or NULL. */
static const struct node *peer_node(const struct cm_conn *conn)
{
	struct route route;

	if (!route_find(&route, port_at(conn->peer.port), conn->peer.lid, pkey_of(conn)))
		return NULL;
	return port_node(port_at(route.last));
}

static struct name peer_name(const struct cm_conn *conn)
{
	const struct node *node = peer_node(conn);

	return node ? node_owner_name(node) : (struct name){ "the peer" };
}

void cma_explain_to_peer(const struct cm_conn *conn, const struct cause *cause)
{
	const struct node *node = peer_node(conn);
	struct cm_conn *peer = node ? cm_find(cma_cm_of(node), conn->remote_id) : NULL;

	if (peer && peer->owner)
		((struct cma_id *)peer->owner)->cause = *cause;
}

void cma_explain_rejection(struct cma_id *id, int reason)
{
	struct name peer = peer_name(id->conn);

	if (id->qp_type != IBV_QPT_UD && reason == CM_REJ_STALE_CONNECTION)
		cause_set(&id->cause, "stale-connection",
			  "%s still has an earlier connection to QP %#x", peer.text,
			  id->conn->local_qpn);
	else if (id->qp_type != IBV_QPT_UD && reason == CM_REJ_TIMEOUT)
		cause_set(&id->cause, "peer-gave-up",
			  "the program on %s destroyed its id, or exited, before it had an answer",
			  peer.text);
	else if (!id->cause.rule[0])
		cause_set(&id->cause, "rejected-by-peer", "%s refused, with reason %d", peer.text,
			  reason);
}

void cma_explain_silence(struct cma_id *id)
{
	const struct cm_conn *conn = id->conn;
	u16 sent = be16_to_cpu(conn->pending.mad_hdr.attr_id);
	const char *message = sent == UMAD_CM_ATTR_REQ	? "REQ" :
			      sent == UMAD_CM_ATTR_REP	? "REP" :
			      sent == UMAD_CM_ATTR_DREQ ? "DREQ" :
							  "SIDR_REQ";
	const char *answer = sent == UMAD_CM_ATTR_REP  ? "rdma_get_cm_event() or rdma_establish()" :
			     sent == UMAD_CM_ATTR_DREQ ? "rdma_disconnect() or rdma_destroy_id()" :
							 "rdma_accept() or rdma_reject()";

	if (!cma_check_route(port_at(conn->peer.port), conn->peer.lid, pkey_of(conn), &id->cause) ||
	    id->cause.rule[0])
		return;
	cause_set(&id->cause, "no-answer",
		  "the %s was sent %u times: %s, or the program on %s did not call %s", message,
		  conn->retries + 1, conn->acknowledged ? "its answer was lost" : "all were lost",
		  peer_name(conn).text, answer);
}
