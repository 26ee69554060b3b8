/* The host's interfaces, as libc's lists and the interface ioctls show them. They come last. */
#include "base/sys.h"
#include "preload/host/host.h"

#include <ifaddrs.h>
#include <linux/if_link.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <string.h>

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_ll link;
	/* sockaddr_ll has room for 8 bytes of address; libc lets longer ones run past it. */
	u8 bytes[offsetof(struct sockaddr_ll, sll_addr) + NETDEV_HARDWARE_BYTES];
};

/* One of ours in a list from getifaddrs(). All are in one allocation. */
struct list_entry {
	struct ifaddrs entry;
	char name[IFNAMSIZ]; /* libc keeps an address here, so a name here marks ours */
	void *allocation;
	union socket_address address, netmask, broadcast;
	struct rtnl_link_stats statistics;
};

static struct sockaddr_in ipv4_socket_address(struct in_addr address)
{
	return (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr = address };
}

static void set_link_address(union socket_address *to, const struct netdev *netdev, const u8 *bytes)
{
	to->link = (struct sockaddr_ll){
		.sll_family = AF_PACKET,
		.sll_ifindex = netdev->index,
		.sll_hatype = netdev->type,
		.sll_halen = netdev->hardware_len,
	};
	memcpy(to->bytes + offsetof(struct sockaddr_ll, sll_addr), bytes, netdev->hardware_len);
}

static void describe_link(struct list_entry *to, const struct netdev *netdev)
{
	set_link_address(&to->address, netdev, netdev->hardware);
	set_link_address(&to->broadcast, netdev, netdev->broadcast);
	to->entry.ifa_broadaddr = &to->broadcast.any;
	to->entry.ifa_data = &to->statistics;
}

static void describe_address(struct list_entry *to, const struct netdev *netdev,
			     const struct ip_prefix *address)
{
	to->entry.ifa_netmask = &to->netmask.any;
	if (ip_family(&address->ip) == AF_INET) {
		to->address.v4 = ipv4_socket_address(ip_to_v4(&address->ip));
		to->netmask.v4 = ipv4_socket_address(ip_v4_netmask(address));
		to->broadcast.v4 = ipv4_socket_address(ip_v4_broadcast(address));
		to->entry.ifa_broadaddr = &to->broadcast.any;
		return;
	}
	to->address.v6 = (struct sockaddr_in6){
		.sin6_family = AF_INET6,
		.sin6_addr = address->ip,
		.sin6_scope_id = IN6_IS_ADDR_LINKLOCAL(&address->ip) ? netdev->index : 0,
	};
	to->netmask.v6 =
		(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_addr = ip_netmask(address) };
}

/* Takes the next of the entries that start at @all, and links the one before to it. */
static struct list_entry *add_entry(struct list_entry *all, size_t *used,
				    const struct netdev *netdev)
{
	struct list_entry *new = &all[(*used)++];

	new->allocation = all;
	new->entry.ifa_name = memcpy(new->name, netdev->name, IFNAMSIZ);
	new->entry.ifa_flags = netdev_flags(netdev);
	new->entry.ifa_addr = &new->address.any;
	if (new != all)
		new[-1].entry.ifa_next = &new->entry;
	return new;
}

static size_t count_own_interfaces(void)
{
	size_t count = 0;

	for_each_own_interface(netdev)
		count++;
	return count;
}

EXPORT int getifaddrs(struct ifaddrs **first)
{
	int result = REAL(getifaddrs)(first);
	size_t count = result || !*first ? 0 : count_own_interfaces(), used = 0;
	struct list_entry *ours;
	struct ifaddrs **end;

	if (!count)
		return result;
	ours = calloc(count * (1 + NETDEV_ADDRESSES), sizeof(*ours));
	if (!ours) {
		REAL(freeifaddrs)(*first);
		return libc_result(-ENOMEM);
	}
	for_each_own_interface(netdev) {
		describe_link(add_entry(ours, &used, netdev), netdev);
		for_each_netdev_address(address, netdev)
			describe_address(add_entry(ours, &used, netdev), netdev, address);
	}

	/* Ours hide the machine's of the same name. The head is lo, and is what libc frees. */
	for (end = &(*first)->ifa_next; *end;) {
		if (own_interface_named((*end)->ifa_name, IFNAMSIZ))
			*end = (*end)->ifa_next;
		else
			end = &(*end)->ifa_next;
	}
	*end = &ours->entry;
	return 0;
}

EXPORT void freeifaddrs(struct ifaddrs *first)
{
	for (struct ifaddrs *entry = first; entry; entry = entry->ifa_next) {
		if (entry->ifa_name == (char *)entry + offsetof(struct list_entry, name)) {
			free(container_of(entry, struct list_entry, entry)->allocation);
			break;
		}
	}
	REAL(freeifaddrs)(first);
}

EXPORT unsigned int if_nametoindex(const char *name)
{
	const struct netdev *netdev = own_interface_named(name, IFNAMSIZ);

	return netdev ? netdev->index : REAL(if_nametoindex)(name);
}

