/* Building a packet as it would be on the wire. */
#pragma once

#include "wire/headers.h"

#include <string.h>

struct wire_packet {
	u32 length;
	u8 bytes[IB_PACKET_MAX_BYTES] __attribute__((aligned(8)));
};

/* What the LRH, the GRH and the BTH say. */
struct wire_address {
	const struct ib_grh *grh; /* or NULL; its payload length is not used */
	u32 dest_qpn;
	u16 slid, dlid;
	u16 pkey;
	u8 sl, vl;
};

/* @flags are the BTH's, and @ack_psn its last word. Extended headers and payload follow. */
void wire_begin(struct wire_packet *packet, const struct wire_address *address, u8 opcode, u8 flags,
		u32 ack_psn);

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

/* Adds the ICRC and the VCRC to a packet that has been ended. For one thread only. */
void wire_add_crcs(struct wire_packet *packet);
