/* From a socket's datagrams to runs. */
#include "carrier/udp/receive.h"

#include "carrier/udp/address.h"
#include "carrier/udp/scratch.h"
#include "carrier/udp/transmit.h"
#include "net/counters.h"
#include "wire/icrc.h"

#include <netinet/udp.h>

#define BATCH_DATAGRAMS 8
#define DATAGRAM_BYTES (64 << 10)
#define LEAST_PACKET_BYTES (IB_BTH_BYTES + IB_ICRC_BYTES)
#define ACK_BYTES (LEAST_PACKET_BYTES + IB_AETH_BYTES)
/* A congestion notification, which nothing here heeds. */
#define OPCODE_CNP 0x81

struct batch {
	struct mmsghdr headers[BATCH_DATAGRAMS];
	struct {
		union udp_address from;
		struct iovec iov;
		char control[CMSG_SPACE(sizeof(struct in6_pktinfo)) + 3 * CMSG_SPACE(sizeof(int))]
			__attribute__((aligned(8)));
	} messages[BATCH_DATAGRAMS];
	u32 spent; /* the headers that the kernel has written over */
	bool is_set_up;
	u8 bytes[BATCH_DATAGRAMS][DATAGRAM_BYTES] __cacheline;
};

/* Packets that follow each other in one message. */
struct gathering {
	struct run run;
	struct spans payload;
	bool asks_for_ack;
};

static void *batches[THREAD_SLOTS];

static void deliver(struct reception *reception, struct gathering *gathered)
{
	const struct run *run = &gathered->run;

	if (!run->packets)
		return;
	if (run->hdr.operation >= OPERATION_ACK)
		udp_take_response(reception, run);
	else
		udp_take_request(reception, run, gathered->asks_for_ack);
	gathered->run.packets = 0;
}

static bool continues(const struct run *run, const struct headers *next, u32 length)
{
	const struct headers *hdr = &run->hdr;

	return run->packets && run->packets < BURST_PACKETS && !hdr->last && !next->first &&
	       next->psn == ib_psn_add(hdr->psn, run->packets) && next->dest_qpn == hdr->dest_qpn &&
	       next->service == hdr->service && next->operation == hdr->operation &&
	       next->pkey == hdr->pkey && next->srqn == hdr->srqn && length &&
	       (next->last ? length <= run->mtu : length == run->mtu);
}

static void gather(struct reception *reception, struct gathering *gathered,
		   const struct headers *hdr, const u8 *payload, u32 length)
{
	struct run *run = &gathered->run;

	if (continues(run, hdr, length)) {
		run->hdr.last = hdr->last;
		run->hdr.has_immediate = hdr->has_immediate;
		run->hdr.has_invalidate = hdr->has_invalidate;
		run->hdr.immediate = hdr->immediate;
		run->hdr.solicited = hdr->solicited;
		run->hdr.ack_request = hdr->ack_request;
	} else {
		deliver(reception, gathered);
		run->hdr = *hdr;
		run->mtu = length;
		gathered->asks_for_ack = false;
		spans_clear(&gathered->payload);
	}
	run->packets++;
	gathered->asks_for_ack |= hdr->ack_request;
	spans_add(&gathered->payload,
		  (struct span){ .address = (uintptr_t)payload, .length = length });
}

static bool has_sound_lengths(const struct headers *hdr, u32 payload)
{
	bool has_payload =
		hdr->operation <= OPERATION_WRITE || hdr->operation == OPERATION_READ_RESPONSE;

	return payload <= (has_payload ? IB_MTU_MAX_BYTES : 0) && (payload || hdr->last) &&
	       hdr->length <= WQE_MAX_MESSAGE;
}

