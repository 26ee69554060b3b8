/* Packets: their CRCs, and that the parser reads what the builder wrote. */
#include "wire/crc.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define ROUNDS 20000

/*
 * An RDMA read request from real hardware, as a mailing-list thread on NFS over RDMA quotes it. The
 * quotation leaves out the PSN; only this one of the 2^24 fits the CRCs' 48 bits.
 */
static void crcs_are_those_of_hardware(void **state)
{
	static const u8 crcs[] = { 0xd4, 0x92, 0xa3, 0xe1, 0x87, 0x36 };
	struct net_header net = { .src.lid = 5, .dst.lid = 11 };
	struct headers hdr = {
		.service = IB_SERVICE_RC,
		.operation = OPERATION_READ,
		.first = true,
		.last = true,
		.migrated = true,
		.ack_request = true,
		.pkey = 0xffff,
		.dest_qpn = 0x240,
		.psn = 0x9e782d,
		.address = 11104011393315758080ULL,
		.rkey = 1879114618,
		.length = 4015,
	};
	struct wire_packet packet;

	wire_begin(&packet, &net, &hdr);
	wire_end(&packet);
	wire_add_crcs(&packet);
	assert_int_equal(packet.length, 42);
	assert_memory_equal(packet.bytes + 36, crcs, sizeof(crcs));
}

static u32 icrc_of(struct net_header net, u16 pkey)
{
	struct headers hdr = { .first = true, .last = true, .pkey = pkey };
	struct wire_packet packet;
	u32 icrc;

	net.has_grh = true;
	wire_begin(&packet, &net, &hdr);
	wire_add(&packet, "12345", 5);
	wire_end(&packet);
	wire_add_crcs(&packet);
	assert_int_equal(packet.length, 8 + 40 + 12 + 8 + 4 + 2);
	memcpy(&icrc, packet.bytes + packet.length - 6, sizeof(icrc));
	return icrc;
}

static void the_icrc_ignores_what_a_router_changes(void **state)
{
	struct net_header before = { .dst.lid = 1, .hop_limit = 2 };
	struct net_header after = {
		.dst.lid = 2, .hop_limit = 1, .traffic_class = 0x12, .flow_label = 0x34567
	};

	assert_int_equal(icrc_of(before, 1), icrc_of(after, 1));
	assert_int_not_equal(icrc_of(before, 1), icrc_of(before, 2));
}

static void fill(void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((u8 *)bytes)[i] = random();
}

static void pick_addresses(struct net_header *net)
{
	memset(net, 0, sizeof(*net));
	net->src.lid = random();
	net->dst.lid = random();
	net->sl = random() % 16;
	net->vl = random() % 16;
	net->has_grh = random() % 2;
	if (!net->has_grh)
		return;
	fill(&net->src.gid, sizeof(net->src.gid));
	fill(&net->dst.gid, sizeof(net->dst.gid));
	net->flow_label = random() % BIT(20);
	net->traffic_class = random();
	net->hop_limit = random();
}

