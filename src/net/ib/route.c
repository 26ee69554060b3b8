#include "net/ib/route.h"

#include "net/counters.h"
#include "net/ib/forwarding.h"
#include "net/names.h"

#include <stdio.h>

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

static bool stop(struct route *route, const struct port *at, enum route_end end)
{
	route->last = port_id(at);
	route->end = end;
	return end == ROUTE_ARRIVED;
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

bool route_find(struct route *route, const struct port *from, u16 dlid, int pkey)
{
	const struct port *at = from;

	route->dlid = dlid;
	route->hops = 0;
	route->mtu = from->mtu;
	if (port_owns_lid(from, dlid))
		return stop(route, from, ROUTE_ARRIVED);

	for (;;) {
		const struct port *out = at;

		if (port_node(at)->type == NODE_SWITCH)
			out = forward(port_node(at), dlid);
		else if (route->hops)
			return stop(route, at,
				    port_owns_lid(at, dlid) ? ROUTE_ARRIVED : ROUTE_WRONG_LID);

		if (!out)
			return stop(route, at, ROUTE_NO_ENTRY);
		if (!out->num)
			return stop(route, out, ROUTE_ARRIVED);
		if (filters(out, out->enforce_outbound, pkey))
			return stop(route, out, ROUTE_FILTERED_OUTBOUND);
		if (!cable_carries(out, pkey))
			return stop(route, out, ROUTE_PORT_DOWN);
		if (route->hops == ROUTE_MAX_HOPS)
			return stop(route, out, ROUTE_LOOP);

		route->out[route->hops++] = port_id(out);
		route->mtu = min(route->mtu, out->mtu);
		at = port_at(out->peer);
		if (filters(at, at->enforce_inbound, pkey))
			return stop(route, at, ROUTE_FILTERED_INBOUND);
	}
}

void route_count(const struct route *route, u64 packets, u64 bytes)
{
	static const enum counter losses[] = {
		[ROUTE_PORT_DOWN] = COUNTER_XMIT_DISCARDS,
		[ROUTE_NO_ENTRY] = COUNTER_RCV_SWITCH_RELAY_ERRORS,
		[ROUTE_LOOP] = COUNTER_XMIT_DISCARDS,
		[ROUTE_WRONG_LID] = COUNTER_RCV_ERRORS,
		[ROUTE_FILTERED_INBOUND] = COUNTER_RCV_CONSTRAINT_ERRORS,
		[ROUTE_FILTERED_OUTBOUND] = COUNTER_XMIT_CONSTRAINT_ERRORS,
	};

	for (u32 i = 0; i < route->hops; i++)
		counters_cross(port_at(route->out[i]), packets, bytes);
	if (route->end != ROUTE_ARRIVED)
		counter_add(port_at(route->last), losses[route->end], packets);
}

/* A subnet manager takes such a port's LID out of the tables. */
static const struct port *find_downed_owner(u16 lid)
{
	for (u32 id = 1; id < fabric()->num_ports; id++)
		if (port_at(id)->state == PORT_DOWN && port_owns_lid(port_at(id), lid))
			return port_at(id);
	return NULL;
}

char *route_describe_end(const struct route *route, char *text, size_t size)
{
	static const char *const reasons[] = {
		[ROUTE_ARRIVED] = "its destination",
		[ROUTE_PORT_DOWN] = "whose link is not active",
		[ROUTE_NO_ENTRY] = "where the forwarding table has no entry for it",
		[ROUTE_LOOP] = "after going round in a loop",
		[ROUTE_WRONG_LID] = "which has another LID",
		[ROUTE_FILTERED_INBOUND] = "which does not admit the partition",
		[ROUTE_FILTERED_OUTBOUND] = "which does not admit the partition",
	};
	const struct port *last = port_at(route->last);
	bool down = route->end == ROUTE_PORT_DOWN && last->state == PORT_DOWN;
	const struct port *owner =
		route->end == ROUTE_NO_ENTRY ? find_downed_owner(route->dlid) : NULL;

	if (owner)
		snprintf(text, size, "the route to LID %u ends at %s, since the link of %s is down",
			 route->dlid, port_name(last).text, port_name(owner).text);
	else
		snprintf(text, size, "the route to LID %u ends at %s, %s", route->dlid,
			 port_name(last).text, down ? "whose link is down" : reasons[route->end]);
	return text;
}

struct flood {
	u16 mlid, pkey;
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
		if (next != in && port_mask_has(&mask, next->num))
			flood(packet, next, hops + 1);
}

void route_multicast(const struct port *from, u16 mlid, u16 pkey, u64 bytes,
		     void (*arrive)(const struct port *port, void *arg), void *arg)
{
	struct flood packet = { mlid, pkey, bytes, fabric()->num_ports, arrive, arg };

	flood(&packet, from, 0);
}