static void take_packet(struct reception *reception, struct gathering *gathered, const u8 *bytes,
			u32 length, u16 likely_id)
{
	const struct net_header *net = gathered->run.net;
	enum arrival kind = ARRIVAL_MALFORMED;
	struct headers hdr;
	struct cause cause;
	const u8 *payload;
	int size;

	if (unlikely(length < LEAST_PACKET_BYTES || length % 4 || (uintptr_t)bytes % 4)) {
		cause_set(&cause, "malformed-packet", "%u bytes are no RoCE packet", length);
	} else if (unlikely(!icrc_is_right(net, likely_id, bytes, length))) {
		kind = ARRIVAL_BAD_ICRC;
		cause_set(
			&cause, "bad-icrc",
			"the ICRC is wrong: the packet is damaged, or NAT has changed its addresses or ports");
	} else {
		size = wire_parse_transport(bytes, length - IB_ICRC_BYTES, &hdr, &payload);
		if (likely(size >= 0 && has_sound_lengths(&hdr, size))) {
			/* Any packet may have the bit, but UC and UD have no ACK to give. */
			hdr.ack_request &= service_is_reliable(hdr.service);
			gather(reception, gathered, &hdr, payload, size);
			return;
		}
		if (*bytes == OPCODE_CNP)
			return;
		cause_set(&cause, "malformed-packet",
			  "no packet of %u bytes has the opcode %#x and such headers", length,
			  *bytes);
	}
	arrival_drop(reception->lane, kind, net, &cause);
}

static bool is_ack(const u8 *packet, u32 length)
{
	return length == ACK_BYTES && (*packet == (IB_SERVICE_RC | IB_ACKNOWLEDGE) ||
				       *packet == (IB_SERVICE_XRC | IB_ACKNOWLEDGE));
}

static bool is_request(const u8 *packet)
{
	u8 operation = *packet & ~IB_SERVICE_MASK;

	return operation < IB_READ_RESPONSE_FIRST || operation > IB_ATOMIC_ACKNOWLEDGE;
}

void udp_take_datagram(struct reception *reception, const struct net_header *net, const u8 *bytes,
		       u32 length, u32 segment)
{
	const struct port *port = lane_port(reception->lane);
	u32 packets = segment && length ? div_round_up(length, segment) : 1;
	u32 last = (packets - 1) * segment;
	struct gathering gathered;

	if (unlikely(port->state != PORT_ACTIVE))
		return;
	counters_cross(port_at(port->peer), packets,
		       length + packets * (ETH_HEADER_BYTES + roce_network_bytes(net->network) +
					   ETH_FCS_BYTES));
	gathered.run = (struct run){ .net = net, .payload = &gathered.payload };

	/* An ACK can only follow the request that it leaves with, but is meant to come first. */
	if (packets == 2 && segment > ACK_BYTES && is_request(bytes) &&
	    is_ack(bytes + last, length - last)) {
		take_packet(reception, &gathered, bytes + last, length - last, 1);
		take_packet(reception, &gathered, bytes, segment, 0);
	} else {
		for (u32 i = 0, at = 0; i < packets; i++, at += segment)
			take_packet(reception, &gathered, bytes + at,
				    at == last ? length - at : segment, i);
	}
	deliver(reception, &gathered);
}

/* Returns the size of the datagram's segments, or 0 if it is one packet. */
static u32 read_headers(struct net_header *net, struct msghdr *header)
{
	const union udp_address *from = header->msg_name;
	struct in6_addr source = udp_address_ip(from), to = {};
	u32 segment = 0;

	*net = (struct net_header){
		.src.gid = gid_of_ip(&source),
		.has_grh = true,
		.network = ip_family(&source) == AF_INET ? NETWORK_IPV4 : NETWORK_IPV6,
		.udp_sport = ntohs(from->in.sin_port),
	};
	for (struct cmsghdr *it = CMSG_FIRSTHDR(header); it; it = CMSG_NXTHDR(header, it)) {
		const void *data = CMSG_DATA(it);
		bool is_v4 = it->cmsg_level == SOL_IP;

		if (it->cmsg_level == SOL_UDP)
			segment = *(const int *)data;
		else if (it->cmsg_type == (is_v4 ? IP_PKTINFO : IPV6_PKTINFO))
			to = is_v4 ? ip_from_v4(((const struct in_pktinfo *)data)->ipi_addr) :
				     ((const struct in6_pktinfo *)data)->ipi6_addr;
		else if (it->cmsg_type == (is_v4 ? IP_TTL : IPV6_HOPLIMIT))
			net->hop_limit = *(const int *)data;
		else if (it->cmsg_type == (is_v4 ? IP_TOS : IPV6_TCLASS))
			net->traffic_class = is_v4 ? *(const u8 *)data : *(const int *)data;
	}
	net->dst.gid = gid_of_ip(&to);
	return segment;
}

