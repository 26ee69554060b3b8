/* The faults whose occasions are WQEs and messages. */
#include "debug/fault/inject.h"

#include "net/counters.h"
#include "transport/qp_error.h"

/*
 * A draw is named by the queue's place among its process's, the WQE's in the queue, and its own
 * among the WQE's. So it depends neither on other queues nor on who runs first.
 */
static u64 first_random(struct fault_state *state, const struct qp *qp)
{
	static u32 queues;

	if (!state->next_random)
		state->next_random =
			fault_mix(qp->node, __atomic_fetch_add(&queues, 1, __ATOMIC_RELAXED));
	return fault_mix(state->next_random++, 0);
}

static bool needs_responder(enum ibv_wc_status status)
{
	return status == IBV_WC_BAD_RESP_ERR || status >= IBV_WC_REM_INV_REQ_ERR;
}

static u8 syndrome_for(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_REM_INV_REQ_ERR:
		return IB_NAK_INVALID_REQUEST;
	case IBV_WC_REM_ACCESS_ERR:
		return IB_NAK_REMOTE_ACCESS;
	case IBV_WC_REM_OP_ERR:
		return IB_NAK_REMOTE_OPERATION;
	default:
		return 0;
	}
}

static void meet_completion_fault(struct fault_state *state, struct sq *sq,
				  const struct sent_wqe *sent, struct fault *fault)
{
	struct posted *posted = backlog_at(state->backlog, sq->qp, sent->index);
	const struct qp *qp = sq->qp;
	const struct port *port = port_at(qp->path.port);

	if (posted->injected_status || !fault_covers_node(fault, node_at(qp->node)) ||
	    (needs_responder(fault->status) && (!qp_is_reliable(qp) || !sent->packets)) ||
	    !fault_strikes(fault, ++posted->random))
		return;

	/* These two would take the retries, which may be endless. */
	if (fault->status == IBV_WC_RETRY_EXC_ERR)
		counter_add(port, COUNTER_LOCAL_ACK_TIMEOUT_ERR, qp->retry_count + 1);
	if (fault->status == IBV_WC_RNR_RETRY_EXC_ERR)
		counter_add(port, COUNTER_RNR_NAK_RETRY_ERR, qp->rnr_retry + 1);
	fault_cause(&state->cause, fault, "the request was failed, and not carried out");
	posted->injected_status = fault->status;
	state->nak_asked_for = false;
}

void inject_qp_fatal(struct qp *qp, const struct fault *fault)
{
	struct failure failure = failure_of_qp(qp, FAILURE_EVENT);

	fault_cause(&failure.cause, fault, "the QP was moved to ERR");
	failure_record(&failure, "queue pair", "QP fatal error");
	qp_fail(qp, IBV_EVENT_QP_FATAL);
}

void inject_cq_overrun(struct cq *cq, const struct fault *fault)
{
	struct cause cause;

	fault_cause(&cause, fault, "it takes no more completions");
	cq_fail(cq, cause.rule, cause.detail);
}

/* These hit whichever end of the request they cover; the requester, if both. */
static void hit_an_end(struct posted *posted, struct qp *own, struct qp *peer, struct fault *fault)
{
	struct qp *qp = fault_covers_node(fault, node_at(own->node)) ? own : peer;
	struct cq *cq = qp ? cq_find(qp == own ? qp->send_cq : qp->recv_cq) : NULL;

	if (!qp || !fault_covers_node(fault, node_at(qp->node)) || qp_state(qp) == IBV_QPS_ERR ||
	    (fault->kind == FAULT_CQ_OVERRUN && (!cq || load_relaxed(&cq->overrun))) ||
	    !fault_strikes(fault, ++posted->random))
		return;
	if (fault->kind == FAULT_CQ_OVERRUN)
		inject_cq_overrun(cq, fault);
	if (fault->kind == FAULT_QP_FATAL)
		inject_qp_fatal(qp, fault);
}

static void meet_wqe_faults(struct fault_state *state, struct sq *sq, const struct sent_wqe *sent)
{
	struct posted *posted = backlog_at(state->backlog, sq->qp, sent->index);
	const struct port *to = sent->packets ? route_cache_peer(&sq->route, sq->qp) : NULL;
	struct qp *peer = to ? qp_find(to->node, sq->route.hdr.dest_qpn) : NULL;

	for_each_fault(fault) {
		switch (fault->kind) {
		case FAULT_COMPLETION:
			meet_completion_fault(state, sq, sent, fault);
			break;
		case FAULT_CQ_OVERRUN:
		case FAULT_QP_FATAL:
		case FAULT_DEVICE_FATAL:
		case FAULT_HOST_CRASH:
			if (!posted->injected_status)
				hit_an_end(posted, sq->qp, peer, fault);
			break;
		default:
			break;
		}
	}
}