EXPORT char *if_indextoname(unsigned int index, char name[IF_NAMESIZE])
{
	const struct netdev *netdev = own_interface_with_index(index);

	return netdev ? memcpy(name, netdev->name, IF_NAMESIZE) : REAL(if_indextoname)(index, name);
}

/* if_freenameindex() frees each name and then the array, so ours need no care of their own. */
static struct if_nameindex *add_name(struct if_nameindex *all, const struct netdev *netdev)
{
	struct if_nameindex *longer;
	size_t count = 0;
	char *name;

	for (; all[count].if_name; count++) {
		if (!strcmp(all[count].if_name, netdev->name)) {
			all[count].if_index = netdev->index;
			return all;
		}
	}
	name = strdup(netdev->name);
	longer = name ? reallocarray(all, count + 2, sizeof(*all)) : NULL;
	if (!longer) {
		free(name);
		if_freenameindex(all);
		errno = ENOBUFS;
		return NULL;
	}
	longer[count] = (struct if_nameindex){ netdev->index, name };
	longer[count + 1] = (struct if_nameindex){ 0 };
	return longer;
}

EXPORT struct if_nameindex *if_nameindex(void)
{
	struct if_nameindex *all = REAL(if_nameindex)();

	for_each_own_interface(netdev)
		all = all ? add_name(all, netdev) : NULL;
	return all;
}

static int put_address(struct ifreq *request, struct in_addr ip)
{
	struct sockaddr_in address = ipv4_socket_address(ip);

	memcpy(&request->ifr_addr, &address, sizeof(address));
	return 0;
}

static int list_interfaces(int fd, struct ifconf *list)
{
	const int room = list->ifc_len, size = sizeof(struct ifreq);
	int err = sys_call(ioctl, fd, SIOCGIFCONF, list);

	for_each_own_interface(netdev) {
		const struct ip_prefix *address = netdev_address(netdev, AF_INET);
		struct ifreq ours = { 0 };

		if (!address)
			continue;
		if (err || (list->ifc_buf && room - list->ifc_len < size))
			break;
		memcpy(ours.ifr_name, netdev->name, IFNAMSIZ);
		put_address(&ours, ip_to_v4(&address->ip));
		if (list->ifc_buf)
			memcpy(list->ifc_buf + list->ifc_len, &ours, size);
		list->ifc_len += size;
	}
	return err;
}

static int query_address(unsigned int command, struct ifreq *request,
			 const struct ip_prefix *address)
{
	if (!address)
		return -EADDRNOTAVAIL;
	if (command == SIOCGIFBRDADDR)
		return put_address(request, ip_v4_broadcast(address));
	return put_address(request, command == SIOCGIFNETMASK ? ip_v4_netmask(address) :
								ip_to_v4(&address->ip));
}

static int query_interface(unsigned int command, struct ifreq *request, const struct netdev *netdev)
{
	switch (command) {
	case SIOCGIFADDR:
	case SIOCGIFDSTADDR:
	case SIOCGIFBRDADDR:
	case SIOCGIFNETMASK:
		return query_address(command, request, netdev_address(netdev, AF_INET));
	case SIOCGIFNAME:
		memcpy(request->ifr_name, netdev->name, IFNAMSIZ);
		return 0;
	case SIOCGIFINDEX:
		request->ifr_ifindex = netdev->index;
		return 0;
	case SIOCGIFFLAGS:
		request->ifr_flags = netdev_flags(netdev);
		return 0;
	case SIOCGIFMTU:
		request->ifr_mtu = netdev->mtu;
		return 0;
	case SIOCGIFMETRIC:
		request->ifr_metric = 0;
		return 0;
	case SIOCGIFTXQLEN:
		request->ifr_qlen = netdev->tx_queue_len;
		return 0;
	case SIOCGIFMAP:
		request->ifr_map = (struct ifmap){ 0 };
		return 0;
	case SIOCGIFHWADDR:
		/* The kernel cuts a long one short too. */
		request->ifr_hwaddr.sa_family = netdev->type;
		memcpy(request->ifr_hwaddr.sa_data, netdev->hardware,
		       sizeof(request->ifr_hwaddr.sa_data));
		return 0;
	case SIOCETHTOOL:
		return -EOPNOTSUPP;
	default:
		return -EPERM;
	}
}

/* Other commands of this type take an int or a route, which must not be read as a name. */
static const struct netdev *interface_concerned(unsigned int command, const struct ifreq *request)
{
	if (command == SIOCGIFNAME)
		return own_interface_with_index(request->ifr_ifindex);
	if ((command < SIOCGIFFLAGS || command > SIOCETHTOOL) && command != SIOCGIFMAP)
		return NULL;
	return own_interface_named(request->ifr_name, IFNAMSIZ);
}

bool host_ioctl(int fd, unsigned long request, void *argument, int *result)
{
	unsigned int command = request;
	const struct netdev *netdev = argument ? interface_concerned(command, argument) : NULL;

	if (netdev)
		*result = libc_result(query_interface(command, argument, netdev));
	else if (argument && command == SIOCGIFCONF && host_self())
		*result = libc_result(list_interfaces(fd, argument));
	else
		return false;
	return true;
}
