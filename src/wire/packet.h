/* Packets: from the fields of their headers to their bytes on the wire, and back. */
#pragma once

#include "wire/headers.h"

#include <string.h>

#define ETH_MAC_BYTES 6

/* One end of a packet's way. Its link layer says which of these count (net/link_layer.h). */
struct net_addr {
	struct ib_gid gid;
	u16 lid;
	u8 mac[ETH_MAC_BYTES];
};

/* What comes before the BTH. */
enum network_type {
	NETWORK_IB,
	NETWORK_ROCE_V1,
	NETWORK_IPV6, /* these two are RoCE v2 */
	NETWORK_IPV4,
};

/* What the LRH and the GRH say; or the Ethernet, IP and UDP headers that stand for them. */
struct net_header {
	struct net_addr src, dst;
	u32 flow_label;
	u8 sl, vl;
	u8 traffic_class, hop_limit;
	bool has_grh;
	u8 network;	    /* enum network_type. The rest is RoCE's */
	bool is_routed;	    /* one of its MACs is a gateway's */
	bool has_no_source; /* its entry in the GID table is empty, so it is never sent */
	u16 vlan, udp_sport;
};

enum operation {
	OPERATION_SEND,
	OPERATION_WRITE,
	OPERATION_READ,
	OPERATION_COMPARE_SWAP,
	OPERATION_FETCH_ADD,
	/* The rest are responses. */
	OPERATION_ACK,
	OPERATION_ATOMIC_ACK,
	OPERATION_READ_RESPONSE,
};

/* What the BTH and the extended headers say. Only those that the opcode has are read or set. */
struct headers {
	/* The opcode. */
	u8 service; /* enum ib_service */
	u8 operation;
	bool first, last; /* of its message */
	bool has_immediate, has_invalidate;

	bool solicited, migrated, ack_request;
	u16 pkey;
	u32 dest_qpn, psn;

	u32 qkey, source_qpn; /* DETH */
	u32 srqn;	      /* XRCETH */
	u64 address;	      /* RETH or AtomicETH */
	u32 rkey, length;
	u64 swap_add, compare;
	__be32 immediate; /* ImmDt or IETH */
	u8 syndrome;	  /* AETH */
	u32 msn;
	u64 atomic_original;
};

static inline bool operation_is_atomic(enum operation operation)
{
	return operation == OPERATION_COMPARE_SWAP || operation == OPERATION_FETCH_ADD;
}

/* Whether its data comes back from the responder. */
static inline bool operation_is_rd_atomic(enum operation operation)
{
	return operation == OPERATION_READ || operation_is_atomic(operation);
}

static inline bool service_is_reliable(enum ib_service service)
{
	return service != IB_SERVICE_UC && service != IB_SERVICE_UD;
}

static inline bool syndrome_is_ack(u8 syndrome)
{
	return syndrome < IB_RNR_NAK;
}

static inline bool syndrome_is_rnr(u8 syndrome)
{
	return (syndrome & ~IB_RNR_TIMER_MASK) == IB_RNR_NAK;
}

static inline struct net_header net_header_of_reply(const struct net_header *request)
{
	struct net_header reply = *request;

	reply.src = request->dst;
	reply.dst = request->src;
	return reply;
}

/* The bytes of the extended headers in all of a run of packets, with @hdr's first and last. */
static inline u64 extended_header_bytes(const struct headers *hdr, u32 packets)
{
	static const u8 in_first[] = {
		[OPERATION_WRITE] = IB_RETH_BYTES,
		[OPERATION_READ] = IB_RETH_BYTES,
		[OPERATION_COMPARE_SWAP] = IB_ATOMIC_ETH_BYTES,
		[OPERATION_FETCH_ADD] = IB_ATOMIC_ETH_BYTES,
		[OPERATION_ACK] = IB_AETH_BYTES,
		[OPERATION_ATOMIC_ACK] = IB_AETH_BYTES + IB_ATOMIC_ACK_ETH_BYTES,
		[OPERATION_READ_RESPONSE] = IB_AETH_BYTES,
	};
	u64 bytes = hdr->first ? in_first[hdr->operation] : 0;

	if (hdr->operation == OPERATION_READ_RESPONSE && hdr->last && (!hdr->first || packets > 1))
		bytes += IB_AETH_BYTES;
	if (hdr->last && (hdr->has_immediate | hdr->has_invalidate))
		bytes += IB_IMMDT_BYTES;
	if (hdr->service == IB_SERVICE_UD)
		bytes += IB_DETH_BYTES;
	if (hdr->service == IB_SERVICE_XRC && hdr->operation < OPERATION_ACK)
		bytes += (u64)packets * IB_XRCETH_BYTES;
	return bytes;
}

/* @payload_length counts from the BTH to the ICRC. */
struct ib_grh net_header_to_grh(const struct net_header *net, u16 payload_length);
/* The 40 bytes that a UD receive starts with, on either link layer. */
struct ib_grh net_header_as_received(const struct net_header *net, u16 payload_length);

struct wire_packet {
	u32 length;
	bool is_ethernet; /* see wire/roce.h */
	u8 bytes[IB_PACKET_MAX_BYTES] __attribute__((aligned(8)));
};

/* Writes all of a packet's headers. Its payload follows. */
void wire_begin(struct wire_packet *packet, const struct net_header *net,
		const struct headers *hdr);

/* Returns room for the next @size bytes. */
static inline void *wire_extend(struct wire_packet *packet, size_t size)
{
	packet->length += size;
	return packet->bytes + packet->length - size;
}

static inline void wire_add(struct wire_packet *packet, const void *bytes, size_t size)
{
	memcpy(wire_extend(packet, size), bytes, size);
}

static inline void wire_add_word(struct wire_packet *packet, u32 word)
{
	__be32 big = cpu_to_be32(word);

	wire_add(packet, &big, sizeof(big));
}

/* Pads the payload and fills in the lengths. */
void wire_end(struct wire_packet *packet);

/*
 * Reads the headers of an InfiniBand packet that has been ended, and has no CRCs. Returns the
 * length of its payload, which is at *@payload; or -EBADMSG.
 */
int wire_parse(const struct wire_packet *packet, struct net_header *net, struct headers *hdr,
	       const u8 **payload);

/*
 * The same from the BTH on, for a socket. The first writes the headers of a packet that has so much
 * payload, and returns their size. Any packet may ask for an ACK. The second's @length leaves the
 * ICRC out.
 */
u32 wire_put_transport(u8 *at, const struct headers *hdr, u32 payload_length);
int wire_parse_transport(const u8 *bytes, u32 length, struct headers *hdr, const u8 **payload);

/* The offset of a packet's BTH. */
size_t wire_bth_offset(const struct wire_packet *packet);
