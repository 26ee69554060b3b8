#include "carrier/udp/sq.h"

#include "base/sys.h"
#include "carrier/local_run.h"
#include "carrier/udp/receive.h"
#include "carrier/udp/transmit.h"
#include "net/eth/gid_table.h"
#include "transport/qp_error.h"
#include "transport/requester/completer.h"

#include <stdlib.h>

#define WINDOW_MOST_BYTES (1U << 20)
#define LEAST_SHARE_PACKETS 4U
/* What the kernel charges a socket for a packet, at worst. */
#define PACKET_COST(bytes) (2 * (bytes) + 1024)
/* Unreliable packets get no faster than this fills a socket like ours; nor than one can be read. */
#define SOCKET_FILLS_IN_NS (4 * NS_PER_MS)
#define MOST_PACED_BYTES (4U << 20)
/* A queue that waits without a timeout is run this often, for responses that it has missed. */
#define LONGEST_WAIT_NS NS_PER_S
/* Then data whose buffer is being moved counts as lost. */
#define MOVE_PATIENCE_NS NS_PER_MS

static struct udp_sq *udp_of(const struct sq *sq)
{
	return container_of(sq->remote, struct udp_sq, carrier);
}

static u32 unacked_psn(struct sq *sq)
{
	return sq->unacked == sq->tail ? sq->qp->sq_psn :
					 ib_psn_add(sq_wqe(sq, sq->unacked)->psn, sq->acked);
}

static bool has_packets_in_flight(const struct sq *sq)
{
	return sq->next != sq->unacked || sq->sent != sq->acked;
}

/* The peer's socket is taken to be as large as ours, and to be shared as ours is. */
static u32 most_packets(const struct udp_sq *udp, u32 mtu)
{
	u32 all = min(lanes_of(udp->lane->node)->buffer_bytes / PACKET_COST(mtu),
		      WINDOW_MOST_BYTES / mtu);

	return max(all / max(load_relaxed(&udp->lane->waiting), 1U), LEAST_SHARE_PACKETS);
}

/* Each part of a read takes one of the responder's resources. */
static u32 rd_atomics_in_flight(struct sq *sq, u32 part)
{
	u32 count = 0;

	for (u16 n = sq->unacked; n != (u16)(sq->next + 1); n++) {
		const struct sent_wqe *sent = sq_wqe(sq, n);
		u32 from = n == sq->unacked ? sq->acked : 0;
		u32 to = n == sq->next ? sq->sent : sent->packets;

		if (operation_is_rd_atomic(sent->opcode) && to > from)
			count += div_round_up(to, part) - from / part;
	}
	return count;
}

static u32 pace_unreliable(struct sq *sq, struct lane *lane, u32 packets, u32 bytes)
{
	u64 room = min(lanes_of(lane->node)->buffer_bytes, MOST_PACED_BYTES);
	u64 now = clock_now(), until = max(load_relaxed(&lane->paced_until), now);

	if (until > now + SOCKET_FILLS_IN_NS / 2) {
		sq->held_until = min(sq->held_until, until - SOCKET_FILLS_IN_NS / 4);
		return 0;
	}
	store_relaxed(&lane->paced_until,
		      until + (u64)packets * PACKET_COST(bytes) * SOCKET_FILLS_IN_NS / room);
	return packets;
}

