#include "netdev/interfaces.h"

#include "carrier/udp/address.h"
#include "net/change.h"
#include "net/eth/interface.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <uv.h>

#define NETWORK_NAME "network"

struct netdev_names netdev_names;

static u8 prefix_length(const union udp_address *mask)
{
	struct in6_addr bits = udp_address_ip(mask);
	u8 length = 0;

	for (size_t i = mask->any.sa_family == AF_INET ? 3 : 0; i < 4; i++)
		length += __builtin_popcount(bits.s6_addr32[i]);
	return length;
}

/* An IPv4 address may have a label, such as "eth0:1". */
static void add_addresses(struct interface *interface, const char *name, const struct ifaddrs *all,
			  int family)
{
	for (const struct ifaddrs *it = all; it; it = it->ifa_next) {
		if (!it->ifa_addr || it->ifa_addr->sa_family != family ||
		    strcspn(it->ifa_name, ":") != strlen(name) ||
		    strncmp(it->ifa_name, name, strlen(name)) != 0 ||
		    interface->num_addresses == NETDEV_ADDRESSES)
			continue;
		interface->addresses[interface->num_addresses++] = (struct ip_prefix){
			.ip = udp_address_ip((const union udp_address *)it->ifa_addr),
			.length = prefix_length((const union udp_address *)it->ifa_netmask),
		};
	}
}

static int read_link(int fd, const char *name, struct interface *interface)
{
	struct ifreq request = {};

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	if (ioctl(fd, SIOCGIFINDEX, &request))
		return -errno;
	interface->index = request.ifr_ifindex;
	if (ioctl(fd, SIOCGIFMTU, &request))
		return -errno;
	interface->mtu = request.ifr_mtu;
	if (ioctl(fd, SIOCGIFFLAGS, &request))
		return -errno;
	interface->is_up = request.ifr_flags & IFF_UP;
	interface->has_carrier = request.ifr_flags & IFF_RUNNING;
	if (ioctl(fd, SIOCGIFHWADDR, &request))
		return -errno;
	interface->type = request.ifr_hwaddr.sa_family;
	memcpy(interface->mac, request.ifr_hwaddr.sa_data, sizeof(interface->mac));
	return 0;
}

int interface_read(const char *name, struct interface *interface)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), err;
	struct ifaddrs *all;

	*interface = (struct interface){};
	if (fd < 0)
		return -errno;
	err = read_link(fd, name, interface);
	close(fd);
	if (err || getifaddrs(&all))
		return err ?: -errno;
	add_addresses(interface, name, all, AF_INET);
	add_addresses(interface, name, all, AF_INET6);
	freeifaddrs(all);
	return 0;
}

static bool has_address(const struct interface *interface, const struct in6_addr *ip)
{
	for (u32 i = 0; interface->is_up && i < interface->num_addresses; i++)
		if (IN6_ARE_ADDR_EQUAL(&interface->addresses[i].ip, ip))
			return true;
	return false;
}

static u16 usable_mtu(const struct interface *interface)
{
	return min(max(interface->mtu, (u32)ETH_LEAST_MTU), (u32)UINT16_MAX);
}

/* One that has gone, or whose name another has taken, stays down: the sockets are bound to it. */
static void follow(struct netdev *netdev)
{
	struct port *port = port_at(netdev->port);
	struct interface now;
	int err = interface_read(netdev->name, &now);
	bool is_live;

	if (err && err != -ENODEV)
		return;
	if (now.index != netdev->index)
		now = (struct interface){ .mtu = netdev->mtu };
	for (u32 i = netdev->num_addresses; i--;) {
		struct in6_addr ip = netdev->addresses[i].ip;

		if (!has_address(&now, &ip))
			eth_delete_address(netdev, &ip);
	}
	for (u32 i = 0; now.is_up && i < now.num_addresses; i++)
		eth_add_address(netdev, &now.addresses[i].ip, now.addresses[i].length);
	if (usable_mtu(&now) != netdev->mtu)
		eth_set_mtu(netdev, usable_mtu(&now));

	is_live = now.is_up && now.has_carrier && now.mtu >= ETH_LEAST_MTU;
	if (is_live == (port->phys_state == PHYS_DISABLED))
		link_set_enabled(port, is_live);
}

