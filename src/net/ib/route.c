#include "net/ib/route.h"

#include "net/counters.h"
#include "net/ib/forwarding.h"

/* A port sends data only when ACTIVE, and takes it from ARMED on. */
static bool cable_carries(const struct port *out, int pkey)
{
	if (!out->peer)
		return false;
	if (pkey == ROUTE_SMP)
		return out->state >= PORT_INIT;
	return out->state == PORT_ACTIVE && port_at(out->peer)->state >= PORT_ARMED;
}

static bool filters(const struct port *port, bool enforcing, int pkey)
{
	/* A switch lets a limited member's packets by: the destination judges membership. */
	return enforcing && pkey != ROUTE_SMP &&
	       port_match_pkey(port, pkey | IB_PKEY_FULL_MEMBER) < 0;
}

/* @in is the port that it entered the same node by, or that sends it. */
static bool discards(const struct port *in, const struct port *out, u8 sl)
{
	arena_ref table = load_acquire(&out->discarded_sls);
	const struct node *node = port_node(out);
	const u16 *sls = arena_at(table, (node->num_ports + 1) * sizeof(*sls));

	return table && sls[node->type == NODE_SWITCH ? in->num : 0] & BIT(sl);
}

/* The port that a switch forwards @dlid to, or NULL. */
static const struct port *forward(const struct node *node, u16 dlid)
{
	u8 num;

	if (port_owns_lid(node_port(node, 0), dlid))
		return node_port(node, 0);
	num = dlid <= node->lft_top ? lft_get(node, dlid) : LFT_NO_ROUTE;
	return num && num <= node->num_ports ? node_port(node, num) : NULL;
}

bool route_find_on_sl(struct route *route, const struct port *from, u16 dlid, int pkey, u8 sl)
{
	const struct port *at = from;

	route->to = (struct net_addr){ .lid = dlid };
	route->first = port_id(from);
	route->sl = sl;
	route->hops = 0;
	route->mtu = from->mtu;
	if (port_owns_lid(from, dlid))
		return route_stop(route, from, ROUTE_ARRIVED);

	for (;;) {
		const struct port *out = at;

		if (port_node(at)->type == NODE_SWITCH)
			out = forward(port_node(at), dlid);
		else if (route->hops)
			return route_stop(route, at,
					  port_owns_lid(at, dlid) ? ROUTE_ARRIVED :
								    ROUTE_WRONG_PORT);

		if (!out)
			return route_stop(route, at, ROUTE_NO_ENTRY);
		if (!out->num)
			return route_stop(route, out, ROUTE_ARRIVED);
		if (filters(out, out->enforce_outbound, pkey))
			return route_stop(route, out, ROUTE_FILTERED_OUTBOUND);
		if (!cable_carries(out, pkey))
			return route_stop(route, out, ROUTE_PORT_DOWN);
		if (pkey != ROUTE_SMP && discards(at, out, sl))
			return route_stop(route, out, ROUTE_NO_DATA_VL);
		if (route->hops == ROUTE_MAX_HOPS)
			return route_stop(route, out, ROUTE_LOOP);

		route->out[route->hops++] = port_id(out);
		route->mtu = min(route->mtu, out->mtu);
		at = port_at(out->peer);
		if (filters(at, at->enforce_inbound, pkey))
			return route_stop(route, at, ROUTE_FILTERED_INBOUND);
	}
}

struct flood {
	u16 mlid, pkey;
	u8 sl;
	u64 bytes;
	u32 budget; /* cables left to cross: a looped tree must end too */
	void (*arrive)(const struct port *port, void *arg);
	void *arg;
};

static void flood(struct flood *packet, const struct port *out, unsigned int hops)
{
	const struct port *in = port_at(out->peer);
	struct port_mask mask;

	if (!cable_carries(out, packet->pkey) || hops == ROUTE_MAX_HOPS || !packet->budget ||
	    filters(out, out->enforce_outbound, packet->pkey))
		return;
	packet->budget--;
	counters_cross(out, 1, packet->bytes);
	counter_add(out, COUNTER_MULTICAST_XMIT_PACKETS, 1);
	counter_add(in, COUNTER_MULTICAST_RCV_PACKETS, 1);

	if (port_node(in)->type != NODE_SWITCH) {
		packet->arrive(in, packet->arg);
		return;
	}
	if (filters(in, in->enforce_inbound, packet->pkey))
		return;
	mask = mft_get(port_node(in), packet->mlid);
	for_each_port(next, port_node(in))
		if (next != in && port_mask_has(&mask, next->num) &&
		    !discards(in, next, packet->sl))
			flood(packet, next, hops + 1);
}

void route_multicast_on_sl(const struct port *from, u16 mlid, u16 pkey, u8 sl, u64 bytes,
			   void (*arrive)(const struct port *port, void *arg), void *arg)
{
	struct flood packet = { mlid, pkey, sl, bytes, fabric()->num_ports, arrive, arg };

	if (!discards(from, from, sl))
		flood(&packet, from, 0);
}