static u32 pace(struct sq *sq, const struct sent_wqe *sent)
{
	u32 mtu = ib_mtu_bytes(sq->route.mtu), burst = burst_packets(mtu);
	u32 left = sent->packets - sq->sent, wanted = min(left, burst), size, in_flight;
	struct udp_sq *udp = udp_of(sq);

	if (!sq->qp->pending.out.is_remote)
		return left;
	if (!qp_is_reliable(sq->qp))
		return pace_unreliable(sq, udp->lane, wanted, min(sent->length, mtu));

	if (unlikely(!udp->has_window || udp->reset_generation != sq->reset_generation)) {
		/* What was missed answers an earlier connection. */
		store_relaxed(&sq->qp->wire.missed_ack, 0);
		store_relaxed(&sq->qp->wire.missed_data, false);
		window_init(&udp->window, unacked_psn(sq));
		udp->has_window = true;
		udp->reset_generation = sq->reset_generation;
	}
	size = min(window_size(&udp->window), most_packets(udp, mtu));
	in_flight = ib_psn_distance(unacked_psn(sq), sent->psn + sq->sent);
	if (!operation_is_rd_atomic(sent->opcode))
		return in_flight + min(wanted, size / 2) > size ? 0 : min(wanted, size - in_flight);

	/*
	 * Nothing paces a read's response, so a long read is asked for in parts. They start at
	 * fixed places, since a request that is repeated must lie within one that the responder
	 * remembers.
	 */
	wanted = min(left, burst - sq->sent % burst);
	if (in_flight &&
	    (in_flight + wanted > size || rd_atomics_in_flight(sq, burst) >= sq->qp->max_rd_atomic))
		return 0;
	return wanted;
}

static void set_waiting(struct udp_sq *udp, bool is_waiting)
{
	if (udp->is_waiting == is_waiting)
		return;
	udp->is_waiting = is_waiting;
	__atomic_fetch_add(&udp->lane->waiting, is_waiting ? 1 : -1, __ATOMIC_SEQ_CST);
}

static const char *nak_meaning(u8 syndrome)
{
	switch (syndrome) {
	case IB_NAK_INVALID_REQUEST:
		return "an invalid request: check its qp_access_flags, path MTU and max_dest_rd_atomic, and the size of its receive";
	case IB_NAK_REMOTE_ACCESS:
		return "a remote access error: check the rkey, the range and the region's access flags";
	case IB_NAK_REMOTE_OPERATION:
		return "a remote operation error: its receive names memory that it cannot write";
	default:
		return "a code that is reserved";
	}
}

static __cold void explain_nak(const struct sq *sq, u8 syndrome, struct cause *cause)
{
	struct name peer = roce_gid_name(&sq->route.net.dst.gid);

	if (syndrome_is_rnr(syndrome))
		cause_set(cause, "no-receive", "%s's qp %#x answered that no receive is posted",
			  peer.text, sq->route.hdr.dest_qpn);
	else
		cause_set(cause, "peer-nak", "%s's qp %#x answered with NAK %#x, %s", peer.text,
			  sq->route.hdr.dest_qpn, syndrome, nak_meaning(syndrome));
}

/* The payload is in a buffer of ours, so only a revocation or a move can get in the way. */
static void complete(struct sq *sq, const struct response *resp)
{
	for (u64 deadline = 0; !deadline || clock_now() < deadline; sys_yield()) {
		memory_begin(sq->thread);
		if (likely(!completer_receive(sq, resp).err))
			return;
		deadline = deadline ?: clock_now() + MOVE_PATIENCE_NS;
	}
}

static __cold void complete_traced(struct sq *sq, const struct response *resp)
{
	struct spans part_payload, rest_payload;
	struct response rest = *resp;

	while (rest.packets) {
		struct response part = rest;
		bool is_lost = false;
		u32 packets = sq->trace->response_received(sq, &rest, &is_lost);

		run_keep_first(&part.run, packets, &part_payload);
		if (is_lost)
			completer_note_drop(sq, part.hdr.psn, CAUSE_RESPONSE_DROPPED);
		else
			complete(sq, &part);
		run_skip(&rest.run, packets, &rest_payload);
	}
}

