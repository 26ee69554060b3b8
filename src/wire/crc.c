#include "wire/crc.h"

#include "wire/roce.h"

/* Both CRCs take the low bit first, start from all ones, and are sent inverted. */
#define ICRC_POLYNOMIAL 0xedb88320 /* 0x04c11db7, reflected */
#define VCRC_POLYNOMIAL 0xd008	   /* 0x100b, reflected */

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

/* The ICRC takes as ones whatever may change on the way. These three return the bytes masked. */
static size_t mask_grh(u8 *header)
{
	struct ib_grh *grh = (struct ib_grh *)header;

	grh->version_class_flow |= cpu_to_be32(0x0fffffff);
	grh->hop_limit = 0xff;
	return sizeof(*grh);
}

static size_t mask_ipv4(u8 *header)
{
	struct ipv4_header *ip = (struct ipv4_header *)header;

	ip->tos = ip->ttl = 0xff;
	ip->checksum = cpu_to_be16(0xffff);
	return sizeof(*ip);
}

/* A switch may change the VL, and a router the whole LRH. RoCE has ones in an LRH's place. */
static size_t mask_network_headers(u8 *headers, const struct wire_packet *packet, size_t bth)
{
	enum network_type network = NETWORK_IB;
	size_t offset = IB_LRH_BYTES, size = IB_LRH_BYTES;

	if (bth == IB_LRH_BYTES) {
		memcpy(headers, packet->bytes, IB_LRH_BYTES);
		((struct ib_lrh *)headers)->vl_version |= 0xf0;
		return size;
	}
	if (packet->is_ethernet)
		network = roce_network_of(packet, &offset);
	memset(headers, 0xff, IB_LRH_BYTES);
	memcpy(headers + size, packet->bytes + offset, bth - offset);
	size += network == NETWORK_IPV4 ? mask_ipv4(headers + size) : mask_grh(headers + size);
	if (network == NETWORK_IPV4 || network == NETWORK_IPV6) {
		((struct udp_header *)(headers + size))->checksum = cpu_to_be16(0xffff);
		size += UDP_HEADER_BYTES;
	}
	return size;
}

static u32 icrc_of(const struct crc_tables *tables, struct wire_packet *packet)
{
	u8 headers[IB_LRH_BYTES + IB_GRH_BYTES + UDP_HEADER_BYTES + IB_BTH_BYTES]
		__attribute__((aligned(8)));
	size_t bth = wire_bth_offset(packet), rest = bth + IB_BTH_BYTES;
	size_t size = mask_network_headers(headers, packet, bth);

	memcpy(headers + size, packet->bytes + bth, IB_BTH_BYTES);
	((struct ib_bth *)(headers + size))->dest_qpn |= cpu_to_be32(~IB_QPN_MASK);
	return ~crc_add(tables, crc_add(tables, UINT32_MAX, headers, size + IB_BTH_BYTES),
			packet->bytes + rest, packet->length - rest);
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
	if (!packet->is_ethernet)
		add_low_byte_first(packet,
				   ~crc_add(&vcrc, UINT16_MAX, packet->bytes, packet->length),
				   IB_VCRC_BYTES);
}
