/* IP addresses. As in a RoCE GID, an IPv4 address is kept in its IPv4-mapped IPv6 form. */
#pragma once

#include "base/util.h"

#include <netinet/in.h>

/* An interface's address, and the length of its network's prefix within its own family. */
struct ip_prefix {
	struct in6_addr ip;
	u8 length;
	u8 routed_length; /* of the wider network that this one's gateway leads to; or 0 */
};

static inline struct in6_addr ip_from_v4(struct in_addr v4)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), v4.s_addr } };
}

static inline struct in_addr ip_to_v4(const struct in6_addr *ip)
{
	return (struct in_addr){ ip->s6_addr32[3] };
}

static inline int ip_family(const struct in6_addr *ip)
{
	return IN6_IS_ADDR_V4MAPPED(ip) ? AF_INET : AF_INET6;
}

static inline bool ip_is_multicast(const struct in6_addr *ip)
{
	return ip_family(ip) == AF_INET ? IN_MULTICAST(ntohl(ip_to_v4(ip).s_addr)) :
					  IN6_IS_ADDR_MULTICAST(ip);
}

/* An IPv4 prefix's mask is in the last four bytes, after ones. */
static inline struct in6_addr ip_netmask(const struct ip_prefix *prefix)
{
	unsigned int bits = prefix->length + (ip_family(&prefix->ip) == AF_INET ? 96 : 0);
	struct in6_addr mask = IN6ADDR_ANY_INIT;

	for (unsigned int i = 0; i < sizeof(mask) && 8 * i < bits; i++)
		mask.s6_addr[i] = 0xff00 >> min(bits - 8 * i, 8);
	return mask;
}

static inline struct in6_addr ip_network(const struct ip_prefix *prefix)
{
	struct in6_addr network = ip_netmask(prefix);

	for (size_t i = 0; i < ARRAY_SIZE(network.s6_addr32); i++)
		network.s6_addr32[i] &= prefix->ip.s6_addr32[i];
	return network;
}

static inline bool ip_prefix_contains(const struct ip_prefix *prefix, const struct in6_addr *ip)
{
	struct in6_addr mask = ip_netmask(prefix);

	for (size_t i = 0; i < ARRAY_SIZE(mask.s6_addr32); i++)
		if ((prefix->ip.s6_addr32[i] ^ ip->s6_addr32[i]) & mask.s6_addr32[i])
			return false;
	return true;
}

static inline struct in_addr ip_v4_netmask(const struct ip_prefix *prefix)
{
	struct in6_addr mask = ip_netmask(prefix);

	return ip_to_v4(&mask);
}

static inline struct in_addr ip_v4_broadcast(const struct ip_prefix *prefix)
{
	return (struct in_addr){ ip_to_v4(&prefix->ip).s_addr | ~ip_v4_netmask(prefix).s_addr };
}
