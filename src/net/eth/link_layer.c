/* Ethernet, where a packet goes by its MAC and its IP address. */
#include "net/link_layer.h"

#include "net/eth/gid_table.h"
#include "net/eth/interface.h"
#include "net/eth/route.h"

/* No switch marks congestion, so no packet says that it may be marked. */
#define ECN_BITS 3

static struct gid_entry source_of(const struct port *port, const struct path *av)
{
	return av->sgid_index < port->gid_table_len ? port_gid_entry(port, av->sgid_index) :
						      (struct gid_entry){};
}

static enum network_type network_of(const struct gid_entry *source)
{
	struct in6_addr ip = ip_of_gid(&source->gid);

	if (source->type != GID_TYPE_ROCE_V2)
		return NETWORK_ROCE_V1;
	return ip_family(&ip) == AF_INET ? NETWORK_IPV4 : NETWORK_IPV6;
}

static void address(struct net_header *net, const struct port *from, const struct path *av)
{
	struct gid_entry source = source_of(from, av);

	*net = (struct net_header){
		.src.gid = source.gid,
		.dst.gid = av->dgid,
		.flow_label = av->flow_label,
		.sl = av->sl & 7,
		.traffic_class = av->traffic_class,
		.hop_limit = av->hop_limit,
		.has_grh = true,
		.network = network_of(&source),
		.is_routed = !memcmp(av->dmac, eth_gateway_mac, ETH_MAC_BYTES),
		.has_no_source = !source.valid,
		.vlan = source.vlan,
		.udp_sport = av->udp_sport,
	};
	if (source.type == GID_TYPE_ROCE_V2)
		net->traffic_class &= ~ECN_BITS;
	if (net->network == NETWORK_IPV4)
		net->flow_label = 0;
	memcpy(net->src.mac, netdev_of_port(from)->hardware, ETH_MAC_BYTES);
	memcpy(net->dst.mac, av->dmac, ETH_MAC_BYTES);
}

static u32 overhead(const struct net_header *net)
{
	return ETH_HEADER_BYTES + (net->vlan ? ETH_VLAN_TAG_BYTES : 0) +
	       roce_network_bytes(net->network) + IB_BTH_BYTES + IB_ICRC_BYTES + ETH_FCS_BYTES;
}

static enum gid_type gid_type_of(const struct net_header *net)
{
	return net->network == NETWORK_ROCE_V1 ? GID_TYPE_ROCE_V1 : GID_TYPE_ROCE_V2;
}

static int find_destination(const struct net_header *net, const struct port *at, struct cause *why)
{
	int index = roce_gid_find(at, &net->dst.gid, gid_type_of(net), net->vlan);

	if (index >= 0)
		return index;
	if (port_find_gid(at, &net->dst.gid) >= 0)
		cause_set(why, "wrong-vlan",
			  "the frame has %s VLAN tag (%u), and %s has %s elsewhere",
			  net->vlan ? "a" : "no", net->vlan, port_name(at).text,
			  roce_gid_name(&net->dst.gid).text);
	else
		cause_set(why, "wrong-gid", "the packet is for %s, which %s does not have",
			  roce_gid_name(&net->dst.gid).text, port_name(at).text);
	return -ENOENT;
}

/* A QP answers from its own entry, so the sender must have used that, and its RoCE version. */
static bool is_from(const struct net_header *net, const struct port *at, const struct path *av)
{
	struct gid_entry own = source_of(at, av);

	return own.valid && own.type == gid_type_of(net) && own.vlan == net->vlan &&
	       ib_gid_equal(&own.gid, &net->dst.gid) && ib_gid_equal(&av->dgid, &net->src.gid);
}

static void explain_stranger(const struct net_header *net, const struct port *at,
			     const struct path *av, const char *qp, struct cause *why)
{
	int fitting = roce_gid_find(at, &net->dst.gid, gid_type_of(net), net->vlan);
	struct gid_entry own = source_of(at, av);

	if (!own.valid)
		cause_set(
			why, "stale-gid",
			"%s has sgid_index %u, which has been empty since %s left it; %s is now at %d",
			qp, av->sgid_index, roce_gid_name(&own.gid).text,
			roce_gid_name(&net->dst.gid).text, fitting);
	else if (!ib_gid_equal(&av->dgid, &net->src.gid))
		cause_set(why, "wrong-gid", "%s is connected to %s, but this side sends from %s",
			  qp, roce_gid_name(&av->dgid).text, roce_gid_name(&net->src.gid).text);
	else if (own.type != gid_type_of(net))
		cause_set(
			why, "roce-version",
			"this side sends RoCE v%d, but %s has sgid_index %u, which is v%d; sgid_index %d there would match",
			roce_version(gid_type_of(net)), qp, av->sgid_index, roce_version(own.type),
			fitting);
	else
		cause_set(
			why, own.vlan == net->vlan ? "wrong-gid" : "wrong-vlan",
			"this side sends to %s, but %s has sgid_index %u (%s); sgid_index %d there would match",
			roce_gid_name(&net->dst.gid).text, qp, av->sgid_index,
			roce_entry_name(&own).text, fitting);
}

static u8 path_bits(const struct net_header *net, const struct port *at)
{
	return 0;
}

static bool is_multicast(const struct net_addr *addr)
{
	struct in6_addr ip = ip_of_gid(&addr->gid);

	return ip_is_multicast(&ip);
}

static struct name name(const struct net_addr *addr)
{
	return roce_gid_name(&addr->gid);
}

static const struct port *owner(const struct net_addr *addr)
{
	struct in6_addr ip = ip_of_gid(&addr->gid);
	const struct netdev *netdev = eth_with_mac(addr->mac) ?: netdev_with_address(&ip);

	return netdev ? port_at(netdev->port) : NULL;
}

/* It has a name so that a program which links an archive can ask for it. */
extern const struct link_layer eth_link_layer;

const struct link_layer eth_link_layer = {
	.type = LINK_LAYER_ETHERNET,
	.wrong_address_rule = "wrong-gid",
	.address = address,
	.overhead = overhead,
	.find_destination = find_destination,
	.is_from = is_from,
	.explain_stranger = explain_stranger,
	.path_bits = path_bits,
	.find_route = eth_find_route,
	.describe_end = eth_describe_end,
	.explain_mtu = eth_explain_mtu,
	.is_multicast = is_multicast,
	.multicast = eth_multicast,
	.name = name,
	.owner = owner,
};
LINK_LAYER(eth_link_layer);
