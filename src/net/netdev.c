#include "net/netdev.h"

#include "net/ip_plan.h"

#include <linux/if.h>

/* Far above a machine's own interfaces, yet within the 15 bits that Open MPI keeps. */
#define FIRST_INDEX 0x6962

/* The daemon's: the id after those of the ports' own interfaces. */
static u32 first_added;

const struct ip_prefix *netdev_address(const struct netdev *netdev, int family)
{
	for_each_netdev_address(address, netdev)
		if (ip_family(&address->ip) == family)
			return address;
	return NULL;
}

unsigned int netdev_flags(const struct netdev *netdev)
{
	return (netdev->is_down ? 0 : IFF_UP) | IFF_BROADCAST | IFF_MULTICAST |
	       (load_relaxed(&netdev->carrier) ? IFF_RUNNING | IFF_LOWER_UP : 0);
}

bool netdev_has_address(const struct netdev *netdev, const struct in6_addr *ip)
{
	for_each_netdev_address(address, netdev)
		if (IN6_ARE_ADDR_EQUAL(&address->ip, ip))
			return true;
	return false;
}

/* Every socket call comes here, so only an address that the plan cannot place costs a search. */
const struct netdev *netdev_search(const struct netdev *all, u32 count, const struct ip_plan *plan,
				   const struct in6_addr *ip)
{
	for (u32 id = ip_plan_host(plan, ip) + 1; id && id < count; id = all[id].next)
		if (netdev_has_address(&all[id], ip))
			return &all[id];
	if (!plan->is_altered && !IN6_IS_ADDR_LINKLOCAL(ip))
		return NULL;
	for (u32 id = 1; id < count; id++)
		if (netdev_has_address(&all[id], ip))
			return &all[id];
	return NULL;
}

const struct netdev *netdev_with_address(const struct in6_addr *ip)
{
	return netdev_search(netdev_at(1) - 1, fabric()->num_netdevs, &fabric()->ip, ip);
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

static bool gateway_leads_to(const struct ip_prefix *address, const struct in6_addr *ip)
{
	const struct ip_prefix routed = { .ip = address->ip, .length = address->routed_length };

	return routed.length && ip_prefix_contains(&routed, ip);
}

void netdev_improve_route(struct ip_route *best, const struct netdev *netdev,
			  const struct in6_addr *ip)
{
	for_each_netdev_address(address, netdev) {
		bool is_on_link = ip_prefix_contains(address, ip);
		u8 length = is_on_link ? address->length : address->routed_length;

		if (!is_on_link && !gateway_leads_to(address, ip))
			continue;
		if (best->source && (length < best->length ||
				     (length == best->length && !(is_on_link && best->by_gateway))))
			continue;
		*best = (struct ip_route){ netdev, address, length, !is_on_link };
	}
}

struct ip_route netdev_route(const struct netdev *netdev, const struct in6_addr *ip)
{
	struct ip_route route = {};

	netdev_improve_route(&route, netdev, ip);
	return route;
}

bool netdev_has_gateway_to(const struct netdev *netdev, const struct in6_addr *ip)
{
	for_each_netdev_address(address, netdev)
		if (gateway_leads_to(address, ip))
			return true;
	return false;
}

const struct ip_prefix *netdev_source(const struct netdev *netdev, const struct in6_addr *ip)
{
	for_each_netdev_address(address, netdev)
		if (IN6_ARE_ADDR_EQUAL(&address->ip, ip))
			return address;
	return netdev_route(netdev, ip).source ?: netdev_address(netdev, ip_family(ip));
}

static struct netdev *create(u32 id, const struct port *port, u32 rail)
{
	struct netdev *netdev = netdev_at(id);
	u32 host = port_node(port)->host;
	struct ip_prefix ipv4;

	*netdev = (struct netdev){
		.index = FIRST_INDEX + rail,
		.host = host,
		.port = port_id(port),
		.carried_at = { htonl(host_address(host)) },
		.rail = rail,
	};
	if (!ip_plan_address(&ipv4, AF_INET, host, rail))
		return netdev;
	netdev->addresses[netdev->num_addresses++] = ipv4;
	/* With private ports the wildcard is one address, where every interface must find it. */
	if (!fabric()->options.private_ports)
		netdev->carried_at = ip_to_v4(&ipv4.ip);
	return netdev;
}

static void create_on_host(u32 id, void (*set_up)(struct netdev *netdev))
{
	struct host *host = host_at(id);
	u32 *link = &host->first_netdev, rail = 0;

	for (u32 i = 0; i < host->num_adapters; i++) {
		for_each_port(port, host_adapter(host, i)) {
			*link = rail ? fabric()->num_netdevs++ : id + 1;
			set_up(create(*link, port, rail++));
			link = &netdev_at(*link)->next;
		}
	}
}

void netdevs_create(void (*set_up)(struct netdev *netdev))
{
	ip_plan_make();
	fabric()->num_netdevs = fabric()->num_hosts + 1;
	for (u32 host = 0; host < fabric()->num_hosts; host++)
		create_on_host(host, set_up);
	first_added = fabric()->num_netdevs;
}

struct netdev *netdev_add(const struct netdev *new)
{
	struct netdev *netdev, *last = host_netdev(new->host);
	u32 id = first_added;

	while (id < fabric()->num_netdevs && netdev_at(id)->port)
		id++;
	if (id == first_added + NETDEV_VLANS)
		return NULL;
	while (last->next)
		last = netdev_at(last->next);
	netdev = netdev_at(id);
	*netdev = *new;
	netdev->index = last->index + 1;
	netdev->next = NO_NETDEV;
	fabric()->num_netdevs = max(fabric()->num_netdevs, id + 1);
	store_release(&last->next, id);
	return netdev;
}

/* It keeps its link to the next, for those who are looking at it. */
void netdev_remove(struct netdev *netdev)
{
	for_each_netdev(other, netdev->host)
		if (other->next == netdev_id(netdev))
			store_release(&other->next, netdev->next);
	netdev->num_addresses = 0;
	netdev->port = NO_PORT;
}
