#include "net/netdev.h"

#include <string.h>

#define IPOIB_QPN 0x48
#define IPOIB_BROADCAST_PREFIX 0xff12401bffff0000ULL
#define IPOIB_BROADCAST_GROUP 0xffffffffULL
#define LINK_LOCAL_PREFIX 0xfe80000000000000ULL
/* Linux sets the "universal" bit of the interface identifier, whatever the GUID has there. */
#define EUI64_UNIVERSAL (2ULL << 56)

static struct ipoib_address link_address(u32 qpn, u64 prefix, u64 guid)
{
	const __be32 head = cpu_to_be32(qpn);
	const struct ib_gid gid = { cpu_to_be64(prefix), cpu_to_be64(guid) };
	struct ipoib_address address;

	memcpy(mempcpy(address.bytes, &head, sizeof(head)), &gid, sizeof(gid));
	return address;
}

struct ipoib_address ipoib_hardware_address(u64 subnet_prefix, u64 port_guid)
{
	return link_address(IPOIB_QPN, subnet_prefix, port_guid);
}

struct ipoib_address ipoib_broadcast_address(void)
{
	return link_address(IB_QPN_MULTICAST, IPOIB_BROADCAST_PREFIX, IPOIB_BROADCAST_GROUP);
}

struct in6_addr ipoib_link_local(u64 port_guid)
{
	const __be64 halves[] = { cpu_to_be64(LINK_LOCAL_PREFIX),
				  cpu_to_be64(port_guid | EUI64_UNIVERSAL) };
	struct in6_addr address;

	memcpy(&address, halves, sizeof(address));
	return address;
}

int host_by_ipv4(u32 address)
{
	u32 host = address - host_address(0);

	return host < fabric()->num_hosts ? (int)host : -ENOENT;
}

int host_by_ipv6(const struct in6_addr *address)
{
	if (IN6_IS_ADDR_V4MAPPED(address))
		return host_by_ipv4(ntohl(address->s6_addr32[3]));
	for (u32 host = 0; host < fabric()->num_hosts; host++) {
		struct in6_addr own = host_link_local(host);

		if (IN6_ARE_ADDR_EQUAL(&own, address))
			return host;
	}
	return -ENOENT;
}
