#include "net/ip_plan.h"

#define NETWORK_HOST_BITS (32 - FABRIC_NETWORK_BITS)
/* A subnet's own address, its gateway's and its broadcast address. */
#define RESERVED_ADDRESSES 3
#define UNIQUE_LOCAL_PREFIX 0xfd1b0000
#define UNIQUE_LOCAL_BITS 48

static unsigned int bits_for(u32 count)
{
	return __builtin_ctzll(round_up_power_of_2(count));
}

static u32 count_ports(const struct host *host)
{
	u32 ports = 0;

	for (u32 i = 0; i < host->num_adapters; i++)
		ports += host_adapter(host, i)->num_ports;
	return ports;
}

void ip_plan_make(void)
{
	u32 rails = 1;

	for (u32 host = 0; host < fabric()->num_hosts; host++)
		rails = max(rails, count_ports(host_at(host)));
	fabric()->ip.has_rails = rails > 1;
	fabric()->ip.host_bits = max(NETWORK_HOST_BITS - bits_for(rails),
				     bits_for(fabric()->num_hosts + RESERVED_ADDRESSES));
}

static u32 ipv6_prefix(const struct ip_plan *plan)
{
	return htonl(UNIQUE_LOCAL_PREFIX | (u8)(plan->network >> NETWORK_HOST_BITS));
}

bool ip_plan_address(struct ip_prefix *address, int family, u32 host, u32 rail)
{
	const struct ip_plan *plan = &fabric()->ip;
	struct in_addr ipv4 = { htonl(plan->network + (rail << plan->host_bits) + host + 1) };

	if (family == AF_INET6) {
		*address = (struct ip_prefix){
			.ip.s6_addr32 = { ipv6_prefix(plan), htonl(rail), 0, htonl(host + 1) },
			.length = 64,
		};
		return true;
	}
	*address = (struct ip_prefix){ .ip = ip_from_v4(ipv4), .length = 32 - plan->host_bits };
	return rail < BIT(NETWORK_HOST_BITS - plan->host_bits);
}

u8 ip_plan_routed_length(const struct ip_prefix *address, u32 rail)
{
	int family = ip_family(&address->ip);
	struct ip_prefix subnet;

	if (!fabric()->ip.has_rails || !ip_plan_address(&subnet, family, 0, rail) ||
	    subnet.length != address->length || !ip_prefix_contains(&subnet, &address->ip))
		return 0;
	return family == AF_INET ? FABRIC_NETWORK_BITS : UNIQUE_LOCAL_BITS;
}

struct in6_addr ip_plan_gateway(const struct ip_prefix *address)
{
	if (ip_family(&address->ip) == AF_INET6)
		return (struct in6_addr){ .s6_addr = { 0xfe, 0x80, [15] = 1 } };
	return ip_from_v4((struct in_addr){ htonl(ntohl(ip_v4_broadcast(address).s_addr) - 1) });
}

u32 ip_plan_host(const struct ip_plan *plan, const struct in6_addr *ip)
{
	u32 low = ntohl(ip->s6_addr32[3]);

	if (ip_family(ip) == AF_INET6)
		return ip->s6_addr32[0] == ipv6_prefix(plan) ? low - 1 : NO_HOST;
	if ((low ^ plan->network) >> NETWORK_HOST_BITS)
		return NO_HOST;
	return (low & (BIT(plan->host_bits) - 1)) - 1;
}
