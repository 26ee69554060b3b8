/* InfiniBand, where a packet goes by its LIDs. */
#include "net/link_layer.h"

#include "net/ib/route.h"

#include <inttypes.h>
#include <stdio.h>

static u8 lmc_mask(const struct port *port)
{
	return BIT(port->lmc) - 1;
}

static void address(struct net_header *net, const struct port *from, const struct path *av)
{
	*net = (struct net_header){
		.src.lid = from->lid | (av->path_bits & lmc_mask(from)),
		.dst.lid = av->dlid,
		.sl = av->sl,
		.has_grh = av->is_global,
	};
	if (!av->is_global)
		return;
	net->src.gid = port_gid(from, av->sgid_index % from->gid_table_len);
	net->dst.gid = av->dgid;
	net->flow_label = av->flow_label;
	net->traffic_class = av->traffic_class;
	net->hop_limit = av->hop_limit;
}

static u32 overhead(const struct net_header *net)
{
	return IB_PACKET_OVERHEAD + (net->has_grh ? IB_GRH_BYTES : 0);
}

static int find_destination(const struct net_header *net, const struct port *at, struct cause *why)
{
	int index = port_find_gid(at, &net->dst.gid);

	if (index < 0)
		cause_set(why, "wrong-gid",
			  "the GRH is for GID %016" PRIx64 ":%016" PRIx64
			  ", which %s does not have",
			  be64_to_cpu(net->dst.gid.prefix), be64_to_cpu(net->dst.gid.guid),
			  port_name(at).text);
	return index;
}

static bool is_from(const struct net_header *net, const struct port *at, const struct path *av)
{
	return !((net->src.lid ^ av->dlid) & ~lmc_mask(at));
}

static u8 path_bits(const struct net_header *net, const struct port *at)
{
	return net->dst.lid & lmc_mask(at);
}

static bool find_route(struct route *route, const struct port *from, const struct net_header *net,
		       u16 pkey)
{
	return route_find_on_sl(route, from, net->dst.lid, pkey, net->sl);
}

static bool is_multicast(const struct net_addr *addr)
{
	return ib_lid_is_multicast(addr->lid);
}

static void multicast(const struct port *from, const struct net_header *net, u16 pkey, u64 bytes,
		      void (*arrive)(const struct port *port, void *arg), void *arg)
{
	route_multicast_on_sl(from, net->dst.lid, pkey, net->sl, bytes, arrive, arg);
}

static struct name name(const struct net_addr *addr)
{
	struct name text;

	snprintf(text.text, sizeof(text.text), is_multicast(addr) ? "LID %#x" : "LID %u",
		 addr->lid);
	return text;
}

static void explain_stranger(const struct net_header *net, const struct port *at,
			     const struct path *av, const char *qp, struct cause *why)
{
	cause_set(why, "wrong-lid", "%s is connected to %s, but this side has %s", qp,
		  name(&(struct net_addr){ .lid = av->dlid }).text, name(&net->src).text);
}

static void explain_mtu(const struct route *route, u32 mtu, struct cause *why)
{
	cause_set(why, "mtu-too-large",
		  "the path MTU is %u, but a link on the route to %s carries only %u", mtu,
		  name(&route->to).text, ib_mtu_bytes(route->mtu));
}

static const struct port *owner(const struct net_addr *addr)
{
	return lid_owner(addr->lid);
}

/* It has a name so that a program which links an archive can ask for it. */
extern const struct link_layer ib_link_layer;

const struct link_layer ib_link_layer = {
	.type = LINK_LAYER_INFINIBAND,
	.wrong_address_rule = "wrong-lid",
	.address = address,
	.overhead = overhead,
	.find_destination = find_destination,
	.is_from = is_from,
	.explain_stranger = explain_stranger,
	.path_bits = path_bits,
	.find_route = find_route,
	.describe_end = route_describe_end,
	.explain_mtu = explain_mtu,
	.is_multicast = is_multicast,
	.multicast = multicast,
	.name = name,
	.owner = owner,
};
LINK_LAYER(ib_link_layer);
