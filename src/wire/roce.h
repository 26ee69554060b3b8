/* RoCE: InfiniBand's transport in Ethernet frames. v1 keeps the GRH, and v2 has IP and UDP. */
#pragma once

#include "wire/packet.h"

#define ROCE_V1_ETHERTYPE 0x8915
#define ROCE_V2_UDP_PORT 4791
#define ROCE_V2_MIN_SOURCE_PORT 0xc000
#define IB_FLOW_LABEL_MASK 0xfffff
#define IPV4_VERSION_LENGTH 0x45
#define IPV4_DONT_FRAGMENT 0x4000
#define IPV4_IN_GID 12

enum {
	ETH_HEADER_BYTES = 14,
	ETH_VLAN_TAG_BYTES = 4,
	ETH_FCS_BYTES = 4,
	IPV4_HEADER_BYTES = 20,
	UDP_HEADER_BYTES = 8,
	/* In a struct wire_packet a frame starts here, so that what follows its header is aligned.
	 */
	ETH_FRAME_OFFSET = 2,
	/* What Linux takes from an interface's MTU to find the largest path MTU. */
	ROCE_MAX_HEADER_BYTES = IB_GRH_BYTES + UDP_HEADER_BYTES + IB_BTH_BYTES + IB_XRCETH_BYTES +
				IB_ATOMIC_ETH_BYTES + IB_ICRC_BYTES,
};

struct ipv4_header {
	u8 version_length;
	u8 tos;
	__be16 total_length, id, fragment;
	u8 ttl, protocol;
	__be16 checksum;
	u8 source[4], destination[4];
};
_Static_assert(sizeof(struct ipv4_header) == IPV4_HEADER_BYTES, "IPv4 header");

struct udp_header {
	__be16 source_port, destination_port, length, checksum;
};

/* The bytes between the Ethernet header and the BTH. An IPv6 header has the form of a GRH. */
static inline u32 roce_network_bytes(enum network_type type)
{
	if (type == NETWORK_ROCE_V1)
		return IB_GRH_BYTES;
	return (type == NETWORK_IPV4 ? IPV4_HEADER_BYTES : IB_GRH_BYTES) + UDP_HEADER_BYTES;
}

/* As enum ibv_mtu. @bytes is at least ROCE_MAX_HEADER_BYTES + 256. */
static inline u8 roce_mtu_of(u32 bytes)
{
	return 31 - __builtin_clz(min(bytes - ROCE_MAX_HEADER_BYTES, (u32)IB_MTU_MAX_BYTES)) - 7;
}

/* These two are Linux's rdma_calc_flow_label() and rdma_flow_label_to_udp_sport(). */
static inline u32 roce_flow_label(u32 local_qpn, u32 remote_qpn)
{
	u64 product = (u64)local_qpn * remote_qpn;

	product ^= product >> 20;
	return (product ^ product >> 40) & IB_FLOW_LABEL_MASK;
}

static inline u16 roce_udp_sport(u32 flow_label)
{
	return ROCE_V2_MIN_SOURCE_PORT | ((flow_label ^ flow_label >> 14) & 0x3fff);
}

/* What a UD receive starts with: a GRH, an IPv6 header, or 20 spare bytes and an IPv4 header. */
struct ib_grh roce_received_header(const struct net_header *net, u16 payload_length);

/* Writes a frame's headers as far as the BTH. */
void roce_begin(struct wire_packet *packet, const struct net_header *net);
/* Fills in their lengths, for a frame that lacks only its ICRC. */
void roce_end(struct wire_packet *packet);

/* What follows a frame's Ethernet header, and at which offset. */
enum network_type roce_network_of(const struct wire_packet *packet, size_t *offset);
