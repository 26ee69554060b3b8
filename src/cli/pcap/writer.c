#include "cli/pcap/writer.h"

#include "base/clock.h"
#include "wire/roce.h"

#include <pcap/pcap.h>
#include <string.h>

#define ERF_TYPE_INFINIBAND 21
#define ERF_VARYING_LENGTH 0x04

/* Wireshark 4.0 does not read DLT_INFINIBAND. It takes packets in ERF, as ibdump writes them. */
struct erf_record {
	u64 time; /* little-endian seconds, with 32 bits of fraction */
	u8 type;
	u8 flags;
	__be16 record_length;
	__be16 losses;
	__be16 wire_length;
	u8 packet[IB_PACKET_MAX_BYTES];
};
#define ERF_HEADER_BYTES offsetof(struct erf_record, packet)
_Static_assert(ERF_HEADER_BYTES == 16, "ERF header");

static pcap_dumper_t *open_file(FILE *file, bool is_ethernet)
{
	pcap_t *format = pcap_open_dead_with_tstamp_precision(is_ethernet ? DLT_EN10MB : DLT_ERF,
							      sizeof(struct erf_record),
							      PCAP_TSTAMP_PRECISION_NANO);
	pcap_dumper_t *dumper;

	if (!format)
		return NULL;
	dumper = pcap_dump_fopen(format, file);
	pcap_close(format);
	return dumper;
}

static void write_erf(pcap_dumper_t *dumper, u64 time, const u8 *bytes, u32 length)
{
	u64 seconds = time / NS_PER_S, ns = time % NS_PER_S;
	struct pcap_pkthdr header = { { seconds, ns },
				      ERF_HEADER_BYTES + length,
				      ERF_HEADER_BYTES + length };
	struct erf_record record;

	record.time = htole64(seconds << 32 | (ns << 32) / NS_PER_S);
	record.type = ERF_TYPE_INFINIBAND;
	record.flags = ERF_VARYING_LENGTH;
	record.record_length = cpu_to_be16(header.caplen);
	record.losses = 0;
	record.wire_length = cpu_to_be16(length);
	memcpy(record.packet, bytes, length);
	pcap_dump((u_char *)dumper, &header, (const u_char *)&record);
}

static void write_packet(pcap_dumper_t *dumper, u64 time, const struct wire_packet *packet)
{
	u32 length = packet->length - ETH_FRAME_OFFSET;
	struct pcap_pkthdr header = { { time / NS_PER_S, time % NS_PER_S }, length, length };

	if (packet->is_ethernet)
		pcap_dump((u_char *)dumper, &header, packet->bytes + ETH_FRAME_OFFSET);
	else
		write_erf(dumper, time, packet->bytes, packet->length);
}

const struct pcap_writer pcap_writer = { open_file, write_packet };