static void take_response(struct udp_sq *udp, struct response *resp, bool may_trace)
{
	struct sq *sq = &udp->local->sq;
	struct cause cause;

	if (!udp->has_window || udp->reset_generation != sq->qp->reset_generation)
		return;
	/* Data must not run on past what has been asked for. */
	if (ib_psn_distance(resp->hdr.psn, sq->end_psn) < resp->packets &&
	    resp->hdr.operation == OPERATION_READ_RESPONSE)
		return;
	if (resp->hdr.operation == OPERATION_ACK && !syndrome_is_ack(resp->hdr.syndrome) &&
	    resp->hdr.syndrome != IB_NAK_SEQUENCE) {
		explain_nak(sq, resp->hdr.syndrome, &cause);
		resp->cause = &cause;
	}
	if (unlikely(sq->watched) && may_trace)
		complete_traced(sq, resp);
	else
		complete(sq, resp);
	resp->cause = NULL;
	window_acknowledged(&udp->window, unacked_psn(sq),
			    most_packets(udp, ib_mtu_bytes(sq->route.mtu)));
}

void udp_sq_respond(struct udp_sq *udp, struct thread_slot *thread, struct qp *qp,
		    const struct response *resp)
{
	struct response copy = *resp;

	udp->local->sq.thread = thread;
	udp->local->sq.qp = qp;
	process_note_traffic(qp->owner);
	take_response(udp, &copy, true);
}

static struct response ack_of(u32 psn, u8 syndrome)
{
	static const struct spans nothing;

	return (struct response){
		.hdr = { .operation = OPERATION_ACK,
			 .migrated = true,
			 .psn = psn,
			 .syndrome = syndrome },
		.packets = 1,
		.payload = &nothing,
	};
}

/* A peer that is not ours cannot be made to refuse, so the NAK is made up here. */
static __cold struct verdict refuse_by_fault(struct sq *sq, const struct request *req)
{
	struct response nak = ack_of(req->hdr.psn, req->injected_nak);

	nak.cause = req->injected_cause;
	completer_receive(sq, &nak);
	return verdict_ok();
}

/* An ACK shares a datagram with a reply that is longer, by following it. */
static bool may_precede_ack(const struct request *req)
{
	return req->packets == 1 && !req->more && req->payload->length > IB_AETH_BYTES;
}

static struct verdict send_request(struct sq *sq, const struct request *req, bool is_lost)
{
	struct pending_counters *pending = &sq->qp->pending;
	struct udp_sq *udp = udp_of(sq);
	struct copy_result result = {};
	u32 psns = req->packets;

	if (unlikely(req->injected_nak))
		return refuse_by_fault(sq, req);
	if (unlikely(operation_is_atomic(req->hdr.operation) && req->masks.bytes))
		return local_error(
			&sq->scratch, IBV_WC_LOC_QP_OP_ERR, "unsupported",
			"a masked atomic's packet is not public, so --netdev does not carry it");
	if (unlikely(!load_relaxed(&udp->lane->has_traffic)))
		store_relaxed(&udp->lane->has_traffic, true);
	if (req->hdr.ack_request) {
		if (req->hdr.operation == OPERATION_READ)
			psns = ib_packets(req->hdr.length, sq->route.mtu);
		window_sent(&udp->window, req->hdr.psn, ib_psn_add(req->hdr.psn, psns),
			    sq->rnr_retries);
		set_waiting(udp, true);
	} else {
		process_note_traffic(sq->qp->owner);
	}

	if (!may_precede_ack(req))
		transmit_held_ack(sq->thread, udp->lane);
	if (likely(!is_lost))
		result = transmit_run(sq->thread, udp->lane, &req->run);
	transmit_held_ack(sq->thread, udp->lane);
	if (unlikely(result.err))
		return bad_payload(sq, result);
	/* Its completion follows at once, and the program may then end. */
	if (!req->hdr.ack_request && req->hdr.last && sq_wqe(sq, sq->next - 1)->signaled)
		transmit_flush(sq->thread);
	if (likely(!sq->route.is_multicast)) {
		pending_add(pending, PENDING_OUT_PACKETS, req->packets);
		pending_add(pending, PENDING_OUT_BYTES, run_frame_bytes(&req->run));
	}
	return is_lost ? VERDICT(VERDICT_DROP, 0) : verdict_ok();
}

struct udp_sq *udp_sq_create(struct local_sq *local)
{
	struct udp_sq *udp = malloc(sizeof(*udp));

