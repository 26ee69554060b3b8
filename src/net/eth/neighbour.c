#include "net/eth/neighbour.h"

#include "net/eth/forwarding.h"
#include "net/eth/gid_table.h"
#include "net/eth/interface.h"
#include "net/eth/real.h"
#include "net/eth/route.h"

#include <stdio.h>

#define refuse(why, err, ...) (cause_set(why, __VA_ARGS__), err)

static void map_multicast(const struct in6_addr *ip, u8 *mac)
{
	const u8 *group = &ip->s6_addr[12];
	const u8 ipv4[] = { 0x01, 0x00, 0x5e, group[1] & 0x7f, group[2], group[3] };
	const u8 ipv6[] = { 0x33, 0x33, group[0], group[1], group[2], group[3] };

	memcpy(mac, ip_family(ip) == AF_INET ? ipv4 : ipv6, ETH_MAC_BYTES);
}

static void map_link_local(const struct in6_addr *ip, u8 *mac)
{
	const u8 *id = &ip->s6_addr[8];
	const u8 bytes[] = { id[0] ^ 2, id[1], id[2], id[5], id[6], id[7] };

	memcpy(mac, bytes, sizeof(bytes));
}

/* A port's link-local address is on each of its VLANs too. Returns the one on @vlan, if it can. */
static const struct netdev *owner_of(const struct in6_addr *ip, u16 vlan)
{
	const struct netdev *owner = netdev_with_address(ip);
	const struct netdev *on_vlan = owner ? eth_vlan_of(port_at(owner->port), vlan) : NULL;

	return on_vlan && netdev_has_address(on_vlan, ip) ? on_vlan : owner;
}

static struct name vlan_name(u16 vlan)
{
	struct name name = { "no VLAN" };

	if (vlan)
		snprintf(name.text, sizeof(name.text), "VLAN %u", vlan);
	return name;
}

/* Whether @ip would answer on @own's link. */
static bool answers(const struct netdev *own, const struct netdev *other, const struct in6_addr *ip,
		    struct cause *why)
{
	struct route route;
	char end[200];

	if (!other)
		return refuse(why, false, "no-such-host",
			      "no interface that is up has the address %s", ip_name(ip).text);
	if (other->vlan != own->vlan)
		return refuse(why, false, "wrong-vlan", "%s is on %s of %s, with %s, but %s has %s",
			      ip_name(ip).text, other->name, host_at(other->host)->name,
			      vlan_name(other->vlan).text, own->name, vlan_name(own->vlan).text);
	if (eth_find_link(&route, port_at(own->port), port_at(other->port)))
		return true;
	route.to.gid = gid_of_ip(ip);
	return refuse(why, false, route_rule(&route), "the neighbour does not answer: %s",
		      eth_describe_end(&route, end, sizeof(end)));
}

static int ask_gateway(const struct netdev *own, const struct in6_addr *ip, u8 *mac,
		       struct cause *why)
{
	const struct port *port = port_at(own->port);

	if (!eth_next_switch(port))
		return refuse(why, -ETIMEDOUT, own->carrier ? "wrong-rail" : "link-down",
			      "%s is not in the subnet of %s, and no gateway answers: %s %s",
			      ip_name(ip).text, own->name, port_name(port).text,
			      own->carrier ? "is cabled to no switch" : "is down");
	memcpy(mac, eth_gateway_mac, ETH_MAC_BYTES);
	return 0;
}

int eth_find_neighbour(const struct netdev *own, const struct in6_addr *ip, u8 mac[ETH_MAC_BYTES],
		       struct cause *why)
{
	const struct ip_route route = netdev_route(own, ip);
	const struct netdev *other;

	if (ip_is_multicast(ip)) {
		map_multicast(ip, mac);
		return 0;
	}
	/* The kernel finds a real neighbour, when there is a packet for it. */
	if (network_is_real()) {
		memset(mac, 0, ETH_MAC_BYTES);
		return 0;
	}
	if (route.by_gateway)
		return ask_gateway(own, ip, mac, why);

	other = owner_of(ip, own->vlan);
	/* IPv4 takes any destination to be on the link of an interface that it is told to use. */
	if (!route.source && ip_family(ip) == AF_INET6) {
		if (!other || answers(own, other, ip, why))
			cause_set(why, "no-route", "%s has no route to %s", own->name,
				  ip_name(ip).text);
		return -ENETUNREACH;
	}
	if (!answers(own, other, ip, why))
		return -ETIMEDOUT;
	memcpy(mac, other->hardware, ETH_MAC_BYTES);
	return 0;
}

static const char *family_name(const struct in6_addr *ip)
{
	return ip_family(ip) == AF_INET ? "IPv4" : "IPv6";
}

static int resolve(const struct gid_entry *source, struct path *av, bool sets_hop_limit,
		   struct cause *why)
{
	struct in6_addr from = ip_of_gid(&source->gid), to = ip_of_gid(&av->dgid);
	int err;

