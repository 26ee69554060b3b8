/*
 * The responder, at the end of a wire.
 *
 * Whoever has read a request executes it, under the QP's lock. That is firm while the connection's
 * state changes, and a claim across copies. So the daemon takes over from a program that has been
 * stopped, and the requester sends again what that one had in hand.
 */
#include "transport/responder/respond.h"
#include "base/clock.h"
#include "base/sys.h"
#include "carrier/udp/receive.h"
#include "carrier/udp/transmit.h"
#include "debug/capture/capture.h"
#include "debug/capture/tap.h"
#include "debug/fault/fault.h"
#include "net/counters.h"
#include "net/eth/neighbour.h"

#include <infiniband/umad_types.h>

/* A request waits so long for a lock, and all behind it do too. A reliable one will come again. */
#define RELIABLE_PATIENCE_NS NS_PER_MS
#define UNRELIABLE_PATIENCE_NS (20 * NS_PER_MS)
/* After so long the holder has probably been stopped, and the peer is told to wait 82 ms at a time.
 */
#define LOCKED_FOR_LONG_NS (150 * NS_PER_MS)
#define LOCKED_RNR_TIMER 26

struct execution {
	struct responder responder;
	struct reception *reception;
	const struct request *req;
	struct lock *lock; /* NULL if there is no such QP */
	u32 packets_read;  /* of a read's response, over all attempts */
	bool has_answered;
};

static struct execution *execution_of(struct responder *responder)
{
	return container_of(responder, struct execution, responder);
}

static void tap(struct thread_slot *thread, const struct run *run)
{
	if (unlikely(fabric_is_watched(WATCHED_CAPTURE)))
		tap_run(thread, run, run->packets, 0, NO_HOST);
}

static void note_sent(struct reception *reception, const struct run *run)
{
	counters_cross(lane_port(reception->lane), run->packets, run_frame_bytes(run));
	tap(reception->thread, run);
}

void udp_send_owed_ack(struct reception *reception, bool may_hold)
{
	static const struct spans nothing;
	const struct run ack = { &reception->ack_net, reception->ack, 1, 0, &nothing };
	struct lane *lane = reception->lane;

	if (!reception->owes_ack)
		return;
	reception->owes_ack = false;
	note_sent(reception, &ack);
	/* While the daemon is away it looks each millisecond, and sends what is still held. */
	if (!may_hold || !reception->ack_may_wait || !load_relaxed(&lane->daemon_is_away)) {
		transmit_run(reception->thread, lane, &ack);
		return;
	}
	lane_hold_ack(lane, ack.net, &ack.hdr);
	if (unlikely(!load_acquire(&lane->daemon_is_away)))
		transmit_held_ack(reception->thread, lane);
}

static void owe_ack(struct execution *execution, const struct response *resp)
{
	struct reception *reception = execution->reception;
	const struct headers *request = &execution->req->hdr;

	if (reception->owes_ack &&
	    (reception->ack.dest_qpn != resp->hdr.dest_qpn ||
	     !ib_gid_equal(&reception->ack_net.dst.gid, &resp->net->dst.gid)))
		udp_send_owed_ack(reception, false);
	reception->owes_ack = true;
	reception->ack_may_wait =
		request->last && (request->operation == OPERATION_SEND || request->has_immediate);
	reception->ack_net = *resp->net;
	reception->ack = resp->hdr;
}

/* The peer gets only a syndrome, so the reason is recorded here. */
static __cold void record_nak(struct execution *execution, const struct response *resp)
{
	const struct qp *qp = execution->responder.connection->qp;
	const struct lane *lane = execution->reception->lane;
	u8 syndrome = resp->hdr.syndrome;

	if (syndrome > IB_NAK_SEQUENCE)
		arrival_record(lane, qp, FAILURE_EVENT, execution->req->net, "refused with a NAK",
			       resp->cause);
	/* A gap is only a loss, unless nothing has ever been in sequence. */
	else if (!qp->responder.established && syndrome == IB_NAK_SEQUENCE &&
		 arrival_is_worth_a_record(lane, ARRIVAL_UNEXPECTED))
		arrival_record(lane, qp, FAILURE_ARRIVAL, execution->req->net, "dropped",
			       resp->cause);
}

