/* ib0, as libc's lists of interfaces and the interface ioctls show it. It always comes last. */
#include "base/sys.h"
#include "preload/host/host.h"

#include <ifaddrs.h>
#include <linux/if_link.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <string.h>

/* sockaddr_ll has room for 8 bytes of address; libc lets longer ones run past it. */
union link_socket_address {
	struct sockaddr any;
	struct sockaddr_ll link;
	u8 bytes[offsetof(struct sockaddr_ll, sll_addr) + sizeof(struct ipoib_address)];
};

/* ib0's part of a list from getifaddrs(), in one allocation that starts with @link. */
struct interface_list {
	struct ifaddrs link, ipv4, ipv6;
	union link_socket_address hardware, hardware_broadcast;
	struct rtnl_link_stats statistics;
	struct sockaddr_in address, netmask, broadcast;
	struct sockaddr_in6 address6, netmask6;
};

/* Its address marks our entries. */
static char interface_name[IFNAMSIZ] = IPOIB_NAME;

static struct sockaddr_in ipv4_socket_address(struct in_addr address)
{
	return (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr = address };
}

static struct sockaddr_in ipv4_netmask(void)
{
	return ipv4_socket_address((struct in_addr){ htonl(IPOIB_IPV4_NETMASK) });
}

static void set_link_address(union link_socket_address *to, struct ipoib_address address)
{
	to->link = (struct sockaddr_ll){
		.sll_family = AF_PACKET,
		.sll_ifindex = IPOIB_INDEX,
		.sll_hatype = ARPHRD_INFINIBAND,
		.sll_halen = sizeof(address),
	};
	memcpy(to->bytes + offsetof(struct sockaddr_ll, sll_addr), &address, sizeof(address));
}

static void describe_interface(struct interface_list *list, const struct directory_entry *host)
{
	const struct ifaddrs common = { .ifa_name = interface_name,
					.ifa_flags = host_interface_flags(host) };

	*list = (struct interface_list){
		.link = common,
		.ipv4 = common,
		.ipv6 = common,
		.address = ipv4_socket_address(host_ipv4(host)),
		.netmask = ipv4_netmask(),
		.broadcast = ipv4_socket_address(host_ipv4_broadcast(host)),
		.address6 = { .sin6_family = AF_INET6,
			      .sin6_addr = ipoib_link_local(host->port_guid),
			      .sin6_scope_id = IPOIB_INDEX },
		.netmask6 = { .sin6_family = AF_INET6 },
	};
	memset(&list->netmask6.sin6_addr, 0xff, IPOIB_IPV6_PREFIX / 8);
	set_link_address(&list->hardware,
			 ipoib_hardware_address(host->subnet_prefix, host->port_guid));
	set_link_address(&list->hardware_broadcast, ipoib_broadcast_address());

	list->link.ifa_addr = &list->hardware.any;
	list->link.ifa_broadaddr = &list->hardware_broadcast.any;
	list->link.ifa_data = &list->statistics;
	list->link.ifa_next = &list->ipv4;
	list->ipv4.ifa_addr = (struct sockaddr *)&list->address;
	list->ipv4.ifa_netmask = (struct sockaddr *)&list->netmask;
	list->ipv4.ifa_broadaddr = (struct sockaddr *)&list->broadcast;
	list->ipv4.ifa_next = &list->ipv6;
	list->ipv6.ifa_addr = (struct sockaddr *)&list->address6;
	list->ipv6.ifa_netmask = (struct sockaddr *)&list->netmask6;
}

EXPORT int getifaddrs(struct ifaddrs **first)
{
	int result = REAL(getifaddrs)(first);
	struct interface_list *list;
	struct ifaddrs **end = first;

	if (result || !*first || !host_self())
		return result;
	list = malloc(sizeof(*list));
	if (!list) {
		REAL(freeifaddrs)(*first);
		return libc_result(-ENOMEM);
	}
	describe_interface(list, host_self());

	/* A real ib0 is left out. The head is always lo, and must stay: it is what libc frees. */
	for (end = &(*first)->ifa_next; *end;) {
		if (!strcmp((*end)->ifa_name, IPOIB_NAME))
			*end = (*end)->ifa_next;
		else
			end = &(*end)->ifa_next;
	}
	*end = &list->link;
	return 0;
}

EXPORT void freeifaddrs(struct ifaddrs *first)
{
	for (struct ifaddrs *entry = first; entry; entry = entry->ifa_next) {
		if (entry->ifa_name == interface_name && entry->ifa_addr->sa_family == AF_PACKET) {
			free(entry);
			break;
		}
	}
	REAL(freeifaddrs)(first);
}

EXPORT unsigned int if_nametoindex(const char *name)
{
	return !strcmp(name, IPOIB_NAME) && host_self() ? IPOIB_INDEX : REAL(if_nametoindex)(name);
}