	if (ip_is_multicast(&to)) {
		map_multicast(&to, av->dmac);
		return 0;
	}
	if (IN6_IS_ADDR_LINKLOCAL(&to) && source->type == GID_TYPE_ROCE_V1) {
		map_link_local(&to, av->dmac);
		return 0;
	}
	if (IN6_IS_ADDR_UNSPECIFIED(&to))
		return refuse(
			why, ip_family(&from) == AF_INET ? -EINVAL : -ENETUNREACH, "no-dgid",
			"the dgid is all zeros: the peer may have read an empty entry of its GID table");
	if (ip_family(&from) != ip_family(&to))
		return refuse(why, -EINVAL, "mixed-families",
			      "sgid_index %u is %s (%s), but the dgid, %s, is %s", av->sgid_index,
			      family_name(&from), ip_name(&from).text, ip_name(&to).text,
			      family_name(&to));
	err = eth_find_neighbour(netdev_at(source->netdev), &to, av->dmac, why);
	if (!err && sets_hop_limit)
		av->hop_limit = IP_DEFAULT_HOP_LIMIT;
	return err;
}

static bool reaches(const struct port *port, u8 index, const struct ib_gid *dgid)
{
	struct gid_entry source = port_gid_entry(port, index);
	struct path av = { .dgid = *dgid, .sgid_index = index };
	struct net_header net;
	struct cause unused;
	struct route route;

	if (!source.valid || !source.netdev || source.type != GID_TYPE_ROCE_V2 ||
	    resolve(&source, &av, true, &unused))
		return false;
	link_layer_of(port)->address(&net, port, &av);
	return eth_find_route(&route, port, &net, IB_PKEY_DEFAULT);
}

/* Of the entries that would work, one in the destination's own subnet; else the first; else -1. */
static int best_index(const struct port *port, const struct ib_gid *dgid)
{
	struct in6_addr to = ip_of_gid(dgid);
	int first = -1;

	for (int i = 0; i < port->gid_table_len; i++) {
		struct gid_entry entry = port_gid_entry(port, i);
		struct in6_addr from = ip_of_gid(&entry.gid);
		struct ip_route route;

		if (!reaches(port, i, dgid) ||
		    IN6_IS_ADDR_LINKLOCAL(&from) != IN6_IS_ADDR_LINKLOCAL(&to))
			continue;
		route = netdev_route(netdev_at(entry.netdev), &to);
		if (route.source && !route.by_gateway && ip_prefix_contains(route.source, &from))
			return i;
		first = first < 0 ? i : first;
	}
	return first;
}

static bool advise_on(struct advice *advice, const struct port *port, const struct ib_gid *dgid,
		      bool is_other)
{
	int index = best_index(port, dgid);
	struct gid_entry entry;

	if (index < 0)
		return false;
	entry = port_gid_entry(port, index);
	snprintf(advice->text, sizeof(advice->text),
		 "; sgid_index %d%s%.40s (%.80s) would reach it", index, is_other ? " of " : "",
		 is_other ? port_name(port).text : "", roce_entry_name(&entry).text);
	return true;
}

struct advice roce_advise(const struct port *port, const struct ib_gid *dgid)
{
	struct advice advice = { "" };

	if (advise_on(&advice, port, dgid, false))
		return advice;
	for_each_netdev(netdev, port_node(port)->host)
		if (!netdev->vlan && advise_on(&advice, port_at(netdev->port), dgid, true))
			break;
	return advice;
}

/* Without a destination, the entry that most programs want: RoCE v2 over IPv4. */
static struct advice advise_default(const struct port *port)
{
	const struct ip_prefix *ipv4 = netdev_address(netdev_of_port(port), AF_INET);
	struct ib_gid gid = ipv4 ? gid_of_ip(&ipv4->ip) : port_gid(port, 0);
	struct advice advice;

	snprintf(advice.text, sizeof(advice.text), "; RoCE v2 from %.46s is sgid_index %d",
		 roce_gid_name(&gid).text, roce_gid_find(port, &gid, GID_TYPE_ROCE_V2, 0));
	return advice;
}

static struct advice advise(const struct port *port, const struct path *av)
{
	struct advice advice = roce_advise(port, &av->dgid);

	return *advice.text ? advice : advise_default(port);
}

int roce_check_source(const struct port *port, const struct path *av, struct cause *why)
{
	struct gid_entry entry;

	if (!av->is_global)
		return refuse(
			why, -EINVAL, "no-grh",
			"%s is Ethernet, which has no LIDs: set is_global, grh.dgid and grh.sgid_index%s",
			port_name(port).text, advise_default(port).text);
	if (av->sgid_index >= port->gid_table_len)
		return refuse(why, -EINVAL, "empty-gid",
			      "sgid_index is %u, but the GID table has %u entries%s",
			      av->sgid_index, port->gid_table_len, advise(port, av).text);
	entry = port_gid_entry(port, av->sgid_index);
	if (entry.valid)
		return 0;
	if (entry.type == GID_TYPE_IB)
		return refuse(why, -ENODATA, "empty-gid", "sgid_index %u of %s is empty%s",
			      av->sgid_index, port_name(port).text, advise(port, av).text);
	return refuse(why, -ENODATA, "stale-gid",
		      "sgid_index %u of %s has been empty since %s left it%s", av->sgid_index,
		      port_name(port).text, roce_gid_name(&entry.gid).text, advise(port, av).text);
}

int roce_resolve(const struct port *port, struct path *av, bool sets_hop_limit, struct cause *why)
{
	int err = roce_check_source(port, av, why);
	struct gid_entry source;
	size_t used;

	if (err)
		return err;
	source = port_gid_entry(port, av->sgid_index);
	err = resolve(&source, av, sets_hop_limit, why);
	if (err) {
		used = strlen(why->detail);
		snprintf(why->detail + used, sizeof(why->detail) - used, "%s",
			 roce_advise(port, &av->dgid).text);
	}
	return err;
}