static struct copy_result respond(struct responder *responder, const struct response *resp)
{
	struct execution *execution = execution_of(responder);
	struct reception *reception = execution->reception;
	struct copy_result result = {};
	struct spans payload;

	/* The connection's state is complete by now. */
	if (execution->lock && load_relaxed(&execution->lock->word) == responder->thread->id)
		lock_make_stealable(execution->lock);
	execution->has_answered = true;
	if (resp->hdr.operation == OPERATION_ACK && syndrome_is_ack(resp->hdr.syndrome)) {
		owe_ack(execution, resp);
		return result;
	}
	udp_send_owed_ack(reception, false);
	if (resp->hdr.operation == OPERATION_ACK) {
		record_nak(execution, resp);
		execution->packets_read = 0;
	}

	while (execution->packets_read < resp->packets) {
		struct run part = resp->run;

		run_skip(&part, execution->packets_read, &payload);
		run_keep_first(&part, min(part.packets, burst_packets(part.mtu)), &payload);
		result = transmit_run(responder->thread, reception->lane, &part);
		if (unlikely(result.err)) {
			result.end = COPY_SOURCE;
			break;
		}
		note_sent(reception, &part);
		execution->packets_read += part.packets;
	}
	return result;
}

/* A thief revokes the copy. One that has ended by then counts for nothing. */
static struct copy_result copy(struct responder *responder, const struct spans *to,
			       const struct spans *from)
{
	struct lock *lock = execution_of(responder)->lock;
	struct copy_result result;

	if (lock)
		lock_make_stealable(lock);
	result = copy_spans(responder->thread, to, from, &responder->progress->moved);
	if (lock && unlikely(!lock_make_firm(responder->thread, lock)))
		result.err = -EAGAIN;
	return result;
}

static const struct responder_ops responder_ops = { .respond = respond, .copy = copy };

/* The responder acknowledges whole messages. A requester with a window asks in their middle too. */
static void answer_in_message(struct execution *execution)
{
	struct responder *responder = &execution->responder;
	const struct request *req = execution->req;

	if (!execution->has_answered && service_is_reliable(req->hdr.service) &&
	    req->hdr.operation <= OPERATION_WRITE)
		respond_ack(responder, 1);
}

/* The daemon has taken the lane over, and may have delivered later packets. */
static bool was_overtaken(const struct reception *reception)
{
	return load_acquire(&reception->lane->reader.word) !=
	       (reception->thread->id | LOCK_CLAIMED);
}

static struct verdict attempt(struct execution *execution, struct qp *qp, bool asks_for_ack,
			      bool *is_connected)
{
	struct responder *responder = &execution->responder;
	struct thread_slot *thread = responder->thread;
	struct verdict verdict;

	execution->lock = qp ? &qp->wire.lock : NULL;
	if (execution->lock && !lock_try_claim(thread, execution->lock, RANK_RESPONDER))
		return VERDICT(VERDICT_BUSY, 0);
	memory_begin(thread);
	if (unlikely(was_overtaken(execution->reception)))
		verdict = drop(responder->cause, "overtaken",
			       "the program was stopped with the packet in hand");
	else
		verdict = connection_check(responder, execution->req);
	*is_connected = !failed(verdict);
	if (*is_connected && (!execution->lock || !lock_make_firm(thread, execution->lock)))
		verdict = VERDICT(VERDICT_AGAIN, 0);
	else if (*is_connected)
		verdict = responder_receive(responder, execution->req);
	if (!failed(verdict) && asks_for_ack)
		answer_in_message(execution);
	if (execution->lock && !compare_exchange(&execution->lock->word, thread->id, 0))
		lock_drop_claim(thread, execution->lock);
	return verdict;
}

