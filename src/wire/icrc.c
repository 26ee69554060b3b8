#include "wire/icrc.h"

#include "wire/crc32.h"
#include "wire/roce.h"

#include <netinet/in.h>

/* All that may change on the way is ones, and so is the LRH that RoCE lacks. */
struct masked_headers {
	u8 lrh[IB_LRH_BYTES];
	union {
		struct ipv4_header ipv4;
		struct ib_grh ipv6;
	};
	u8 room[UDP_HEADER_BYTES + IB_BTH_BYTES];
};

static u8 *put_ip_header(struct masked_headers *headers, const struct net_header *net, u16 ip_id,
			 u32 udp_length)
{
	struct ipv4_header *ipv4 = &headers->ipv4;
	struct ib_grh *ipv6 = &headers->ipv6;

	if (net->network == NETWORK_IPV6) {
		*ipv6 = (struct ib_grh){ cpu_to_be32(IB_GRH_VERSION << 28 | 0x0fffffff),
					 cpu_to_be16(udp_length),
					 IPPROTO_UDP,
					 0xff,
					 net->src.gid,
					 net->dst.gid };
		return (u8 *)(ipv6 + 1);
	}
	*ipv4 = (struct ipv4_header){
		.version_length = IPV4_VERSION_LENGTH,
		.tos = 0xff,
		.total_length = cpu_to_be16(sizeof(*ipv4) + udp_length),
		.id = cpu_to_be16(ip_id),
		.fragment = cpu_to_be16(IPV4_DONT_FRAGMENT),
		.ttl = 0xff,
		.protocol = IPPROTO_UDP,
		.checksum = cpu_to_be16(0xffff),
	};
	memcpy(ipv4->source, (const u8 *)&net->src.gid + IPV4_IN_GID, sizeof(ipv4->source));
	memcpy(ipv4->destination, (const u8 *)&net->dst.gid + IPV4_IN_GID, sizeof(ipv4->source));
	return (u8 *)(ipv4 + 1);
}

static u32 icrc_of(const struct net_header *net, u16 ip_id, const u8 *packet, u32 length)
{
	const struct udp_header udp = { cpu_to_be16(net->udp_sport), cpu_to_be16(ROCE_V2_UDP_PORT),
					cpu_to_be16(sizeof(udp) + length), cpu_to_be16(0xffff) };
	struct masked_headers headers;
	u8 *at = put_ip_header(&headers, net, ip_id, sizeof(udp) + length);
	u32 crc;

	memset(headers.lrh, 0xff, sizeof(headers.lrh));
	memcpy(at, &udp, sizeof(udp));
	at += sizeof(udp);
	memcpy(at, packet, IB_BTH_BYTES);
	at[offsetof(struct ib_bth, dest_qpn)] = 0xff;
	crc = crc32_add(UINT32_MAX, &headers, at + IB_BTH_BYTES - (u8 *)&headers);
	return ~crc32_add(crc, packet + IB_BTH_BYTES, length - IB_BTH_BYTES - IB_ICRC_BYTES);
}

void icrc_set(const struct net_header *net, u16 ip_id, u8 *packet, u32 length)
{
	u32 crc = icrc_of(net, ip_id, packet, length);

	for (u32 i = 0; i < IB_ICRC_BYTES; i++)
		packet[length - IB_ICRC_BYTES + i] = crc >> 8 * i;
}

/* A CRC is linear: the difference between two, wound back, is that between the words there. */
bool icrc_is_right(const struct net_header *net, u16 likely_id, const u8 *packet, u32 length)
{
	u32 from_id = IPV4_HEADER_BYTES - offsetof(struct ipv4_header, id) + UDP_HEADER_BYTES +
		      length - IB_ICRC_BYTES;
	u32 difference = icrc_of(net, likely_id, packet, length);

	for (u32 i = 0; i < IB_ICRC_BYTES; i++)
		difference ^= (u32)packet[length - IB_ICRC_BYTES + i] << 8 * i;
	return !difference ||
	       (net->network == NETWORK_IPV4 && crc32_rewind(difference, from_id) <= UINT16_MAX);
}
