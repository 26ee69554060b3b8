#include "cma/address.h"

#include "net/netdev.h"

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
		address->in6.sin6_scope_id = cma_address_is_link_local(address) ? IPOIB_INDEX : 0;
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

static int ipv4_host(u32 ipv4, u32 own)
{
	const union cma_address address = { .in = { AF_INET, 0, { htonl(ipv4) }, { 0 } } };

	if ((ipv4 & IPOIB_IPV4_NETMASK) == fabric()->network)
		return host_by_ipv4(ipv4);
	if (!ipv4 || ipv4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || machine_has(&address))
		return own;
	return -ENODEV;
}

int cma_address_host(const union cma_address *address, u32 own)
{
	const struct in6_addr *ipv6 = &address->in6.sin6_addr;
	int host;

	if (address->family == AF_INET)
		return ipv4_host(ntohl(address->in.sin_addr.s_addr), own);
	if (IN6_IS_ADDR_V4MAPPED(ipv6))
		return ipv4_host(ntohl(ipv6->s6_addr32[3]), own);
	host = IN6_IS_ADDR_LINKLOCAL(ipv6) ? host_by_ipv6(ipv6) : -ENODEV;
	if (host < 0 &&
	    (IN6_IS_ADDR_UNSPECIFIED(ipv6) || IN6_IS_ADDR_LOOPBACK(ipv6) || machine_has(address)))
		return own;
	return host;
}

void cma_address_set_host(union cma_address *address, u32 host, bool link_local)
{
	struct in6_addr bytes = { .s6_addr32 = { 0, 0, htonl(0xffff), htonl(host_address(host)) } };

	if (link_local)
		bytes = host_link_local(host);
	cma_address_set_bytes(address, &bytes);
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