/* A NAK acknowledges what came before it, so it can answer only a request that is not ahead. */
static __cold struct verdict give_up_on_lock(struct execution *execution, struct qp *qp)
{
	struct responder *responder = &execution->responder;
	const struct request *req = execution->req;
	u64 now = clock_now();

	if (qp && !load_relaxed(&qp->wire.locked_since))
		store_relaxed(&qp->wire.locked_since, now);
	execution->lock = NULL;
	if (qp && now > load_relaxed(&qp->wire.locked_since) + LOCKED_FOR_LONG_NS &&
	    service_is_reliable(req->hdr.service) && !failed(connection_check(responder, req)) &&
	    ib_psn_distance(req->hdr.psn, expected_psn(responder)) < IB_PSN_WINDOW)
		respond_nak(responder, req->hdr.psn, IB_RNR_NAK | LOCKED_RNR_TIMER);
	return drop(responder->cause, "no-receive", "a queue stayed locked for too long");
}

/* A reliable requester sends again, and gives up with a record of its own. */
static __cold void note_drop(struct reception *reception, const struct request *req,
			     const struct qp *qp, bool is_connected, const struct cause *cause)
{
	if (!is_connected)
		arrival_drop(reception->lane, qp ? ARRIVAL_REFUSED : ARRIVAL_MISADDRESSED, req->net,
			     cause);
	else if (!service_is_reliable(req->hdr.service) &&
		 arrival_is_worth_a_record(reception->lane, ARRIVAL_LOST))
		arrival_record(reception->lane, qp, FAILURE_DROP, req->net, "dropped", cause);
}

static u64 patience(const struct request *req, const struct qp *qp)
{
	if (qp && load_relaxed(&qp->wire.locked_since))
		return 0;
	return service_is_reliable(req->hdr.service) ? RELIABLE_PATIENCE_NS :
						       UNRELIABLE_PATIENCE_NS;
}

static void note_success(struct qp *qp, u64 sequence_before)
{
	process_note_traffic(qp->owner);
	if (unlikely(load_relaxed(&qp->wire.locked_since)) &&
	    (qp->type == QP_UD || load_relaxed(&qp->responder.sequence) != sequence_before))
		store_relaxed(&qp->wire.locked_since, 0);
}

static void execute(struct reception *reception, const struct request *req, bool asks_for_ack)
{
	const struct port *port = lane_port(reception->lane);
	struct qp *qp = qp_find(port->node, req->hdr.dest_qpn);
	u64 counts[REQUEST_COUNTS] = {}, sequence = qp ? load_relaxed(&qp->responder.sequence) : 0;
	struct progress progress = {};
	struct connection connection;
	bool is_connected = true;
	struct verdict verdict;
	struct cause cause;
	struct execution execution = {
		.responder = { &responder_ops, reception->thread, port, &connection, &progress,
			       .counts = counts, .cause = &cause },
		.reception = reception,
		.req = req,
	};

	connection.times_checked = 0;
	for (u64 deadline = 0;;) {
		verdict = attempt(&execution, qp, asks_for_ack, &is_connected);
		if (likely(verdict.kind != VERDICT_AGAIN && verdict.kind != VERDICT_BUSY))
			break;
		if (!deadline) {
			deadline = clock_now() + patience(req, qp);
		} else if (clock_now() > deadline) {
			verdict = give_up_on_lock(&execution, qp);
			break;
		}
		if (verdict.kind == VERDICT_BUSY)
			sys_yield();
	}
	if (verdict.kind == VERDICT_DROP)
		note_drop(reception, req, qp, is_connected, &cause);
	else if (qp)
		note_success(qp, sequence);
	for (int i = 0; i < REQUEST_COUNTS; i++)
		if (counts[i])
			counter_add(port, COUNTER_RX_WRITE_REQUESTS + i, counts[i]);
}

