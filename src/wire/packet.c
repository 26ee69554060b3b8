#include "wire/packet.h"

#include "wire/roce.h"

enum {
	FIRST = BIT(0),
	LAST = BIT(1),
	ONLY = FIRST | LAST,
	IMMEDIATE = BIT(2),
	INVALIDATE = BIT(3),
	EXISTS = BIT(4),
};

static const struct opcode {
	u8 operation, flags;
} opcodes[] = {
	[IB_SEND_FIRST] = { OPERATION_SEND, EXISTS | FIRST },
	[IB_SEND_MIDDLE] = { OPERATION_SEND, EXISTS },
	[IB_SEND_LAST] = { OPERATION_SEND, EXISTS | LAST },
	[IB_SEND_LAST_IMMEDIATE] = { OPERATION_SEND, EXISTS | LAST | IMMEDIATE },
	[IB_SEND_ONLY] = { OPERATION_SEND, EXISTS | ONLY },
	[IB_SEND_ONLY_IMMEDIATE] = { OPERATION_SEND, EXISTS | ONLY | IMMEDIATE },
	[IB_WRITE_FIRST] = { OPERATION_WRITE, EXISTS | FIRST },
	[IB_WRITE_MIDDLE] = { OPERATION_WRITE, EXISTS },
	[IB_WRITE_LAST] = { OPERATION_WRITE, EXISTS | LAST },
	[IB_WRITE_LAST_IMMEDIATE] = { OPERATION_WRITE, EXISTS | LAST | IMMEDIATE },
	[IB_WRITE_ONLY] = { OPERATION_WRITE, EXISTS | ONLY },
	[IB_WRITE_ONLY_IMMEDIATE] = { OPERATION_WRITE, EXISTS | ONLY | IMMEDIATE },
	[IB_READ_REQUEST] = { OPERATION_READ, EXISTS | ONLY },
	[IB_READ_RESPONSE_FIRST] = { OPERATION_READ_RESPONSE, EXISTS | FIRST },
	[IB_READ_RESPONSE_MIDDLE] = { OPERATION_READ_RESPONSE, EXISTS },
	[IB_READ_RESPONSE_LAST] = { OPERATION_READ_RESPONSE, EXISTS | LAST },
	[IB_READ_RESPONSE_ONLY] = { OPERATION_READ_RESPONSE, EXISTS | ONLY },
	[IB_ACKNOWLEDGE] = { OPERATION_ACK, EXISTS | ONLY },
	[IB_ATOMIC_ACKNOWLEDGE] = { OPERATION_ATOMIC_ACK, EXISTS | ONLY },
	[IB_COMPARE_SWAP] = { OPERATION_COMPARE_SWAP, EXISTS | ONLY },
	[IB_FETCH_ADD] = { OPERATION_FETCH_ADD, EXISTS | ONLY },
	[IB_SEND_LAST_INVALIDATE] = { OPERATION_SEND, EXISTS | LAST | INVALIDATE },
	[IB_SEND_ONLY_INVALIDATE] = { OPERATION_SEND, EXISTS | ONLY | INVALIDATE },
};

static bool has_xrceth(const struct headers *hdr)
{
	return hdr->service == IB_SERVICE_XRC && hdr->operation < OPERATION_ACK;
}

static bool has_reth(const struct headers *hdr)
{
	return hdr->first &&
	       (hdr->operation == OPERATION_WRITE || hdr->operation == OPERATION_READ);
}

static bool has_aeth(const struct headers *hdr)
{
	return hdr->operation >= OPERATION_ACK && (hdr->first || hdr->last);
}

static bool has_immediate_word(const struct headers *hdr)
{
	return hdr->last && (hdr->has_immediate || hdr->has_invalidate);
}

/* DC's own headers are not public. What it carries is RC's, and is written as that. */
static u8 opcode_of(const struct headers *hdr)
{
	u8 flags = EXISTS | (hdr->first ? FIRST : 0) | (hdr->last ? LAST : 0), code = 0;

	if (has_immediate_word(hdr))
		flags |= hdr->has_immediate ? IMMEDIATE : INVALIDATE;
	while (code < ARRAY_SIZE(opcodes) &&
	       (opcodes[code].operation != hdr->operation || opcodes[code].flags != flags))
		code++;
	return (hdr->service == IB_SERVICE_DC ? IB_SERVICE_RC : hdr->service) | code;
}

struct ib_grh net_header_to_grh(const struct net_header *net, u16 payload_length)
{
	return (struct ib_grh){
		.version_class_flow = cpu_to_be32(IB_GRH_VERSION << 28 | net->traffic_class << 20 |
						  net->flow_label),
		.payload_length = cpu_to_be16(payload_length),
		.next_header = IB_GRH_NEXT_HEADER,
		.hop_limit = net->hop_limit,
		.sgid = net->src.gid,
		.dgid = net->dst.gid,
	};
}

struct ib_grh net_header_as_received(const struct net_header *net, u16 payload_length)
{
	return net->network == NETWORK_IB ? net_header_to_grh(net, payload_length) :
					    roce_received_header(net, payload_length);
}

