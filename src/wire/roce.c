#include "wire/roce.h"

#include <linux/if_ether.h>
#include <netinet/in.h>

#define VLAN_PRIORITY_SHIFT 13

static void ipv4_set_length(struct ipv4_header *ip, u16 total_length)
{
	u32 sum = 0;

	ip->total_length = cpu_to_be16(total_length);
	ip->checksum = 0;
	for (size_t i = 0; i < sizeof(*ip) / sizeof(__be16); i++)
		sum += be16_to_cpu(((const __be16 *)ip)[i]);
	sum = (sum & 0xffff) + (sum >> 16);
	ip->checksum = cpu_to_be16(~(sum + (sum >> 16)));
}

static struct ipv4_header ipv4_header_of(const struct net_header *net)
{
	struct ipv4_header ip = {
		.version_length = IPV4_VERSION_LENGTH,
		.tos = net->traffic_class,
		.fragment = cpu_to_be16(IPV4_DONT_FRAGMENT),
		.ttl = net->hop_limit,
		.protocol = IPPROTO_UDP,
	};

	memcpy(ip.source, (const u8 *)&net->src.gid + IPV4_IN_GID, sizeof(ip.source));
	memcpy(ip.destination, (const u8 *)&net->dst.gid + IPV4_IN_GID, sizeof(ip.destination));
	return ip;
}

static struct ib_grh grh_of(const struct net_header *net, u16 payload_length)
{
	struct ib_grh grh = net_header_to_grh(net, payload_length);

	if (net->network == NETWORK_IPV6) {
		grh.next_header = IPPROTO_UDP;
		grh.payload_length = cpu_to_be16(payload_length + UDP_HEADER_BYTES);
	}
	return grh;
}

struct ib_grh roce_received_header(const struct net_header *net, u16 payload_length)
{
	struct net_header arrived = *net;
	struct ipv4_header ip;
	struct ib_grh room = {};

	arrived.hop_limit -= net->is_routed;
	if (net->network != NETWORK_IPV4)
		return grh_of(&arrived, payload_length);
	ip = ipv4_header_of(&arrived);
	ipv4_set_length(&ip, roce_network_bytes(NETWORK_IPV4) + payload_length);
	memcpy((u8 *)&room + sizeof(room) - sizeof(ip), &ip, sizeof(ip));
	return room;
}

static void add_half(struct wire_packet *packet, u16 half)
{
	__be16 big = cpu_to_be16(half);

	wire_add(packet, &big, sizeof(big));
}

void roce_begin(struct wire_packet *packet, const struct net_header *net)
{
	static const u16 ethertypes[] = {
		[NETWORK_ROCE_V1] = ROCE_V1_ETHERTYPE,
		[NETWORK_IPV6] = ETH_P_IPV6,
		[NETWORK_IPV4] = ETH_P_IP,
	};
	/* RoCE v2 leaves the UDP checksum 0, even over IPv6: the ICRC stands for it. */
	const struct udp_header udp = { .source_port = cpu_to_be16(net->udp_sport),
					.destination_port = cpu_to_be16(ROCE_V2_UDP_PORT) };
	const struct ipv4_header ip = ipv4_header_of(net);
	const struct ib_grh grh = grh_of(net, 0);

	memset(wire_extend(packet, ETH_FRAME_OFFSET), 0, ETH_FRAME_OFFSET);
	wire_add(packet, net->dst.mac, ETH_ALEN);
	wire_add(packet, net->src.mac, ETH_ALEN);
	if (net->vlan) {
		add_half(packet, ETH_P_8021Q);
		add_half(packet, net->sl << VLAN_PRIORITY_SHIFT | net->vlan);
	}
	add_half(packet, ethertypes[net->network]);
	if (net->network == NETWORK_IPV4)
		wire_add(packet, &ip, sizeof(ip));
	else
		wire_add(packet, &grh, sizeof(grh));
	if (net->network != NETWORK_ROCE_V1)
		wire_add(packet, &udp, sizeof(udp));
}

static u16 ethertype_before(const struct wire_packet *packet, size_t offset)
{
	return be16_to_cpu(((const __be16 *)(packet->bytes + offset))[-1]);
}

enum network_type roce_network_of(const struct wire_packet *packet, size_t *offset)
{
	*offset = ETH_FRAME_OFFSET + ETH_HEADER_BYTES;
	if (ethertype_before(packet, *offset) == ETH_P_8021Q)
		*offset += ETH_VLAN_TAG_BYTES;
	if (ethertype_before(packet, *offset) == ETH_P_IP)
		return NETWORK_IPV4;
	return ethertype_before(packet, *offset) == ETH_P_IPV6 ? NETWORK_IPV6 : NETWORK_ROCE_V1;
}

void roce_end(struct wire_packet *packet)
{
	size_t offset;
	enum network_type network = roce_network_of(packet, &offset);
	u8 *header = packet->bytes + offset;
	u32 length = packet->length + IB_ICRC_BYTES - offset;
	u32 udp = roce_network_bytes(network) - UDP_HEADER_BYTES;

	if (network == NETWORK_IPV4)
		ipv4_set_length((struct ipv4_header *)header, length);
	else
		((struct ib_grh *)header)->payload_length = cpu_to_be16(length - IB_GRH_BYTES);
	if (network != NETWORK_ROCE_V1)
		((struct udp_header *)(header + udp))->length = cpu_to_be16(length - udp);
}
