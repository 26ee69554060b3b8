/* Why a connection failed. */
#include "cma/private.h"
#include "net/eth/gid_table.h"
#include "net/link_layer.h"
#include "netdev/lanes.h"

/* @what is "packets" or "answers". */
static bool check_way(struct route *route, const struct port *from, const struct net_header *net,
		      u16 pkey, const char *what, struct cause *why)
{
	const struct link_layer *layer = link_layer_of(from);
	char end[256];

	if (layer->find_route(route, from, net, pkey))
		return true;
	return cma_refuse(why, false, "no-route", "%s from %s to %s are lost: %s", what,
			  port_name(from).text, layer->name(&net->dst).text,
			  layer->describe_end(route, end, sizeof(end)));
}

bool cma_check_route(const struct port *from, const struct mad_address *to, struct cause *why)
{
	u16 pkey = port_pkey(from, to->pkey_index);
	const struct port *last;
	struct net_header net;
	struct route route;

	if (mad_net_header(&net, from, to, why) ||
	    !check_way(&route, from, &net, pkey, "packets", why))
		return false;
	last = port_at(route.last);
	if (port_node(last)->type == NODE_CA && port_match_pkey(last, pkey) < 0)
		return cma_refuse(why, false, "wrong-partition",
				  "%s drops packets that have P_Key %#06x", port_name(last).text,
				  pkey);
	net = net_header_of_reply(&net);
	return check_way(&route, last, &net, pkey, "answers", why);
}

bool cma_check_neighbour(const struct netdev *own, const struct netdev *other, struct cause *why)
{
	return cma_check_route(port_at(own->port),
			       &(struct mad_address){ .lid = port_at(other->port)->lid }, why);
}

/* The node that the connection's messages reach, or NULL. */
static const struct node *peer_node(const struct cm_conn *conn)
{
	const struct mad_address to = cma_mad_address(&conn->peer);
	const struct port *from = port_at(conn->peer.port);
	struct net_header net;
	struct cause unused;
	struct route route;

	if (mad_net_header(&net, from, &to, &unused) ||
	    !link_layer_of(from)->find_route(&route, from, &net, port_pkey(from, to.pkey_index)))
		return NULL;
	return port_node(port_at(route.last));
}

static struct name peer_name(const struct cm_conn *conn)
{
	const struct node *node = peer_node(conn);

	if (node && node->type != NODE_CA && conn->peer.has_grh)
		return roce_gid_name(&conn->peer.gid);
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
	const struct mad_address to = cma_mad_address(&conn->peer);
	u16 sent = be16_to_cpu(conn->pending.mad_hdr.attr_id);
	const char *message = sent == UMAD_CM_ATTR_REQ	? "REQ" :
			      sent == UMAD_CM_ATTR_REP	? "REP" :
			      sent == UMAD_CM_ATTR_DREQ ? "DREQ" :
							  "SIDR_REQ";
	const char *answer = sent == UMAD_CM_ATTR_REP  ? "rdma_get_cm_event() or rdma_establish()" :
			     sent == UMAD_CM_ATTR_DREQ ? "rdma_disconnect() or rdma_destroy_id()" :
							 "rdma_accept() or rdma_reject()";

	if (!cma_check_route(port_at(conn->peer.port), &to, &id->cause) || id->cause.rule[0])
		return;
	if (fabric()->options.netdev &&
	    lanes_mads_were_refused(port_at(conn->peer.port)->node, &conn->peer.gid, &id->cause))
		return;
	cause_set(&id->cause, "no-answer",
		  "the %s was sent %u times: %s, or the program on %s did not call %s", message,
		  conn->retries + 1, conn->acknowledged ? "its answer was lost" : "all were lost",
		  peer_name(conn).text, answer);
}