	if (!udp)
		return NULL;
	*udp = (struct udp_sq){
		.carrier = { pace, send_request },
		.local = local,
		.lane = lane_of_qpn(local->sq.node, local->sq.qpn),
	};
	udp->refusal_time = udp->lane->refusal.time;
	local->sq.remote = &udp->carrier;
	return udp;
}

void udp_sq_destroy(struct udp_sq *udp)
{
	if (udp)
		set_waiting(udp, false);
	free(udp);
}

/* An ACK beyond data that was missed would look like a loss, and cost a retry. */
static __cold void take_missed(struct udp_sq *udp, struct qp *qp)
{
	u64 missed = exchange(&qp->wire.missed_ack, 0);
	struct response ack = ack_of(missed_ack_psn(missed), missed_ack_syndrome(missed));
	bool has_missed_data = exchange(&qp->wire.missed_data, false);
	struct sq *sq = &udp->local->sq;

	if (missed && (!has_missed_data || ack.hdr.syndrome > IB_NAK_SEQUENCE))
		take_response(udp, &ack, false);
	if (has_missed_data && has_packets_in_flight(sq)) {
		completer_resend(sq);
		sq->ack_deadline = 0;
	}
}

/* Before a queue that waits for a response is run. */
static void look_back(struct udp_sq *udp, struct qp *qp)
{
	struct sq *sq = &udp->local->sq;
	u64 now;

	if (unlikely(load_relaxed(&qp->wire.missed_ack) || load_relaxed(&qp->wire.missed_data)))
		take_missed(udp, qp);
	if (!has_packets_in_flight(sq) || !sq->ack_deadline)
		return;
	now = clock_now();
	if (unlikely(now >= sq->ack_deadline)) {
		window_timed_out(&udp->window);
		if (lane_was_refused(udp->lane, &sq->route.net.dst.gid,
				     sq->ack_deadline - 2 * completer_timeout_ns(sq), &sq->scratch))
			completer_note_drop(sq, unacked_psn(sq), CAUSE_OLD);
	} else if (unlikely(now >= window_probe_time(&udp->window))) {
		window_probed(&udp->window);
		completer_resend(sq);
	}
}

/* Nothing else would tell an unreliable sender that its packets go nowhere. */
static __cold void record_refusal(struct udp_sq *udp)
{
	struct sq *sq = &udp->local->sq;
	u64 since = udp->refusal_time + 1;
	struct failure failure;

	udp->refusal_time = udp->lane->refusal.time;
	if (!sq->qp || qp_is_reliable(sq->qp) || !sq->route.layer)
		return;
	failure = failure_of_qp(sq->qp, FAILURE_DROP);
	if (lane_was_refused(udp->lane, &sq->route.net.dst.gid, since, &failure.cause) &&
	    arrival_is_worth_a_record(udp->lane, ARRIVAL_LOST))
		failure_record(&failure, "send", "dropped");
}

u64 udp_sq_run(struct udp_sq *udp, struct thread_slot *thread)
{
	struct sq *sq = &udp->local->sq;
	struct qp *qp = udp->is_waiting ? qp_find(sq->node, sq->qpn) : NULL;
	u64 deadline;

	if (qp && qp_state(qp) == IBV_QPS_RTS && sq->reset_generation == qp->reset_generation) {
		sq->thread = thread;
		sq->qp = qp;
		look_back(udp, qp);
	}
	deadline = local_sq_run(udp->local, thread);
	transmit_flush(thread);
	if (unlikely(udp->refusal_time != load_relaxed(&udp->lane->refusal.time)))
		record_refusal(udp);

	if (!sq->qp || qp_state(sq->qp) != IBV_QPS_RTS || !has_packets_in_flight(sq))
		set_waiting(udp, false);
	if (!udp->is_waiting)
		return deadline;
	if (deadline == NEVER)
		return clock_now() + LONGEST_WAIT_NS;
	return min(deadline, window_probe_time(&udp->window));
}
