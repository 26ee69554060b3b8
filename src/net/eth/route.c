#include "net/eth/route.h"

#include "net/counters.h"
#include "net/eth/forwarding.h"
#include "net/eth/gid_table.h"
#include "net/eth/interface.h"
#include "net/eth/real.h"

/* VRRP's, which many switches may share. */
const u8 eth_gateway_mac[ETH_MAC_BYTES] = { 0x00, 0x00, 0x5e, 0x00, 0x01, 0x01 };

/* A switch sees the addresses and UDP ports of RoCE v2, and of v1 only the MACs. */
static u64 flow_hash(const struct net_header *net)
{
	const struct net_addr *ends[] = { &net->src, &net->dst };
	u64 hash = net->network == NETWORK_ROCE_V1 ? 0 : net->udp_sport;

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		u64 mac = 0;

		memcpy(&mac, ends[i]->mac, ETH_MAC_BYTES);
		if (net->network == NETWORK_ROCE_V1)
			hash = eth_hash(hash, mac);
		else
			hash = eth_hash(eth_hash(hash, be64_to_cpu(ends[i]->gid.prefix)),
					be64_to_cpu(ends[i]->gid.guid));
	}
	return hash;
}

static bool is_link_local(const struct ib_gid *gid)
{
	struct in6_addr ip = ip_of_gid(gid);

	return IN6_IS_ADDR_LINKLOCAL(&ip);
}

/* What the gateway makes of a packet. Returns ROUTE_ARRIVED if it sends it on, to *@to. */
static enum route_end route_by_ip(const struct net_header *net, const struct netdev **to)
{
	struct in6_addr ip = ip_of_gid(&net->dst.gid);

	if (net->network == NETWORK_ROCE_V1)
		return ROUTE_V1_AT_ROUTER;
	if (is_link_local(&net->src.gid) || is_link_local(&net->dst.gid))
		return ROUTE_LINK_LOCAL_AT_ROUTER;
	if (net->hop_limit <= 1)
		return ROUTE_HOP_LIMIT;
	*to = netdev_with_address(&ip);
	return *to && netdev_has_gateway_to(*to, &ip) ? ROUTE_ARRIVED : ROUTE_NO_ENTRY;
}

static enum route_end switch_by_mac(const struct port *from, const struct netdev *to)
{
	if (!to)
		return ROUTE_NO_ENTRY;
	return to->rail == netdev_of_port(from)->rail ? ROUTE_ARRIVED : ROUTE_OTHER_RAIL;
}

/* From the first switch, which it has entered by @at. */
static bool cross_switches(struct route *route, const struct port *at, const struct port *to,
			   const struct net_header *net)
{
	const u64 hash = flow_hash(net);
	const struct node *leaf = eth_next_switch(to);

	while (at != to) {
		const struct port *out = NULL;

		if (leaf)
			out = port_node(at) == leaf ? port_at(to->peer) :
						      eth_forward(port_node(at), leaf, hash);
		if (!out)
			return route_stop(route, at,
					  leaf && net->is_routed ? ROUTE_RAIL_APART :
								   ROUTE_NO_ENTRY);
		if (route->hops == ROUTE_MAX_HOPS)
			return route_stop(route, out, ROUTE_LOOP);
		route->out[route->hops++] = port_id(out);
		at = port_at(out->peer);
	}
	route->mtu = min(route->mtu, to->mtu);
	return route_stop(route, to, ROUTE_ARRIVED);
}

/* Linux compares the families only of unicasts, but a v2 packet has one IP header for both. */
static bool mixes_families(const struct net_header *net)
{
	struct in6_addr to = ip_of_gid(&net->dst.gid);

	return ip_is_multicast(&to) && net->network != NETWORK_ROCE_V1 &&
	       (net->network == NETWORK_IPV4) != (ip_family(&to) == AF_INET);
}

