#include "net/netdev.h"

#include <linux/if.h>

/* Far above a machine's own interfaces, yet within the 15 bits that Open MPI keeps. */
#define FIRST_INDEX 0x6962

const struct ip_prefix *netdev_address(const struct netdev *netdev, int family)
{
	for_each_netdev_address(address, netdev)
		if (ip_family(&address->ip) == family)
			return address;
	return NULL;
}

unsigned int netdev_flags(const struct netdev *netdev)
{
	return IFF_UP | IFF_BROADCAST | IFF_MULTICAST |
	       (load_relaxed(&netdev->carrier) ? IFF_RUNNING | IFF_LOWER_UP : 0);
}

static bool has_address(const struct netdev *netdev, const struct in6_addr *ip)
{
	for_each_netdev_address(address, netdev)
		if (IN6_ARE_ADDR_EQUAL(&address->ip, ip))
			return true;
	return false;
}

/* Every socket call comes here, so only a link-local address costs a search. */
const struct netdev *netdev_search(const struct netdev *all, u32 count, u32 network,
				   const struct in6_addr *ip)
{
	if (ip_family(ip) == AF_INET) {
		u32 id = ntohl(ip_to_v4(ip).s_addr) - network;

		return id < count && has_address(&all[id], ip) ? &all[id] : NULL;
	}
	for (u32 id = 1; IN6_IS_ADDR_LINKLOCAL(ip) && id < count; id++)
		if (has_address(&all[id], ip))
			return &all[id];
	return NULL;
}

const struct netdev *netdev_with_address(const struct in6_addr *ip)
{
	return netdev_search(netdev_at(1) - 1, fabric()->num_netdevs, fabric()->network, ip);
}

const struct netdev *netdev_with_index(u32 host, u32 index)
{
	for_each_netdev(netdev, host)
		if (netdev->index == index)
			return netdev;
	return NULL;
}

const struct netdev *netdev_of_port(const struct port *port)
{
	for_each_netdev(netdev, port_node(port)->host)
		if (netdev->port == port_id(port))
			return netdev;
	return NULL;
}

const struct ip_prefix *netdev_route(const struct netdev *netdev, const struct in6_addr *ip)
{
	for_each_netdev_address(address, netdev)
		if (ip_prefix_contains(address, ip))
			return address;
	return NULL;
}

struct netdev *netdev_add(const struct port *port)
{
	u32 id = fabric()->num_netdevs, host = port_node(port)->host, index = FIRST_INDEX;
	struct in_addr address = { htonl(fabric()->network + id) };
	u32 *link = &host_at(host)->first_netdev;

	/* The network's last address is its broadcast address. */
	if (id == fabric()->num_ports || id == BIT(32 - FABRIC_NETWORK_BITS) - 1)
		return NULL;
	for_each_netdev(other, host) {
		link = &other->next;
		index = other->index + 1;
	}
	*netdev_at(id) = (struct netdev){
		.index = index,
		.host = host,
		.port = port_id(port),
		.num_addresses = 1,
		.addresses = { { ip_from_v4(address), FABRIC_NETWORK_BITS } },
	};
	fabric()->num_netdevs++;
	store_release(link, id);
	return netdev_at(id);
}
