#include "net/eth/interface.h"

#include "net/change.h"
#include "net/eth/gid_table.h"
#include "net/ip_plan.h"

#include <infiniband/verbs.h>
#include <net/if_arp.h>
#include <stdio.h>

#define ETH_TX_QUEUE 1000
#define LINK_LOCAL_BITS 64
#define MAC_LOCALLY_ADMINISTERED 0x02

/* A MAC ends in its interface's id, so that a switch finds its port at once. */
static void make_mac(u8 *mac, u32 id)
{
	const u8 bytes[] = { MAC_LOCALLY_ADMINISTERED, 0x1b, 0, id >> 16, id >> 8, id };

	memcpy(mac, bytes, sizeof(bytes));
}

const struct netdev *eth_with_mac(const u8 mac[ETH_MAC_BYTES])
{
	u32 id = mac[3] << 16 | mac[4] << 8 | mac[5];
	const struct netdev *netdev = id < fabric()->num_netdevs ? netdev_at(id) : NULL;

	return netdev && !memcmp(netdev->hardware, mac, ETH_MAC_BYTES) ? netdev : NULL;
}

struct in6_addr eth_link_local_address(const struct netdev *netdev)
{
	const u8 *mac = netdev->hardware;

	return (struct in6_addr){ .s6_addr = { 0xfe, 0x80, [8] = mac[0] ^ MAC_LOCALLY_ADMINISTERED,
					       mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4],
					       mac[5] } };
}

static void append_address(struct netdev *netdev, const struct in6_addr *ip, u8 length)
{
	struct ip_prefix *address = &netdev->addresses[netdev->num_addresses];

	*address = (struct ip_prefix){ .ip = *ip, .length = length };
	if (!netdev->vlan && !fabric()->options.netdev)
		address->routed_length = ip_plan_routed_length(address, netdev->rail);
	netdev->num_addresses++;
}

static void set_up(struct netdev *netdev)
{
	static const int families[] = { AF_INET, AF_INET6 };
	struct ip_prefix planned;

	snprintf(netdev->name, sizeof(netdev->name), "roce%u", netdev->rail);
	netdev->type = ARPHRD_ETHER;
	netdev->tx_queue_len = ETH_TX_QUEUE;
	netdev->hardware_len = ETH_MAC_BYTES;
	make_mac(netdev->hardware, netdev_id(netdev));
	memset(netdev->broadcast, 0xff, ETH_MAC_BYTES);

	netdev->num_addresses = 0;
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (ip_plan_address(&planned, families[i], netdev->host, netdev->rail))
			append_address(netdev, &planned.ip, planned.length);
	planned.ip = eth_link_local_address(netdev);
	append_address(netdev, &planned.ip, LINK_LOCAL_BITS);
}

void eth_make_interfaces(void)
{
	for (u32 id = 1; id < fabric()->num_ports; id++) {
		struct port *port = port_at(id);

		port->link_layer = LINK_LAYER_ETHERNET;
		port->cap_mask = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS;
		port->lid = port->lmc = 0;
		if (port->state == PORT_INIT)
			port->state = PORT_ACTIVE;
	}
	netdevs_create(set_up);
}

int eth_install(u16 mtu)
{
	eth_make_interfaces();
	for (u32 id = 1; id < fabric()->num_netdevs; id++) {
		struct netdev *netdev = netdev_at(id);
		struct in6_addr default_gid = eth_link_local_address(netdev);

		netdev->mtu = mtu;
		port_at(netdev->port)->mtu = roce_mtu_of(mtu);
		if (roce_gids_create(netdev, &default_gid))
			return -ENOMEM;
	}
	return 0;
}

static void follow_port(struct port *port, unsigned int changes)
{
	if (!port_is_ethernet(port) || port_node(port)->host == NO_HOST)
		return;
	for_each_netdev(netdev, port_node(port)->host)
		if (netdev->port == port_id(port))
			netdev->carrier = port->state == PORT_ACTIVE && !netdev->is_down;
}
DERIVE_FROM_PORT(follow_port);