static void set_up(struct batch *batch)
{
	for (u32 i = 0; i < (batch->is_set_up ? batch->spent : BATCH_DATAGRAMS); i++) {
		batch->messages[i].iov = (struct iovec){ batch->bytes[i], DATAGRAM_BYTES };
		batch->headers[i].msg_hdr = (struct msghdr){
			.msg_name = &batch->messages[i].from,
			.msg_namelen = sizeof(batch->messages[i].from),
			.msg_iov = &batch->messages[i].iov,
			.msg_iovlen = 1,
			.msg_control = batch->messages[i].control,
			.msg_controllen = sizeof(batch->messages[i].control),
		};
	}
	batch->is_set_up = true;
}

/* Asking for a second datagram in vain would delay the first. Returns their number, or -errno. */
static long read_socket(int fd, struct batch *batch, bool expects_one)
{
	long length;

	if (!expects_one)
		return sys_call(recvmmsg, fd, batch->headers, BATCH_DATAGRAMS, MSG_DONTWAIT, NULL);
	length = sys_call(recvmsg, fd, &batch->headers->msg_hdr, MSG_DONTWAIT);
	batch->headers->msg_len = length;
	return length < 0 ? length : 1;
}

/* Returns whether the batch was full. */
static bool read_batch(struct reception *reception, struct batch *batch)
{
	struct lane *lane = reception->lane;
	struct lane_socket socket;
	long count;

	transmit_held_ack(reception->thread, lane);
	transmit_flush(reception->thread);
	set_up(batch);
	socket = lane_socket_get(lane, FETCH_RECEIVER);
	count = read_socket(socket.fd, batch, reception->is_polling && !batch->spent);
	lane_socket_put(socket);
	batch->spent = max(count, 0);
	if (count <= 0)
		return false;

	for (u32 i = 0; i < count; i++) {
		struct net_header net;
		u32 segment = read_headers(&net, &batch->headers[i].msg_hdr);

		udp_take_datagram(reception, &net, batch->bytes[i], batch->headers[i].msg_len,
				  segment);
	}
	reception->datagrams += count;
	udp_send_owed_ack(reception, reception->is_polling);
	transmit_flush(reception->thread);
	return count == BATCH_DATAGRAMS;
}

static bool begin_reading(struct reception *reception, bool insists)
{
	struct lane *lane = reception->lane;

	if (load_relaxed(&lane->reader.word) && !insists) {
		/* Pairs with udp_receive(): either the reader sees this, or we see it gone. */
		exchange(&lane->look_again, true);
		if (load_acquire(&lane->reader.word))
			return false;
	}
	if (!lock_try_claim(reception->thread, &lane->reader, RANK_LANE))
		return false;
	store_relaxed(&lane->look_again, false);
	return true;
}

enum reception_end udp_receive(struct reception *reception, bool insists)
{
	struct batch *batch = slot_scratch(batches, reception->thread, sizeof(*batch));
	struct lane *lane = reception->lane;
	bool is_full;

	if (unlikely(!batch) || !begin_reading(reception, insists))
		return RECEIVED_NOTHING;
	is_full = read_batch(reception, batch);
	lock_drop_claim(reception->thread, &lane->reader);
	return is_full || load_acquire(&lane->look_again) ? RECEIVED_SOME : RECEIVED_ALL;
}
