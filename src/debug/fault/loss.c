/*
 * The faults whose occasions are packets.
 *
 * A message's payload moves in one copy, so its packets are only played through here, both ways,
 * before it does. What comes of that is whether the request arrives, and whether its answer will.
 */
#include "base/clock.h"
#include "debug/fault/fault.h"
#include "debug/fault/inject.h"
#include "net/counters.h"
#include "transport/qp_error.h"
#include "transport/requester/sq.h"

/* One direction of an exchange. */
struct leg {
	const char *what;
	const struct port *from;
	struct route route;
	u32 packets;
	u32 *through;
};

static void find_legs(struct fate *fate, const struct request *req, struct leg *out,
		      struct leg *back)
{
	int pkey = port_pkey(req->from, req->qp->path.pkey_index);
	bool is_read = req->wr->opcode == WQE_READ;

	*out = (struct leg){ .what = "request", .from = req->from, .through = &fate->sent };
	*back = (struct leg){ .what = "answer", .through = &fate->answered };
	out->packets = is_read ? 1 : req->packets;
	if (!route_find(&out->route, req->from, req->av->dlid, pkey) ||
	    !type_is_reliable(req->type))
		return;
	back->from = port_at(out->route.last);
	if (route_find(&back->route, back->from, req->from->lid, pkey))
		back->packets = is_read ? req->packets : 1;
}

static const struct port *meets(const struct fault *fault, const struct leg *leg)
{
	return leg->packets ? fault_on_route(fault, TRAFFIC_DATA, leg->from, &leg->route) : NULL;
}

/* Each message is one occasion. A delay runs from the posting, so that the waits overlap. */
static void meet_message_faults(struct sq *sq, const struct request *req, const struct leg *out,
				const struct leg *back)
{
	u64 posted = backlog_at(&sq->backlog, req->qp, req->wr->index)->time, one_way = 0;
	u8 timeout = req->qp->path.timeout;
	struct fate *fate = &sq->fate;

	for_each_fault(fault)
		if (fault->kind != FAULT_DROP && meets(fault, out) &&
		    fault_strikes(fault, inject_luck(sq)) && fault->kind == FAULT_DELAY) {
			one_way += fault->time;
			fault_cause(&fate->cause, fault,
				    "the round trip takes longer than the QP waits in all");
		}
	fate->arrives = one_way ? posted + one_way : 1;
	fate->answers = one_way && back->packets ? posted + 2 * one_way : 0;
	fate->outwaited = fate->answers && timeout &&
			  2 * one_way > ib_timeout_ns(timeout) * (req->qp->retry_count + 1);
}

/* The port that it is entering finds a bad checksum. */
static bool loses_packet(struct sq *sq, const struct leg *leg)
{
	for_each_fault(fault) {
		const struct port *at = fault->kind == FAULT_DROP ? meets(fault, leg) : NULL;

		if (!at || !fault_strikes(fault, inject_luck(sq)))
			continue;
		counter_add(at, COUNTER_RCV_ERRORS, 1);
		sq->fate.dropper = fault;
		sq->fate.dropped_at = at;
		return true;
	}
	return false;
}

/*
 * Go-back-N. A packet that arrives after a gap has the sender go back at once, which uses a retry;
 * and any progress gives the retries back. Only a loss at the very end takes a timeout to notice.
 * Returns whether the whole leg got through.
 */
static bool play(struct sq *sq, const struct request *req, const struct leg *leg)
{
	*leg->through = min(*leg->through, leg->packets - 1);
	while (*leg->through < leg->packets) {
		u32 next = *leg->through + 1;

		if (!loses_packet(sq, leg)) {
			*leg->through = next;
			if (next < leg->packets)
				sq->current.retries = 0;
			continue;
		}
		if (!type_is_reliable(req->type))
			return false;
		while (next < leg->packets && loses_packet(sq, leg))
			next++;
		if (next == leg->packets || sq->current.retries >= req->qp->retry_count)
			return false;
		sq->current.retries++;
		counter_add(port_at(leg->route.last), COUNTER_OUT_OF_SEQUENCE, 1);
		counter_add(req->from, COUNTER_PACKET_SEQ_ERR, 1);
	}
	return true;
}