static void announce(const struct netdev *netdev)
{
	port_changed(port_at(netdev->port), PORT_CHANGED_NETDEVS);
}

struct ip_prefix *eth_find_address(struct netdev *netdev, const struct in6_addr *ip)
{
	for (unsigned int i = 0; i < netdev->num_addresses; i++)
		if (IN6_ARE_ADDR_EQUAL(&netdev->addresses[i].ip, ip))
			return &netdev->addresses[i];
	return NULL;
}

int eth_add_address(struct netdev *netdev, const struct in6_addr *ip, u8 length)
{
	if (eth_find_address(netdev, ip))
		return -EEXIST;
	if (netdev->num_addresses == NETDEV_ADDRESSES)
		return -ENOSPC;
	fabric()->ip.is_altered |= !IN6_IS_ADDR_LINKLOCAL(ip);
	append_address(netdev, ip, length);
	announce(netdev);
	if (!netdev->is_down)
		roce_gids_add(netdev, ip);
	return 0;
}

int eth_delete_address(struct netdev *netdev, const struct in6_addr *ip)
{
	struct ip_prefix *address = eth_find_address(netdev, ip);

	if (!address)
		return -EADDRNOTAVAIL;
	roce_gids_delete(netdev, ip);
	netdev->num_addresses--;
	memmove(address, address + 1,
		(netdev->addresses + netdev->num_addresses - address) * sizeof(*address));
	announce(netdev);
	return 0;
}

struct netdev *eth_vlan_of(const struct port *port, u16 vlan)
{
	for_each_netdev(netdev, port_node(port)->host)
		if (netdev->port == port_id(port) && netdev->vlan == vlan)
			return netdev;
	return NULL;
}

int eth_add_vlan(struct netdev *parent, u16 vlan)
{
	struct in6_addr link_local = eth_link_local_address(parent);
	struct netdev new = *parent, *netdev;

	if (eth_vlan_of(port_at(parent->port), vlan))
		return -EEXIST;
	snprintf(new.name, sizeof(new.name), "%.9s.%u", parent->name, vlan);
	new.vlan = vlan;
	new.num_addresses = 0;
	netdev = netdev_add(&new);
	return netdev ? eth_add_address(netdev, &link_local, LINK_LOCAL_BITS) : -ENOSPC;
}

static void set_one_up(struct netdev *netdev, bool up)
{
	if (netdev->is_down != up)
		return;
	for_each_netdev_address(address, netdev)
		roce_gids_delete(netdev, &address->ip);
	netdev->is_down = !up;
	announce(netdev);
	for_each_netdev_address(address, netdev)
		roce_gids_add(netdev, &address->ip);
}

void eth_delete_vlan(struct netdev *netdev)
{
	struct port *port = port_at(netdev->port);

	set_one_up(netdev, false);
	netdev_remove(netdev);
	port_changed(port, PORT_CHANGED_NETDEVS);
}

int eth_set_mtu(struct netdev *netdev, u16 mtu)
{
	struct port *port = port_at(netdev->port);

	if (netdev->vlan && mtu > netdev_of_port(port)->mtu)
		return -ERANGE;
	netdev->mtu = mtu;
	if (!netdev->vlan) {
		port->mtu = roce_mtu_of(mtu);
		for_each_netdev(other, netdev->host)
			if (other->port == netdev->port)
				other->mtu = min(other->mtu, mtu);
	}
	announce(netdev);
	return 0;
}

int eth_set_up(struct netdev *netdev, bool up)
{
	struct port *port = port_at(netdev->port);

	if (netdev->vlan) {
		if (up && netdev_of_port(port)->is_down)
			return -ENETDOWN;
		set_one_up(netdev, up);
		return 0;
	}
	if (netdev->is_down != up)
		return 0;
	link_set_enabled(port, up);
	for_each_netdev(other, netdev->host)
		if (other->port == netdev->port)
			set_one_up(other, up);
	return 0;
}