EXPORT char *if_indextoname(unsigned int index, char name[IF_NAMESIZE])
{
	if (index != IPOIB_INDEX || !host_self())
		return REAL(if_indextoname)(index, name);
	return memcpy(name, interface_name, IF_NAMESIZE);
}

/* if_freenameindex() frees each name and then the array, so ours need no care of their own. */
EXPORT struct if_nameindex *if_nameindex(void)
{
	struct if_nameindex *all = REAL(if_nameindex)(), *longer;
	size_t count = 0;
	char *name;

	if (!all || !host_self())
		return all;
	for (; all[count].if_name; count++) {
		if (!strcmp(all[count].if_name, IPOIB_NAME)) {
			all[count].if_index = IPOIB_INDEX;
			return all;
		}
	}
	name = strdup(IPOIB_NAME);
	longer = name ? reallocarray(all, count + 2, sizeof(*all)) : NULL;
	if (!longer) {
		free(name);
		if_freenameindex(all);
		errno = ENOBUFS;
		return NULL;
	}
	longer[count] = (struct if_nameindex){ IPOIB_INDEX, name };
	longer[count + 1] = (struct if_nameindex){ 0 };
	return longer;
}

static int put_address(struct ifreq *request, struct sockaddr_in address)
{
	memcpy(&request->ifr_addr, &address, sizeof(address));
	return 0;
}

static int list_interfaces(int fd, struct ifconf *list, const struct directory_entry *host)
{
	const int room = list->ifc_len, size = sizeof(struct ifreq);
	int err = sys_call(ioctl, fd, SIOCGIFCONF, list);
	struct ifreq ours = { .ifr_name = IPOIB_NAME };

	if (err || (list->ifc_buf && room - list->ifc_len < size))
		return err;
	put_address(&ours, ipv4_socket_address(host_ipv4(host)));
	if (list->ifc_buf)
		memcpy(list->ifc_buf + list->ifc_len, &ours, size);
	list->ifc_len += size;
	return 0;
}

static int query_interface(unsigned int command, struct ifreq *request,
			   const struct directory_entry *host)
{
	struct ipoib_address hardware =
		ipoib_hardware_address(host->subnet_prefix, host->port_guid);

	switch (command) {
	case SIOCGIFADDR:
	case SIOCGIFDSTADDR:
		return put_address(request, ipv4_socket_address(host_ipv4(host)));
	case SIOCGIFBRDADDR:
		return put_address(request, ipv4_socket_address(host_ipv4_broadcast(host)));
	case SIOCGIFNETMASK:
		return put_address(request, ipv4_netmask());
	case SIOCGIFNAME:
		memcpy(request->ifr_name, interface_name, IFNAMSIZ);
		return 0;
	case SIOCGIFINDEX:
		request->ifr_ifindex = IPOIB_INDEX;
		return 0;
	case SIOCGIFFLAGS:
		request->ifr_flags = host_interface_flags(host);
		return 0;
	case SIOCGIFMTU:
		request->ifr_mtu = IPOIB_MTU;
		return 0;
	case SIOCGIFMETRIC:
		request->ifr_metric = 0;
		return 0;
	case SIOCGIFTXQLEN:
		request->ifr_qlen = IPOIB_TX_QUEUE;
		return 0;
	case SIOCGIFMAP:
		request->ifr_map = (struct ifmap){ 0 };
		return 0;
	case SIOCGIFHWADDR:
		/* The kernel cuts it short too. */
		request->ifr_hwaddr.sa_family = ARPHRD_INFINIBAND;
		memcpy(request->ifr_hwaddr.sa_data, &hardware, sizeof(request->ifr_hwaddr.sa_data));
		return 0;
	case SIOCETHTOOL:
		return -EOPNOTSUPP;
	default:
		return -EPERM;
	}
}

/* Other commands of this type take an int or a route, which must not be read as a name. */
static bool concerns_ib0(unsigned int command, const struct ifreq *request)
{
	if (command == SIOCGIFNAME)
		return request->ifr_ifindex == IPOIB_INDEX;
	if ((command < SIOCGIFFLAGS || command > SIOCETHTOOL) && command != SIOCGIFMAP)
		return false;
	return !strncmp(request->ifr_name, IPOIB_NAME, IFNAMSIZ);
}

bool host_ioctl(int fd, unsigned long request, void *argument, int *result)
{
	unsigned int command = request;

	if (!argument || (command != SIOCGIFCONF && !concerns_ib0(command, argument)) ||
	    !host_self())
		return false;
	*result = libc_result(command == SIOCGIFCONF ?
				      list_interfaces(fd, argument, host_self()) :
				      query_interface(command, argument, host_self()));
	return true;
}