/* It only says that something has changed. */
static void on_news(uv_poll_t *poll, int status, int events)
{
	char message[256];
	int fd;

	uv_fileno((uv_handle_t *)poll, &fd);
	while (recv(fd, message, sizeof(message), MSG_DONTWAIT) > 0 || errno == ENOBUFS)
		;
	for_each_netdev(netdev, 0)
		follow(netdev);
	/* libuv stops a poll that has met an error, such as the loss of news. */
	if (status)
		uv_poll_start(poll, UV_READABLE, on_news);
}

static int follow_interfaces(void)
{
	const struct sockaddr_nl groups = {
		.nl_family = AF_NETLINK,
		.nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
	};
	static uv_poll_t poll;
	int fd;

	if (!fabric()->options.netdev)
		return 0;
	fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (fd < 0 || bind(fd, (const struct sockaddr *)&groups, sizeof(groups)))
		return -errno;
	for_each_netdev(netdev, 0)
		follow(netdev);
	return uv_poll_init(uv_default_loop(), &poll, fd) ?:
		       uv_poll_start(&poll, UV_READABLE, on_news);
}
AT_STARTUP(STARTUP_SUBNET, follow_interfaces);

static void name_host(struct host *host)
{
	struct utsname machine;

	if (!uname(&machine) && *machine.nodename && *machine.nodename != '.' &&
	    !strchr(machine.nodename, '/'))
		snprintf(host->name, sizeof(host->name), "%s", machine.nodename);
}

/* Its GUID is made from the MAC, as its default GID is, and so differs from other machines'. */
static int install(struct netdev *netdev, const char *name)
{
	struct port *port = port_at(netdev->port);
	struct node *adapter = port_node(port);
	struct interface interface;
	struct in6_addr link_local;
	int err = interface_read(name, &interface);

	if (err)
		return err;
	snprintf(netdev->name, sizeof(netdev->name), "%s", name);
	netdev->index = interface.index;
	netdev->mtu = usable_mtu(&interface);
	netdev->num_addresses = 0;
	memcpy(netdev->hardware, interface.mac, ETH_MAC_BYTES);
	link_local = eth_link_local_address(netdev);

	port->mtu = roce_mtu_of(netdev->mtu);
	port->guid = adapter->guid = be64_to_cpu(gid_of_ip(&link_local).guid);
	adapter->system_guid = adapter->guid;
	snprintf(adapter->description, sizeof(adapter->description), "%.47s %s", host_at(0)->name,
		 adapter->name);
	return roce_gids_create(netdev, &link_local);
}

int interfaces_install(void)
{
	struct node *network = node_at(fabric()->num_nodes - 1);
	int err = 0;

	name_host(host_at(0));
	snprintf(network->description, sizeof(network->description), NETWORK_NAME);
	eth_make_interfaces();
	for_each_netdev(netdev, 0)
		err = err ?: install(netdev, netdev_names.name[netdev->rail]);
	return err;
}

/* Connecting a datagram socket only looks the route up. */
const struct netdev *interfaces_route(const struct in6_addr *ip)
{
	int fd = socket(ip_family(ip), SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ib_gid gid = gid_of_ip(ip);
	union udp_address address;
	socklen_t size = udp_address_of(&address, &gid);
	bool is_routed = !connect(fd, &address.any, size) && !getsockname(fd, &address.any, &size);
	struct in6_addr source = udp_address_ip(&address);

	if (fd >= 0)
		close(fd);
	return is_routed ? netdev_with_address(&source) : NULL;
}
