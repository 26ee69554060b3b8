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

bool cma_address_is_wildcard(const union cma_address *address)
{
	struct ib_gid bytes = cma_address_bytes(address);

	return (!bytes.prefix && !bytes.guid) ||
	       (address->family == AF_IB && ib_addr_loopback(&address->ib.sib_addr));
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

static bool same_bytes(const union cma_address *a, const union cma_address *b)
{
	struct ib_gid left = cma_address_bytes(a), right = cma_address_bytes(b);

	return a->family == b->family && ib_gid_equal(&left, &right);
}

static bool machine_has(const union cma_address *address)
{
	struct ifaddrs *interfaces;
	union cma_address own;
	bool found = false;

	if (getifaddrs(&interfaces))
		return false;
	for (const struct ifaddrs *it = interfaces; it && !found; it = it->ifa_next)
		found = it->ifa_addr && !cma_address_read(&own, it->ifa_addr, sizeof(own)) &&
			same_bytes(&own, address);
	freeifaddrs(interfaces);
	return found;
}

struct in6_addr cma_address_ip(const union cma_address *address)
{
	return address->family == AF_INET ? ip_from_v4(address->in.sin_addr) :
					    address->in6.sin6_addr;
}

void cma_address_set_ip(union cma_address *address, const struct in6_addr *ip,
			const struct netdev *netdev)
{
	cma_address_set_bytes(address, ip);
	if (address->family == AF_INET6)
		address->in6.sin6_scope_id = IN6_IS_ADDR_LINKLOCAL(ip) ? netdev->index : 0;
}

const struct netdev *cma_address_owner(const union cma_address *address, u32 own)
{
	struct in6_addr ip = cma_address_ip(address);
	const struct netdev *netdev = netdev_with_address(&ip);
	u32 ipv4 = ntohl(ip_to_v4(&ip).s_addr);
	bool local = IN6_IS_ADDR_UNSPECIFIED(&ip) || IN6_IS_ADDR_LOOPBACK(&ip);

	if (netdev || (ip_family(&ip) == AF_INET && netdev_route(host_netdev(own), &ip)))
		return netdev;
	if (ip_family(&ip) == AF_INET)
		local = !ipv4 || ipv4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return local || machine_has(address) ? host_netdev(own) : NULL;
}

bool cma_address_same(const union cma_address *a, const union cma_address *b)
{
	if (a->family == AF_IB || a->family != b->family)
		return same_bytes(a, b);
	/* A host has one address of each kind, whatever other names a program has for it. */
	return cma_address_is_link_local(a) == cma_address_is_link_local(b);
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