static bool is_for_gsi(const struct port *port, const struct run *run, struct cause *cause)
{
	if (run->hdr.qkey != IB_QKEY_GSI)
		cause_set(cause, "qkey-mismatch", "QP1 takes Q_Key %#x, not %#x", IB_QKEY_GSI,
			  run->hdr.qkey);
	else if (port_match_pkey(port, run->hdr.pkey) < 0)
		cause_set(cause, "pkey-mismatch", "a MAD has the P_Key %#06x", run->hdr.pkey);
	else
		return link_layer_of(port)->find_destination(run->net, port, cause) >= 0;
	return false;
}

/* Only the connection manager listens to the network. */
static __cold void take_mad(struct reception *reception, const struct run *run)
{
	const struct umad_hdr *mad = u64_to_ptr(run->payload->span->address);
	struct datagram datagram = {
		.net = *run->net,
		.port = port_id(lane_port(reception->lane)),
		.source_qpn = run->hdr.source_qpn,
		.dest_qpn = IB_QPN_GSI,
		.qkey = run->hdr.qkey,
		.pkey = run->hdr.pkey,
	};
	struct cause cause;

	if (run->payload->length != IB_MAD_BYTES || mad->mgmt_class != UMAD_CLASS_CM ||
	    !run->hdr.source_qpn) {
		cause_set(&cause, "malformed-packet",
			  "QP1 takes only the connection manager's MADs from the network");
		arrival_drop(reception->lane, ARRIVAL_BAD_MAD, run->net, &cause);
		return;
	}
	if (!is_for_gsi(lane_port(reception->lane), run, &cause)) {
		arrival_drop(reception->lane, ARRIVAL_BAD_MAD, run->net, &cause);
		return;
	}
	memcpy(datagram.mad, mad, IB_MAD_BYTES);
	report_send(REPORT_DATAGRAM, &datagram, sizeof(datagram));
}

static __cold void take_multicast(struct reception *reception, struct request *req)
{
	const struct attachments *list = attachments_of(reception->lane->node);

	for (u32 i = 0; list && i < list->count; i++) {
		req->hdr.dest_qpn = load_acquire(&list->entries[i].qpn);
		if (req->hdr.dest_qpn && ib_gid_equal(&list->entries[i].mgid, &req->net->dst.gid))
			execute(reception, req, false);
	}
}

/* How many of a run's packets get past the injected faults. */
static __cold u32 packets_before_loss(const struct lane *lane, const struct run *run)
{
	const struct port *port = lane_port(lane), *from = port_at(port->peer);
	const struct route route = { .last = port_id(port), .hops = 1, .out = { port->peer } };

	for (u32 i = 0; i < run->packets; i++)
		for_each_fault(fault)
			if (fault->kind == FAULT_DROP &&
			    fault_on_route(fault, TRAFFIC_DATA, from, &route) &&
			    fault_strikes(fault, 0)) {
				counter_add(port, COUNTER_RCV_ERRORS, 1);
				return i;
			}
	return run->packets;
}

void udp_take_request(struct reception *reception, const struct run *run, bool asks_for_ack)
{
	const struct link_layer *layer = link_layer_of(lane_port(reception->lane));
	bool is_datagram = run->hdr.service == IB_SERVICE_UD;
	struct request req = { .run = *run };
	struct spans payload;
	struct cause cause;

	if (unlikely(is_datagram && run->hdr.dest_qpn == IB_QPN_GSI)) {
		take_mad(reception, run);
		return;
	}
	tap(reception->thread, run);
	if (unlikely(fabric_is_watched(WATCHED_FAULTS)))
		run_keep_first(&req.run, packets_before_loss(reception->lane, run), &payload);
	if (unlikely(!req.packets))
		return;

	if (likely(!layer->is_multicast(&run->net->dst))) {
		execute(reception, &req, asks_for_ack);
	} else if (is_datagram && run->hdr.dest_qpn == IB_QPN_MULTICAST) {
		counter_add(lane_port(reception->lane), COUNTER_MULTICAST_RCV_PACKETS, 1);
		take_multicast(reception, &req);
	} else {
		cause_set(&cause, "bad-multicast", "only UD packets for QP 0xffffff go to a group");
		arrival_drop(reception->lane, ARRIVAL_MISADDRESSED, run->net, &cause);
	}
}
