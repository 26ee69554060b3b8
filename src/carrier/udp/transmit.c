#include "carrier/udp/transmit.h"

#include "carrier/udp/address.h"
#include "carrier/udp/scratch.h"
#include "net/counters.h"
#include "net/eth/neighbour.h"
#include "wire/icrc.h"

#include <netinet/udp.h>

#define BATCH_DATAGRAMS 16
#define BATCH_BYTES (192 << 10)
/* A run's first, middle and last packets may differ in size, and a full datagram ends too. */
#define DATAGRAMS_PER_RUN 4
#define MOST_HEADER_BYTES 64
/* What IP allows, and UDP_SEGMENT before Linux 6.9. */
#define DATAGRAM_BYTES (65535 - IB_GRH_BYTES - UDP_HEADER_BYTES)
#define DATAGRAM_SEGMENTS 64
#define LEAST_PATH_MTU 256

/* Packets of one size, but that the last may be shorter. */
struct segments {
	struct net_header net;
	u32 dest_qpn; /* the receiver steers a whole datagram by its first packet */
	u32 start, length;
	u16 size, count;
};

struct message {
	union udp_address to;
	struct iovec iov;
	char control[CMSG_SPACE(sizeof(struct in6_pktinfo)) + 3 * CMSG_SPACE(sizeof(int))]
		__attribute__((aligned(8)));
};

struct batch {
	struct lane *lane;
	u32 count, used;
	struct segments datagrams[BATCH_DATAGRAMS];
	struct mmsghdr headers[BATCH_DATAGRAMS];
	struct message messages[BATCH_DATAGRAMS];
	u8 bytes[BATCH_BYTES] __cacheline;
};

static void *batches[THREAD_SLOTS];

static void add_control(struct msghdr *header, int level, int type, const void *data, size_t size)
{
	struct cmsghdr *control = (void *)((char *)header->msg_control + header->msg_controllen);

	memset(control, 0, CMSG_SPACE(size));
	control->cmsg_level = level;
	control->cmsg_type = type;
	control->cmsg_len = CMSG_LEN(size);
	memcpy(CMSG_DATA(control), data, size);
	header->msg_controllen += CMSG_SPACE(size);
}

static void add_ip_controls(struct msghdr *header, const struct net_header *net)
{
	const struct in6_pktinfo from = { .ipi6_addr = ip_of_gid(&net->src.gid) };
	const struct in_pktinfo from_v4 = { .ipi_spec_dst = ip_to_v4(&from.ipi6_addr) };
	int class = net->traffic_class, hops = max(net->hop_limit, 1);
	bool is_v4 = net->network == NETWORK_IPV4;
	int level = is_v4 ? SOL_IP : SOL_IPV6;

	if (is_v4)
		add_control(header, level, IP_PKTINFO, &from_v4, sizeof(from_v4));
	else
		add_control(header, level, IPV6_PKTINFO, &from, sizeof(from));
	if (class)
		add_control(header, level, is_v4 ? IP_TOS : IPV6_TCLASS, &class, sizeof(class));
	if (hops != IP_DEFAULT_HOP_LIMIT)
		add_control(header, level, is_v4 ? IP_TTL : IPV6_HOPLIMIT, &hops, sizeof(hops));
}

/* An unconnected socket numbers the segments of a datagram that may not be fragmented from 0. */
static void seal(struct batch *batch, u32 index)
{
	struct segments *datagram = &batch->datagrams[index];
	struct msghdr *header = &batch->headers[index].msg_hdr;
	struct message *message = &batch->messages[index];
	u8 *bytes = batch->bytes + datagram->start;

	datagram->net.udp_sport = batch->lane->source_port;
	for (u32 i = 0, at = 0; i < datagram->count; i++, at += datagram->size)
		icrc_set(&datagram->net, i, bytes + at, min(datagram->size, datagram->length - at));

	message->iov = (struct iovec){ bytes, datagram->length };
	*header = (struct msghdr){
		.msg_name = &message->to,
		.msg_namelen = udp_address_of(&message->to, &datagram->net.dst.gid),
		.msg_iov = &message->iov,
		.msg_iovlen = 1,
		.msg_control = message->control,
	};
	add_ip_controls(header, &datagram->net);
	if (datagram->count > 1)
		add_control(header, SOL_UDP, UDP_SEGMENT, &datagram->size, sizeof(datagram->size));
}