bool eth_find_route(struct route *route, const struct port *from, const struct net_header *net,
		    u16 pkey)
{
	const struct netdev *to = net->is_routed ? NULL : eth_with_mac(net->dst.mac);
	const struct port *at = port_at(from->peer);
	enum route_end end;

	route->to = net->dst;
	route->first = port_id(from);
	route->sl = net->sl;
	route->hops = 0;
	route->mtu = from->mtu;
	route->is_remote = false;
	if (net->has_no_source)
		return route_stop(route, from, ROUTE_NO_SOURCE);
	if (mixes_families(net))
		return route_stop(route, from, ROUTE_MIXED_FAMILIES);
	if (network_is_real())
		return real_find_route(route, from, net);
	if (to && to->port == port_id(from))
		return route_stop(route, from, ROUTE_ARRIVED);
	if (from->state != PORT_ACTIVE)
		return route_stop(route, from, ROUTE_PORT_DOWN);

	route->out[route->hops++] = port_id(from);
	if (!node_forwards(port_node(at))) {
		route->mtu = min(route->mtu, at->mtu);
		return route_stop(route, at,
				  to && to->port == from->peer ? ROUTE_ARRIVED : ROUTE_WRONG_PORT);
	}
	end = net->is_routed ? route_by_ip(net, &to) : switch_by_mac(from, to);
	if (end != ROUTE_ARRIVED)
		return route_stop(route, at, end);
	return cross_switches(route, at, port_at(to->port), net);
}

bool eth_find_link(struct route *route, const struct port *from, const struct port *to)
{
	struct net_header net = { .network = NETWORK_ROCE_V1 };

	memcpy(net.dst.mac, netdev_of_port(to)->hardware, ETH_MAC_BYTES);
	return eth_find_route(route, from, &net, IB_PKEY_DEFAULT);
}

bool eth_find_sample_route(struct route *route, const struct port *from, const struct port *to)
{
	const struct netdev *own = netdev_of_port(from), *other = netdev_of_port(to);
	struct net_header net = {
		.src.gid = gid_of_ip(&own->addresses->ip),
		.dst.gid = gid_of_ip(&other->addresses->ip),
		.hop_limit = UINT8_MAX,
		.network = NETWORK_IPV4,
		.is_routed = own->rail != other->rail,
		.udp_sport = ROCE_V2_MIN_SOURCE_PORT,
	};

	memcpy(net.dst.mac, other->hardware, ETH_MAC_BYTES);
	return eth_find_route(route, from, &net, IB_PKEY_DEFAULT);
}

/* Switches do not snoop on IGMP, so a multicast floods its link, along a tree of shortest paths. */
struct flood {
	const struct node *root;
	u16 rail, vlan;
	u64 bytes;
	void (*arrive)(const struct port *port, void *arg);
	void *arg;
};

static bool floods(const struct flood *packet, const struct port *out)
{
	const struct port *in = port_at(out->peer);
	const struct netdev *netdev;

	if (out->state != PORT_ACTIVE)
		return false;
	if (node_forwards(port_node(in)))
		return eth_forward(port_node(in), packet->root, 0) == in;
	netdev = eth_vlan_of(in, packet->vlan);
	return netdev && netdev->rail == packet->rail;
}

static void flood(const struct flood *packet, const struct port *out, unsigned int hops)
{
	const struct port *in = port_at(out->peer);

	counters_cross(out, 1, packet->bytes);
	counter_add(out, COUNTER_MULTICAST_XMIT_PACKETS, 1);
	counter_add(in, COUNTER_MULTICAST_RCV_PACKETS, 1);
	if (!node_forwards(port_node(in))) {
		packet->arrive(in, packet->arg);
		return;
	}
	for_each_port(next, port_node(in))
		if (next != in && hops < ROUTE_MAX_HOPS && floods(packet, next))
			flood(packet, next, hops + 1);
}

void eth_multicast(const struct port *from, const struct net_header *net, u16 pkey, u64 bytes,
		   void (*arrive)(const struct port *port, void *arg), void *arg)
{
	const struct flood packet = {
		eth_next_switch(from), netdev_of_port(from)->rail, net->vlan, bytes, arrive, arg,
	};

	if (from->state == PORT_ACTIVE && !net->has_no_source)
		flood(&packet, from, 1);
}