static void net_header_from_grh(struct net_header *net, const struct ib_grh *grh)
{
	net->has_grh = true;
	net->traffic_class = be32_to_cpu(grh->version_class_flow) >> 20;
	net->flow_label = be32_to_cpu(grh->version_class_flow) & 0xfffff;
	net->hop_limit = grh->hop_limit;
	net->src.gid = grh->sgid;
	net->dst.gid = grh->dgid;
}

static void add_long(struct wire_packet *packet, u64 value)
{
	wire_add_word(packet, value >> 32);
	wire_add_word(packet, value);
}

static void add_extended_headers(struct wire_packet *packet, const struct headers *hdr)
{
	if (hdr->service == IB_SERVICE_UD) {
		wire_add_word(packet, hdr->qkey);
		wire_add_word(packet, hdr->source_qpn);
	}
	if (has_xrceth(hdr))
		wire_add_word(packet, hdr->srqn);
	if (has_reth(hdr) || operation_is_atomic(hdr->operation)) {
		add_long(packet, hdr->address);
		wire_add_word(packet, hdr->rkey);
	}
	if (has_reth(hdr))
		wire_add_word(packet, hdr->length);
	if (operation_is_atomic(hdr->operation)) {
		add_long(packet, hdr->swap_add);
		add_long(packet, hdr->operation == OPERATION_FETCH_ADD ? 0 : hdr->compare);
	}
	if (has_aeth(hdr))
		wire_add_word(packet, (u32)hdr->syndrome << 24 | (hdr->msn & IB_PSN_MASK));
	if (hdr->operation == OPERATION_ATOMIC_ACK)
		add_long(packet, hdr->atomic_original);
	if (has_immediate_word(hdr))
		wire_add(packet, &hdr->immediate, sizeof(hdr->immediate));
}

static void ib_begin(struct wire_packet *packet, const struct net_header *net)
{
	struct ib_grh grh = net_header_to_grh(net, 0);
	struct ib_lrh lrh = {
		.vl_version = net->vl << 4,
		.sl_next = net->sl << 4 | (net->has_grh ? IB_LNH_GRH : IB_LNH_BTH),
		.dlid = cpu_to_be16(net->dst.lid),
		.slid = cpu_to_be16(net->src.lid),
	};

	wire_add(packet, &lrh, sizeof(lrh));
	if (net->has_grh)
		wire_add(packet, &grh, sizeof(grh));
}

static struct ib_bth bth_of(const struct headers *hdr, bool asks_for_ack)
{
	return (struct ib_bth){
		.opcode = opcode_of(hdr),
		.flags = (hdr->solicited && hdr->last ? IB_BTH_SOLICITED : 0) |
			 (hdr->migrated ? IB_BTH_MIGRATED : 0),
		.pkey = cpu_to_be16(hdr->pkey),
		.dest_qpn = cpu_to_be32(hdr->dest_qpn & IB_QPN_MASK),
		.ack_psn = cpu_to_be32((asks_for_ack ? IB_BTH_ACK_REQUEST : 0) |
				       (hdr->psn & IB_PSN_MASK)),
	};
}

u32 wire_put_transport(u8 *at, const struct headers *hdr, u32 payload_length)
{
	struct ib_bth bth = bth_of(hdr, hdr->ack_request);
	struct wire_packet extended;

	bth.flags |= -payload_length % 4 << IB_BTH_PAD_SHIFT;
	memcpy(at, &bth, sizeof(bth));
	extended.length = 0;
	add_extended_headers(&extended, hdr);
	for (u32 i = 0; i < extended.length; i += sizeof(u32))
		memcpy(at + sizeof(bth) + i, extended.bytes + i, sizeof(u32));
	return sizeof(bth) + extended.length;
}

void wire_begin(struct wire_packet *packet, const struct net_header *net, const struct headers *hdr)
{
	struct ib_bth bth = bth_of(hdr, hdr->ack_request && hdr->last);

	packet->length = 0;
	packet->is_ethernet = net->network != NETWORK_IB;
	if (packet->is_ethernet)
		roce_begin(packet, net);
	else
		ib_begin(packet, net);
	wire_add(packet, &bth, sizeof(bth));
	add_extended_headers(packet, hdr);
}

size_t wire_bth_offset(const struct wire_packet *packet)
{
	const struct ib_lrh *lrh = (const void *)packet->bytes;
	enum network_type network;
	size_t offset;

	if (!packet->is_ethernet)
		return IB_LRH_BYTES +
		       ((lrh->sl_next & IB_LNH_MASK) == IB_LNH_GRH ? IB_GRH_BYTES : 0);
	network = roce_network_of(packet, &offset);
	return offset + roce_network_bytes(network);
}

void wire_end(struct wire_packet *packet)
{
	u32 pad = -packet->length % 4, length = packet->length + pad + IB_ICRC_BYTES;
	size_t bth = wire_bth_offset(packet);

	memset(wire_extend(packet, pad), 0, pad);
	((struct ib_bth *)(packet->bytes + bth))->flags |= pad << IB_BTH_PAD_SHIFT;
	if (packet->is_ethernet) {
		roce_end(packet);
		return;
	}
	((struct ib_lrh *)packet->bytes)->words = cpu_to_be16(length / 4);
	if (bth > IB_LRH_BYTES)
		((struct ib_grh *)(packet->bytes + IB_LRH_BYTES))->payload_length =
			cpu_to_be16(length - bth);
}

