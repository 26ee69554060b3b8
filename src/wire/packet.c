#include "wire/packet.h"

/* Both CRCs take the low bit first, start from all ones, and are sent inverted. */
#define ICRC_POLYNOMIAL 0xedb88320 /* 0x04c11db7, reflected */
#define VCRC_POLYNOMIAL 0xd008	   /* 0x100b, reflected */

static bool has_grh(const u8 *bytes)
{
	return (((const struct ib_lrh *)bytes)->sl_next & IB_LNH_MASK) == IB_LNH_GRH;
}

static struct ib_grh *grh_of(u8 *bytes)
{
	return (struct ib_grh *)(bytes + IB_LRH_BYTES);
}

static struct ib_bth *bth_of(u8 *bytes)
{
	return (struct ib_bth *)(bytes + IB_LRH_BYTES + (has_grh(bytes) ? IB_GRH_BYTES : 0));
}

void wire_begin(struct wire_packet *packet, const struct wire_address *address, u8 opcode, u8 flags,
		u32 ack_psn)
{
	struct ib_lrh lrh = {
		.vl_version = address->vl << 4,
		.sl_next = address->sl << 4 | (address->grh ? IB_LNH_GRH : IB_LNH_BTH),
		.dlid = cpu_to_be16(address->dlid),
		.slid = cpu_to_be16(address->slid),
	};
	struct ib_bth bth = {
		.opcode = opcode,
		.flags = flags,
		.pkey = cpu_to_be16(address->pkey),
		.dest_qpn = cpu_to_be32(address->dest_qpn & IB_QPN_MASK),
		.ack_psn = cpu_to_be32(ack_psn),
	};

	packet->length = 0;
	wire_add(packet, &lrh, sizeof(lrh));
	if (address->grh)
		wire_add(packet, address->grh, sizeof(*address->grh));
	wire_add(packet, &bth, sizeof(bth));
}

void wire_end(struct wire_packet *packet)
{
	u32 pad = -packet->length % 4, length = packet->length + pad + IB_ICRC_BYTES;

	memset(wire_extend(packet, pad), 0, pad);
	bth_of(packet->bytes)->flags |= pad << IB_BTH_PAD_SHIFT;
	((struct ib_lrh *)packet->bytes)->words = cpu_to_be16(length / 4);
	if (has_grh(packet->bytes))
		grh_of(packet->bytes)->payload_length =
			cpu_to_be16(length - IB_LRH_BYTES - IB_GRH_BYTES);
}

/* Row N says what a byte adds to the remainder when N more follow it. */
struct crc_tables {
	u32 row[4][256];
};

static void make_tables(struct crc_tables *tables, u32 polynomial)
{
	for (u32 byte = 0; byte < 256; byte++) {
		u32 crc = byte;

		for (size_t row = 0; row < ARRAY_SIZE(tables->row); row++) {
			for (int bit = 0; bit < 8; bit++)
				crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
			tables->row[row][byte] = crc;
		}
	}
}

/* All that either CRC covers is whole words. */
static u32 crc_add(const struct crc_tables *tables, u32 crc, const u8 *bytes, size_t size)
{
	for (const u8 *end = bytes + size; bytes < end; bytes += 4)
		crc = tables->row[3][bytes[0] ^ (u8)crc] ^
		      tables->row[2][bytes[1] ^ (u8)(crc >> 8)] ^
		      tables->row[1][bytes[2] ^ (u8)(crc >> 16)] ^
		      tables->row[0][bytes[3] ^ crc >> 24];
	return crc;
}

/* The ICRC takes as ones what may change on the way: a switch's VL, and a router's whole LRH. */
static u32 icrc_of(const struct crc_tables *tables, struct wire_packet *packet)
{
	u8 headers[IB_LRH_BYTES + IB_GRH_BYTES + IB_BTH_BYTES] __attribute__((aligned(8)));
	size_t size = (u8 *)(bth_of(packet->bytes) + 1) - packet->bytes;

	memcpy(headers, packet->bytes, size);
	bth_of(headers)->dest_qpn |= cpu_to_be32(~IB_QPN_MASK);
	((struct ib_lrh *)headers)->vl_version |= 0xf0;
	if (has_grh(headers)) {
		grh_of(headers)->version_class_flow |= cpu_to_be32(0x0fffffff);
		grh_of(headers)->hop_limit = 0xff;
		memset(headers, 0xff, IB_LRH_BYTES);
	}
	return ~crc_add(tables, crc_add(tables, UINT32_MAX, headers, size), packet->bytes + size,
			packet->length - size);
}

static void add_low_byte_first(struct wire_packet *packet, u32 crc, size_t size)
{
	for (; size; size--, crc >>= 8)
		packet->bytes[packet->length++] = crc;
}

void wire_add_crcs(struct wire_packet *packet)
{
	static struct crc_tables icrc, vcrc;

	if (!icrc.row[0][1]) {
		make_tables(&icrc, ICRC_POLYNOMIAL);
		make_tables(&vcrc, VCRC_POLYNOMIAL);
	}
	add_low_byte_first(packet, icrc_of(&icrc, packet), IB_ICRC_BYTES);
	add_low_byte_first(packet, ~crc_add(&vcrc, UINT16_MAX, packet->bytes, packet->length),
			   IB_VCRC_BYTES);
}