/* The daemon never waits for room in a socket, and a program not twice in vain. */
static int send_flags(const struct lane *lane)
{
	bool is_owner = lane->index != LANE_OF_DAEMON && load_relaxed(&lane->owner) == self.number;

	return is_owner && !load_relaxed(&lane->is_jammed) ? 0 : MSG_DONTWAIT;
}

/* For an interface that cannot checksum, or a route that IPsec covers. */
static __cold void send_one_by_one(struct batch *batch, u32 index, int fd)
{
	const struct segments whole = batch->datagrams[index];

	store_relaxed(&lanes_of(batch->lane->node)->cannot_segment, true);
	for (u32 at = 0; at < whole.length; at += whole.size) {
		batch->datagrams[index].start = whole.start + at;
		batch->datagrams[index].length = min(whole.size, whole.length - at);
		batch->datagrams[index].count = 1;
		seal(batch, index);
		sys_call(sendmsg, fd, &batch->headers[index].msg_hdr, send_flags(batch->lane));
	}
}

static __cold void give_up_on(struct batch *batch, u32 index, int fd, int err)
{
	const struct segments *datagram = &batch->datagrams[index];

	if (err == -EIO && datagram->count > 1) {
		send_one_by_one(batch, index, fd);
		return;
	}
	counter_add(lane_port(batch->lane), COUNTER_XMIT_DISCARDS, datagram->count);
	/* Before Linux 6.14, segments that are too large are called invalid. */
	if (err == -EINVAL && datagram->count > 1 && datagram->size > LEAST_PATH_MTU)
		err = -EMSGSIZE;
	if (err != -EAGAIN && err != -ENOBUFS && err != -ENOMEM)
		lane_note_refusal(batch->lane, &datagram->net.dst.gid, -err);
}

/* Returns how many have left, or -errno. */
static long send_some(struct lane *lane, int fd, struct mmsghdr *headers, u32 count)
{
	long sent = count > 1 ? sys_call(sendmmsg, fd, headers, count, send_flags(lane)) :
				min(sys_call(sendmsg, fd, &headers->msg_hdr, send_flags(lane)), 1);

	if (unlikely(load_relaxed(&lane->is_jammed) != (sent == -EAGAIN)))
		store_relaxed(&lane->is_jammed, sent == -EAGAIN);
	return sent;
}

/* An error may be an earlier packet's, which ICMP has brought. So each gets a second try. */
static void flush(struct batch *batch)
{
	struct lane_socket socket = lane_socket_get(batch->lane, FETCH_SENDER);
	bool is_retry = false;

	for (u32 i = 0; i < batch->count; i++)
		seal(batch, i);
	for (u32 i = 0; i < batch->count;) {
		long sent = send_some(batch->lane, socket.fd, &batch->headers[i], batch->count - i);

		if (likely(sent > 0)) {
			i += sent;
			is_retry = false;
		} else if (sent != -EINTR) {
			is_retry = lane_read_errors(batch->lane, socket.fd) && !is_retry;
			if (!is_retry)
				give_up_on(batch, i++, socket.fd, sent);
		}
	}
	lane_socket_put(socket);
	batch->count = batch->used = 0;
}

void transmit_flush(struct thread_slot *thread)
{
	struct batch *batch = batches[thread->id % THREAD_SLOTS];

	if (batch && batch->count)
		flush(batch);
}

void transmit_forget(void)
{
	for (u32 i = 0; i < THREAD_SLOTS; i++) {
		struct batch *batch = batches[i];

		if (batch && batch->count)
			batch->count = batch->used = 0;
	}
}

static bool go_one_way(const struct net_header *a, const struct net_header *b)
{
	return ib_gid_equal(&a->dst.gid, &b->dst.gid) && ib_gid_equal(&a->src.gid, &b->src.gid) &&
	       a->traffic_class == b->traffic_class && a->hop_limit == b->hop_limit;
}

