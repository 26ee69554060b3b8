#include "cma/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <string.h>

#define IPV4_AT 12

size_t cma_address_size(sa_family_t family)
{
	switch (family) {
	case AF_INET:
		return sizeof(struct sockaddr_in);
	case AF_INET6:
		return sizeof(struct sockaddr_in6);
	case AF_IB:
		return sizeof(struct sockaddr_ib);
	default:
		return 0;
	}
}

int cma_address_read(union cma_address *address, const void *from, size_t room)
{
	size_t size = cma_address_size(*(const sa_family_t *)from);

	if (!size || size > room)
		return -EINVAL;
	memset(address, 0, sizeof(*address));
	memcpy(address, from, size);
	return 0;
}

u16 cma_address_port(const union cma_address *address)
{
	if (address->family == AF_IB)
		return be64_to_cpu(address->ib.sib_sid & address->ib.sib_sid_mask);
	return ntohs(address->in.sin_port); /* where sin6_port is too */
}

void cma_address_set_port(union cma_address *address, u16 port)
{
	struct sockaddr_ib *ib = &address->ib;

	if (address->family == AF_IB) {
		ib->sib_sid = (ib->sib_sid & ib->sib_sid_mask) | cpu_to_be64(port);
		ib->sib_sid_mask = cpu_to_be64(UINT64_MAX);
	} else {
		address->in.sin_port = htons(port);
	}
}

struct ib_gid cma_address_bytes(const union cma_address *address)
{
	struct ib_gid bytes = { 0 };

	if (address->family == AF_INET)
		memcpy((u8 *)&bytes + IPV4_AT, &address->in.sin_addr, sizeof(struct in_addr));
	else if (address->family == AF_INET6)
		memcpy(&bytes, &address->in6.sin6_addr, sizeof(bytes));
	else
		memcpy(&bytes, &address->ib.sib_addr, sizeof(bytes));
	return bytes;
}

void cma_address_set_bytes(union cma_address *address, const void *bytes)
{
	if (address->family == AF_INET) {
		memcpy(&address->in.sin_addr, (const u8 *)bytes + IPV4_AT, sizeof(struct in_addr));
	} else if (address->family == AF_INET6) {
		memcpy(&address->in6.sin6_addr, bytes, sizeof(struct in6_addr));
	} else {
		memcpy(&address->ib.sib_addr, bytes, sizeof(struct ib_addr));
	}
}

void cma_address_set_loopback(union cma_address *address)
{
	if (address->family == AF_INET)
		address->in.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	else
		cma_address_set_bytes(address, &in6addr_loopback);
}

struct in6_addr cma_address_ip(const union cma_address *address)
{
	return address->family == AF_INET ? ip_from_v4(address->in.sin_addr) :
					    address->in6.sin6_addr;
}

void cma_address_set_netdev(union cma_address *address, const struct netdev *netdev,
			    const union cma_address *dst)
{
	struct in6_addr ip = cma_address_ip(dst);
	const struct ip_prefix *own = netdev_source(netdev, &ip);

	if (own)
		cma_address_set_bytes(address, &own->ip);
	if (cma_address_is_link_local(address))
		address->in6.sin6_scope_id = netdev->index;
}

bool cma_address_is_wildcard(const union cma_address *address)
{
	struct ib_gid bytes = cma_address_bytes(address);

	return !bytes.prefix && !bytes.guid;
}

bool cma_address_is_loopback(const union cma_address *address)
{
	struct ib_gid bytes = cma_address_bytes(address);
	u64 low = be64_to_cpu(bytes.guid);

	if (address->family != AF_INET)
		return !bytes.prefix && low == 1;
	return low >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET &&
	       (low ^ fabric()->ip.network) >> (32 - FABRIC_NETWORK_BITS);
}

bool cma_address_is_any(const union cma_address *address)
{
	return cma_address_is_wildcard(address) || cma_address_is_loopback(address);
}

bool cma_address_is_localhost(const union cma_address *address)
{
	if (address->family == AF_INET)
		return address->in.sin_addr.s_addr == htonl(INADDR_LOOPBACK);
	return address->family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&address->in6.sin6_addr);
}

bool cma_address_is_multicast(const union cma_address *address)
{
	struct ib_gid bytes = cma_address_bytes(address);

	if (address->family == AF_INET)
		return IN_MULTICAST(ntohl(address->in.sin_addr.s_addr));
	return ib_gid_is_multicast(&bytes);
}

bool cma_address_is_link_local(const union cma_address *address)
{
	return address->family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->in6.sin6_addr);
}

bool cma_address_same(const union cma_address *a, const union cma_address *b)
{
	struct ib_gid left = cma_address_bytes(a), right = cma_address_bytes(b);

	return a->family == b->family && ib_gid_equal(&left, &right) &&
	       (!cma_address_is_link_local(a) || a->in6.sin6_scope_id == b->in6.sin6_scope_id);
}

bool cma_address_is_machines(const union cma_address *address)
{
	struct ifaddrs *interfaces;
	union cma_address own;
	bool found = false;

	if (getifaddrs(&interfaces))
		return false;
	for (const struct ifaddrs *it = interfaces; it && !found; it = it->ifa_next)
		found = it->ifa_addr && !cma_address_read(&own, it->ifa_addr, sizeof(own)) &&
			cma_address_same(&own, address);
	freeifaddrs(interfaces);
	return found;
}

/* Sockets take an IPv4-mapped address for IPv4, but rdma_cm looks for an IPv6 route to it. */
static bool read_ip(const union cma_address *address, struct in6_addr *ip)
{
	*ip = cma_address_ip(address);
	return ip_family(ip) == address->family;
}

const struct netdev *cma_address_owner(const union cma_address *address)
{
	struct in6_addr ip;

	return read_ip(address, &ip) ? netdev_with_address(&ip) : NULL;
}

const struct netdev *cma_address_route(const union cma_address *address, u32 host,
				       const struct netdev *bound)
{
	struct ip_route best = {};
	struct in6_addr ip;

	if (!read_ip(address, &ip))
		return NULL;
	for_each_netdev(netdev, host)
		if (!bound || netdev == bound)
			netdev_improve_route(&best, netdev, &ip);
	return best.netdev;
}

struct name cma_gid_name(const struct ib_gid *gid)
{
	struct name name;

	inet_ntop(AF_INET6, gid, name.text, sizeof(name.text));
	return name;
}

struct name cma_address_name(const union cma_address *address)
{
	struct ib_gid bytes = cma_address_bytes(address);
	struct name name;

	if (address->family != AF_INET)
		return cma_gid_name(&bytes);
	inet_ntop(AF_INET, &address->in.sin_addr, name.text, sizeof(name.text));
	return name;
}