/* An unreliable request's loss is recorded by its queue, as any other silence is. */
static bool gets_through(struct sq *sq, const struct request *req, const struct leg *leg)
{
	struct fate *fate = &sq->fate;
	bool through;

	fate->dropper = NULL;
	through = !leg->packets || play(sq, req, leg);
	if (!fate->dropper)
		return through;
	fault_cause(&fate->cause, fate->dropper, "a packet of the %s was lost on its way into %s",
		    leg->what, port_name(fate->dropped_at).text);
	if (type_is_reliable(req->type))
		sq_record(sq, req->qp, req->wr, FAILURE_DROP, "dropped", &fate->cause);
	return through;
}

/* An attempt that only finds a lock held or no receive posted is repeated with the same luck. */
static bool send_packets(struct sq *sq, const struct request *req, const struct leg *out,
			 const struct leg *back)
{
	u32 generation = load_acquire(&fabric()->generation);
	struct fate *fate = &sq->fate;

	if (fate->generation == generation)
		return true;
	if (!gets_through(sq, req, out))
		return false;
	fate->generation = generation;
	fate->answer_lost = fate->outwaited || !gets_through(sq, req, back);
	return true;
}

static bool is_answer(struct verdict verdict)
{
	return verdict.kind == VERDICT_OK || verdict.kind == VERDICT_RNR;
}

struct verdict inject_on_wire(struct sq *sq, struct request *req)
{
	struct fate *fate = &sq->fate;
	struct verdict verdict;
	struct leg out, back;

	find_legs(fate, req, &out, &back);
	if (!fate->arrives)
		meet_message_faults(sq, req, &out, &back);
	if (clock_now() < fate->arrives) {
		sq->current.deadline = fate->arrives;
		return VERDICT(VERDICT_AGAIN, 0);
	}
	if (out.route.end != ROUTE_ARRIVED)
		return requester_attempt(&sq->way, req);

	req->progress->lost = !send_packets(sq, req, &out, &back);
	verdict = requester_attempt(&sq->way, req);
	if (req->progress->lost ? verdict.kind == VERDICT_DROP :
				  fate->answer_lost && is_answer(verdict)) {
		*req->cause = fate->cause;
		verdict = VERDICT(VERDICT_DROP, 0);
		sq->current.lost_by_chance =
			fate->dropper && fate->dropper->rate < 1 && !sq->current.retries;
		fate->next_request = req->wr->index + req->wr->wqebbs;
	}
	req->progress->lost = false;

	if (verdict.kind == VERDICT_DROP)
		fate->generation = 0;
	if (!failed(verdict))
		sq->current.deadline = fate->answers;
	return verdict;
}

/*
 * On a wire that loses only some packets, the next request would have arrived and drawn an answer.
 * This changes when the retry happens and not its luck, which must not depend on timing.
 */
bool inject_loss_is_noticed(const struct sq *sq)
{
	return sq->current.lost_by_chance && sq->backlog.end != sq->fate.next_request;
}

/* The tree is taken to follow the member's unicast route. */
bool inject_multicast_loss(const struct request *req, const struct port *to)
{
	struct failure failure = failure_of_qp(req->qp, FAILURE_DROP);
	struct route route;

	route_find(&route, req->from, to->lid, req->pkey);
	for_each_fault(fault) {
		const struct port *at = fault_on_route(fault, TRAFFIC_DATA, req->from, &route);

		if (!at || fault->kind != FAULT_DROP || !fault_strikes(fault, 0))
			continue;
		counter_add(at, COUNTER_RCV_ERRORS, 1);
		fault_cause(&failure.cause, fault, "a copy was lost on its way into %s",
			    port_name(at).text);
		failure_record(&failure, "multicast send", "dropped");
		return true;
	}
	return false;
}