static bool has_room(const struct segments *datagram, u32 size)
{
	return size <= datagram->size && datagram->length == datagram->count * datagram->size &&
	       datagram->length + size <= DATAGRAM_BYTES && datagram->count < DATAGRAM_SEGMENTS;
}

/* Takes in the packet of @size bytes that has been written at the batch's end. */
static void append(struct batch *batch, const struct run *run, u32 size, bool may_join)
{
	struct segments *datagram = &batch->datagrams[batch->count];

	if (may_join && batch->count && has_room(datagram - 1, size) &&
	    datagram[-1].dest_qpn == run->hdr.dest_qpn && go_one_way(&datagram[-1].net, run->net)) {
		datagram[-1].length += size;
		datagram[-1].count++;
	} else {
		*datagram = (struct segments){
			.net = *run->net,
			.dest_qpn = run->hdr.dest_qpn,
			.start = batch->used,
			.length = size,
			.size = size,
			.count = 1,
		};
		batch->count++;
	}
	batch->used += size;
}

/* Writes the headers, and adds the places of the payload to @gaps. Returns the packets' sizes. */
static void lay_out(u8 *at, const struct run *run, struct spans *gaps, u16 *sizes)
{
	u64 left = run->payload->length;
	struct headers hdr = run->hdr;

	spans_clear(gaps);
	for (u32 i = 0; i < run->packets; i++) {
		bool is_last = i + 1 == run->packets;
		u32 length = is_last ? left : run->mtu, start;

		hdr.first = run->hdr.first && !i;
		hdr.last = run->hdr.last && is_last;
		hdr.ack_request = run->hdr.ack_request && is_last;
		hdr.psn = ib_psn_add(run->hdr.psn, i);
		start = wire_put_transport(at, &hdr, length);
		spans_add(gaps,
			  (struct span){ .address = (uintptr_t)(at + start), .length = length });
		memset(at + start + length, 0, -length % 4);
		sizes[i] = start + align_up(length, 4) + IB_ICRC_BYTES;
		at += sizes[i];
		left -= length;
	}
}

struct copy_result transmit_run(struct thread_slot *thread, struct lane *lane,
				const struct run *run)
{
	struct batch *batch = slot_scratch(batches, thread, sizeof(*batch));
	bool may_join = !load_relaxed(&lanes_of(lane->node)->cannot_segment);
	u64 most = run->payload->length + (u64)run->packets * MOST_HEADER_BYTES, moved = 0;
	struct copy_result result = {};
	u16 sizes[BURST_PACKETS];
	struct spans gaps;

	if (unlikely(!batch))
		return result;
	if (batch->count && (batch->lane != lane || batch->used + most > BATCH_BYTES ||
			     batch->count + DATAGRAMS_PER_RUN > BATCH_DATAGRAMS))
		flush(batch);
	batch->lane = lane;

	lay_out(batch->bytes + batch->used, run, &gaps, sizes);
	if (run->payload->count == 1 && gaps.count == 1)
		result = copy_to_buffer(thread, u64_to_ptr(gaps.span->address), run->payload);
	else if (gaps.count)
		result = copy_spans(thread, &gaps, run->payload, &moved);
	for (u32 i = 0; i < run->packets && !result.err; i++) {
		/* Only without segments. The rest of the run stays where it is. */
		if (unlikely(batch->count == BATCH_DATAGRAMS)) {
			u32 used = batch->used;

			flush(batch);
			batch->used = used;
		}
		append(batch, run, sizes[i], may_join);
	}
	return result;
}

void transmit_held_ack(struct thread_slot *thread, struct lane *lane)
{
	static const struct spans nothing;
	struct held_ack ack;

	if (lane_take_ack(lane, &ack))
		transmit_run(thread, lane, &(struct run){ &ack.net, ack.hdr, 1, 0, &nothing });
}

u64 run_frame_bytes(const struct run *run)
{
	u32 overhead = ETH_HEADER_BYTES + roce_network_bytes(run->net->network) + IB_BTH_BYTES +
		       IB_ICRC_BYTES + ETH_FCS_BYTES;

	return (u64)run->packets * overhead + extended_header_bytes(&run->hdr, run->packets) +
	       align_up(run->payload->length, 4);
}