/* Each message is one occasion. A delay runs from the posting, so that the waits overlap. */
static void meet_message_faults(struct fault_state *state, struct sq *sq, struct posted *posted)
{
	const struct qp *qp = sq->qp;
	u64 one_way = 0;

	for_each_fault(fault)
		if (fault->kind != FAULT_DROP &&
		    fault_on_route(fault, TRAFFIC_DATA, sq->route.from, &qp->pending.out) &&
		    fault_strikes(fault, ++posted->random) && fault->kind == FAULT_DELAY) {
			one_way += fault->time;
			fault_cause(&state->cause, fault,
				    "the round trip takes longer than the QP waits in all");
		}
	if (!one_way)
		return;
	posted->arrives = posted->time + one_way;
	posted->answers = qp_is_reliable(qp) ? posted->time + 2 * one_way : 0;
	posted->outwaited = posted->answers && qp->path.timeout &&
			    2 * one_way > ib_timeout_ns(qp->path.timeout) * (qp->retry_count + 1);
}

/* It holds from the moment of the strike, before the daemon has taken any link down. */
static bool peer_is_silenced(struct sq *sq)
{
	const struct port *to = route_cache_peer(&sq->route, sq->qp);
	const struct node *node = to ? port_node(to) : NULL;
	const struct fault *fault = node && node->host != NO_HOST ? fault_silencing(node) : NULL;

	if (fault)
		fault_cause(&sq->scratch, fault, "%s %s", host_of(to->node),
			    fault->kind == FAULT_HOST_CRASH ? "has crashed" :
							      "has lost its adapter");
	return fault;
}

/* A responder that can be reached is made to send its NAK. Otherwise the WQE fails here. */
static u64 fail_wqe(struct fault_state *state, struct sq *sq, struct sent_wqe *sent, u8 status)
{
	if (sq->next != sq->unacked)
		return NEVER;
	if (!syndrome_for(status) || state->nak_asked_for || !sq->qp->path.timeout ||
	    sq->qp->pending.out.end != ROUTE_ARRIVED) {
		sent->status = status;
		sq->scratch = state->cause;
	}
	return 0;
}

u64 inject_wqe_fetched(struct fault_state *state, struct sq *sq, struct sent_wqe *sent)
{
	struct posted *posted = backlog_at(state->backlog, sq->qp, sent->index);

	if (!posted->random) {
		posted->random = first_random(state, sq->qp);
		meet_wqe_faults(state, sq, sent);
		if (sent->packets && !posted->injected_status && !sq->route.is_multicast)
			meet_message_faults(state, sq, posted);
	}
	if (posted->injected_status)
		return fail_wqe(state, sq, sent, posted->injected_status);
	/* The QP has failed; or the daemon is about to fail it, or to end the process. */
	if (qp_state(sq->qp) == IBV_QPS_ERR || fault_silencing(node_at(sq->node)))
		return NEVER;
	return posted->arrives && clock_now() < posted->arrives ? posted->arrives : 0;
}

u32 inject_request_sent(struct fault_state *state, struct sq *sq, struct request *req,
			bool *is_lost)
{
	const struct sent_wqe *sent = sq_wqe(sq, sq->next);
	struct posted *posted = backlog_at(state->backlog, sq->qp, sent->index);

	if (posted->injected_status) {
		req->injected_nak = syndrome_for(posted->injected_status);
		req->injected_cause = &state->cause;
		state->nak_asked_for = true;
		return req->packets;
	}
	*is_lost = !sq->route.is_multicast && peer_is_silenced(sq);
	if (*is_lost || sq->route.is_multicast || sq->qp->pending.out.end != ROUTE_ARRIVED)
		return req->packets;
	return loss_of_request(state, sq, sent, req, is_lost);
}

u32 inject_response_received(struct fault_state *state, struct sq *sq, const struct response *resp,
			     bool *is_lost)
{
	const struct sent_wqe *sent = sq_wqe_with_psn(sq, resp->hdr.psn);
	struct posted *posted = sent ? backlog_at(state->backlog, sq->qp, sent->index) : NULL;

	if (!posted || posted->injected_status || sq->qp->pending.back.end != ROUTE_ARRIVED)
		return resp->packets;
	if (posted->outwaited) {
		*is_lost = true;
		sq->scratch = state->cause;
		return resp->packets;
	}
	return loss_of_response(state, sq, sent, resp, is_lost);
}

u64 inject_completing(struct fault_state *state, struct sq *sq, const struct sent_wqe *sent)
{
	u64 answers = backlog_at(state->backlog, sq->qp, sent->index)->answers;

	return answers && clock_now() < answers ? answers : 0;
}