static bool service_has(enum ib_service service, const struct opcode *opcode)
{
	if (service == IB_SERVICE_UD)
		return opcode->operation == OPERATION_SEND && (opcode->flags & ONLY) == ONLY &&
		       !(opcode->flags & INVALIDATE);
	if (service == IB_SERVICE_UC)
		return opcode->operation <= OPERATION_WRITE;
	return service == IB_SERVICE_RC || service == IB_SERVICE_XRC;
}

static bool parse_bth(const struct ib_bth *bth, struct headers *hdr)
{
	u8 code = bth->opcode & ~IB_SERVICE_MASK, service = bth->opcode & IB_SERVICE_MASK;
	const struct opcode *opcode = &opcodes[code < ARRAY_SIZE(opcodes) ? code : 0];

	*hdr = (struct headers){
		.service = service,
		.operation = opcode->operation,
		.first = opcode->flags & FIRST,
		.last = opcode->flags & LAST,
		.has_immediate = opcode->flags & IMMEDIATE,
		.has_invalidate = opcode->flags & INVALIDATE,
		.solicited = bth->flags & IB_BTH_SOLICITED,
		.migrated = bth->flags & IB_BTH_MIGRATED,
		.ack_request = be32_to_cpu(bth->ack_psn) & IB_BTH_ACK_REQUEST,
		.pkey = be16_to_cpu(bth->pkey),
		.dest_qpn = be32_to_cpu(bth->dest_qpn) & IB_QPN_MASK,
		.psn = be32_to_cpu(bth->ack_psn) & IB_PSN_MASK,
	};
	return code < ARRAY_SIZE(opcodes) && opcode->flags & EXISTS && service_has(service, opcode);
}

static u32 take_word(const __be32 **at)
{
	return be32_to_cpu(*(*at)++);
}

static u64 take_long(const __be32 **at)
{
	u64 high = take_word(at);

	return high << 32 | take_word(at);
}

static void parse_extended_headers(const __be32 *at, struct headers *hdr)
{
	if (hdr->service == IB_SERVICE_UD) {
		hdr->qkey = take_word(&at);
		hdr->source_qpn = take_word(&at) & IB_QPN_MASK;
	}
	if (has_xrceth(hdr))
		hdr->srqn = take_word(&at) & IB_QPN_MASK;
	if (has_reth(hdr) || operation_is_atomic(hdr->operation)) {
		hdr->address = take_long(&at);
		hdr->rkey = take_word(&at);
	}
	if (has_reth(hdr))
		hdr->length = take_word(&at);
	if (operation_is_atomic(hdr->operation)) {
		hdr->swap_add = take_long(&at);
		hdr->compare = take_long(&at);
	}
	if (has_aeth(hdr)) {
		hdr->syndrome = be32_to_cpu(*at) >> 24;
		hdr->msn = take_word(&at) & IB_PSN_MASK;
	}
	if (hdr->operation == OPERATION_ATOMIC_ACK)
		hdr->atomic_original = take_long(&at);
	if (has_immediate_word(hdr))
		hdr->immediate = *at;
}

int wire_parse_transport(const u8 *bytes, u32 length, struct headers *hdr, const u8 **payload)
{
	const struct ib_bth *bth = (const void *)bytes;
	size_t start, pad;

	if (length < sizeof(*bth) || bth->flags & IB_BTH_VERSION_MASK || !parse_bth(bth, hdr))
		return -EBADMSG;
	start = sizeof(*bth) + extended_header_bytes(hdr, 1);
	pad = bth->flags >> IB_BTH_PAD_SHIFT & 3;
	if (length < start + pad)
		return -EBADMSG;
	parse_extended_headers((const void *)(bth + 1), hdr);
	*payload = bytes + start;
	return length - start - pad;
}

int wire_parse(const struct wire_packet *packet, struct net_header *net, struct headers *hdr,
	       const u8 **payload)
{
	const struct ib_lrh *lrh = (const void *)packet->bytes;
	size_t bth = wire_bth_offset(packet);

	if (packet->is_ethernet || packet->length < bth || packet->length > sizeof(packet->bytes) ||
	    (lrh->sl_next & IB_LNH_MASK) < IB_LNH_BTH ||
	    4U * be16_to_cpu(lrh->words) != packet->length + IB_ICRC_BYTES)
		return -EBADMSG;

	*net = (struct net_header){
		.src.lid = be16_to_cpu(lrh->slid),
		.dst.lid = be16_to_cpu(lrh->dlid),
		.sl = lrh->sl_next >> 4,
		.vl = lrh->vl_version >> 4,
	};
	if ((lrh->sl_next & IB_LNH_MASK) == IB_LNH_GRH)
		net_header_from_grh(net, (const void *)(lrh + 1));
	return wire_parse_transport(packet->bytes + bth, packet->length - bth, hdr, payload);
}