/* An opcode that exists, with a value in each field that it has. */
static void pick_headers(struct headers *hdr)
{
	static const u8 services[] = { IB_SERVICE_RC, IB_SERVICE_XRC, IB_SERVICE_UC,
				       IB_SERVICE_UD };
	u8 service = services[random() % ARRAY_SIZE(services)];
	u8 operation = random() % (service == IB_SERVICE_UD ? 1 :
				   service == IB_SERVICE_UC ? 2 :
							      OPERATION_READ_RESPONSE + 1);
	bool is_split = service != IB_SERVICE_UD &&
			(operation <= OPERATION_WRITE || operation == OPERATION_READ_RESPONSE);

	memset(hdr, 0, sizeof(*hdr));
	hdr->service = service;
	hdr->operation = operation;
	hdr->first = !is_split || random() % 2;
	hdr->last = !is_split || random() % 2;
	hdr->has_immediate = hdr->last && operation <= OPERATION_WRITE && random() % 2;
	hdr->has_invalidate = hdr->last && operation == OPERATION_SEND && !hdr->has_immediate &&
			      service_is_reliable(service) && random() % 2;
	hdr->solicited = hdr->last && operation <= OPERATION_WRITE && random() % 2;
	hdr->migrated = random() % 2;
	hdr->ack_request = hdr->last && random() % 2;
	hdr->pkey = random();
	hdr->dest_qpn = random() % BIT(24);
	hdr->psn = random() % BIT(24);

	if (service == IB_SERVICE_UD) {
		hdr->qkey = random();
		hdr->source_qpn = random() % BIT(24);
	}
	if (service == IB_SERVICE_XRC && operation < OPERATION_ACK)
		hdr->srqn = random() % BIT(24);
	if (hdr->first && (operation == OPERATION_WRITE || operation_is_rd_atomic(operation))) {
		fill(&hdr->address, sizeof(hdr->address));
		hdr->rkey = random();
		hdr->length = operation_is_atomic(operation) ? 0 : random();
	}
	if (operation_is_atomic(operation))
		fill(&hdr->swap_add, sizeof(hdr->swap_add));
	if (operation == OPERATION_COMPARE_SWAP)
		fill(&hdr->compare, sizeof(hdr->compare));
	if (hdr->has_immediate || hdr->has_invalidate)
		fill(&hdr->immediate, sizeof(hdr->immediate));
	if (operation >= OPERATION_ACK && (hdr->first || hdr->last)) {
		hdr->syndrome = random() % 128;
		hdr->msn = random() % BIT(24);
	}
	if (operation == OPERATION_ATOMIC_ACK)
		fill(&hdr->atomic_original, sizeof(hdr->atomic_original));
}

static int build(struct wire_packet *packet, struct net_header *net, struct headers *hdr,
		 u8 *payload)
{
	int length;

	pick_addresses(net);
	pick_headers(hdr);
	length = hdr->operation <= OPERATION_WRITE || hdr->operation == OPERATION_READ_RESPONSE ?
			 (int)(random() % 64) :
			 0;
	fill(payload, length);
	wire_begin(packet, net, hdr);
	wire_add(packet, payload, length);
	wire_end(packet);
	return length;
}

static void a_packet_parses_as_it_was_built(void **state)
{
	srandom(1);
	for (int i = 0; i < ROUNDS; i++) {
		struct net_header net, parsed_net = {};
		struct headers hdr, parsed_hdr = {};
		struct wire_packet packet;
		const u8 *parsed;
		u8 payload[64];
		int length = build(&packet, &net, &hdr, payload);

		assert_int_equal(wire_parse(&packet, &parsed_net, &parsed_hdr, &parsed), length);
		assert_memory_equal(&parsed_net, &net, sizeof(net));
		assert_memory_equal(&parsed_hdr, &hdr, sizeof(hdr));
		assert_true(!memcmp(parsed, payload, length));
		assert_int_equal(parsed - packet.bytes, wire_bth_offset(&packet) + IB_BTH_BYTES +
								extended_header_bytes(&hdr, 1));
	}
}

static void a_damaged_packet_is_refused_or_stays_within_its_bytes(void **state)
{
	int refused = 0;

	srandom(2);
	for (int i = 0; i < ROUNDS; i++) {
		struct wire_packet packet;
		struct net_header net;
		struct headers hdr;
		const u8 *parsed;
		u8 payload[64];
		int length;

		build(&packet, &net, &hdr, payload);
		packet.bytes[random() % packet.length] ^= BIT(random() % 8);
		if (i % 2)
			packet.length -= random() % packet.length;
		length = wire_parse(&packet, &net, &hdr, &parsed);
		if (length == -EBADMSG)
			refused++;
		else
			assert_in_range(parsed + length - packet.bytes, parsed - packet.bytes,
					packet.length);
	}
	assert_in_range(refused, ROUNDS / 3, ROUNDS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(crcs_are_those_of_hardware),
		cmocka_unit_test(the_icrc_ignores_what_a_router_changes),
		cmocka_unit_test(a_packet_parses_as_it_was_built),
		cmocka_unit_test(a_damaged_packet_is_refused_or_stays_within_its_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
