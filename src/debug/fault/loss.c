/*
 * The faults whose occasions are packets.
 *
 * A run is cut where a packet is lost. The packets behind that are drawn for until one gets through
 * and shows the receiver the gap. What follows is no occasion: the receiver drops it anyway, and
 * whether a later WQE is sent in time for that depends on scheduling, which no draw may.
 */
#include "debug/fault/inject.h"

#include "net/counters.h"
#include "transport/qp_error.h"

/* One direction of an exchange. */
struct leg {
	const char *what;
	struct loss *loss;
	const struct port *from;
	const struct route *route;
	struct posted *posted;
	const struct sent_wqe *sent;
};

static const struct fault *find_fault(u32 id)
{
	for_each_fault(fault)
		if (fault->id == id)
			return fault;
	return NULL;
}

/* The port that it is entering finds a bad checksum. */
static bool draws_loss(const struct leg *leg)
{
	for_each_fault(fault) {
		const struct port *at =
			fault->kind == FAULT_DROP ?
				fault_on_route(fault, TRAFFIC_DATA, leg->from, leg->route) :
				NULL;

		if (!at || !fault_strikes(fault, ++leg->posted->random))
			continue;
		counter_add(at, COUNTER_RCV_ERRORS, 1);
		leg->loss->fault_id = fault->id;
		leg->loss->at = at;
		return true;
	}
	return false;
}

static void explain(struct sq *sq, const struct leg *leg)
{
	struct fault gone = { .id = leg->loss->fault_id, .kind = FAULT_DROP };

	fault_cause(&sq->scratch, &gone, "a packet of the %s was lost on its way into %s",
		    leg->what, port_name(leg->loss->at).text);
}

/* An unreliable request's loss is recorded by its queue, as any other drop is. */
static u32 lose_first(struct sq *sq, const struct leg *leg, const struct run *run, bool *is_lost)
{
	*is_lost = true;
	explain(sq, leg);
	if (!qp_is_reliable(sq->qp)) {
		leg->loss->phase = LOSS_NONE;
		return run->packets;
	}
	if (leg->loss->phase != LOSS_GAP)
		sq_record(sq, leg->sent->index, FAILURE_DROP, "dropped", &sq->scratch);
	leg->loss->phase = LOSS_GAP;
	return 1;
}

static u32 play(struct sq *sq, const struct leg *leg, const struct run *run, bool *is_lost)
{
	struct loss *loss = leg->loss;
	u32 good = 0;

	if (run->hdr.first || run->hdr.psn != loss->next_psn)
		loss->phase = LOSS_NONE;
	switch (loss->phase) {
	case LOSS_NONE:
		while (good < run->packets && !draws_loss(leg))
			good++;
		if (good < run->packets)
			loss->phase = LOSS_NEXT;
		return good ?: lose_first(sq, leg, run, is_lost);
	case LOSS_NEXT:
		return lose_first(sq, leg, run, is_lost);
	case LOSS_GAP:
		if (draws_loss(leg))
			return lose_first(sq, leg, run, is_lost);
		loss->phase = LOSS_SEEN;
		return 1;
	default:
		return run->packets;
	}
}

static u32 cut(struct sq *sq, const struct leg *leg, const struct run *run, bool *is_lost)
{
	u32 packets = play(sq, leg, run, is_lost);

	leg->loss->next_psn = ib_psn_add(run->hdr.psn, packets);
	return packets;
}

static bool loses_everything(const struct fault *fault)
{
	return fault && fault->rate >= 1 && load_relaxed(&fault->struck) < fault->count;
}

u32 loss_of_request(struct fault_state *state, struct sq *sq, const struct sent_wqe *sent,
		    const struct request *req, bool *is_lost)
{
	struct leg leg = { "request",
			   &state->request_loss,
			   sq->route.from,
			   &sq->qp->pending.out,
			   backlog_at(state->backlog, sq->qp, sent->index),
			   sent };

	if (!req->hdr.first || sq->has_cause != CAUSE_REQUEST_DROPPED)
		return cut(sq, &leg, &req->run, is_lost);

	*is_lost = leg.loss->phase == LOSS_GAP && loses_everything(find_fault(leg.loss->fault_id));
	if (*is_lost)
		explain(sq, &leg);
	return req->packets;
}

u32 loss_of_response(struct fault_state *state, struct sq *sq, const struct sent_wqe *sent,
		     const struct response *resp, bool *is_lost)
{
	const struct pending_counters *routes = &sq->qp->pending;
	struct leg leg = { "answer",
			   &state->response_loss,
			   port_at(routes->out.last),
			   &routes->back,
			   backlog_at(state->backlog, sq->qp, sent->index),
			   sent };

	/* The NAK of a gap that a later WQE has shown is no occasion either. */
	if (resp->hdr.syndrome == IB_NAK_SEQUENCE && sq_wqe(sq, sq->next - !sq->sent) != sent)
		return resp->packets;
	return cut(sq, &leg, &resp->run, is_lost);
}

/* The tree is taken to follow the member's unicast route. */
bool inject_multicast_is_lost(struct sq *sq, const struct port *to)
{
	const struct route_cache *cache = &sq->route;
	struct failure failure = failure_of_qp(sq->qp, FAILURE_DROP);
	struct net_header unicast = cache->net, theirs;
	struct route route;

	cache->layer->address(&theirs, to, &cache->av);
	unicast.dst = theirs.src;
	cache->layer->find_route(&route, cache->from, &unicast, cache->hdr.pkey);
	for_each_fault(fault) {
		const struct port *at = fault_on_route(fault, TRAFFIC_DATA, cache->from, &route);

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
