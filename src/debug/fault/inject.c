/* The faults whose occasions are work requests. */
#include "debug/fault/inject.h"

#include "base/clock.h"
#include "debug/fault/fault.h"
#include "net/counters.h"
#include "transport/qp_error.h"
#include "transport/requester/sq.h"

/*
 * A draw is named by the queue's place among its process's, the request's in the queue, and its own
 * among the request's. So it depends neither on other queues nor on who runs first.
 */
static void begin_luck(struct sq *sq, const struct qp *qp)
{
	u64 luck = sq->fate.queue_luck;
	static u32 queues;

	if (!luck)
		luck = fault_mix(qp->node, __atomic_fetch_add(&queues, 1, __ATOMIC_RELAXED));
	sq->fate = (struct fate){ .queue_luck = luck + 1, .luck = fault_mix(luck, 0) };
}

u64 inject_luck(struct sq *sq)
{
	return ++sq->fate.luck;
}

static bool needs_responder(enum ibv_wc_status status)
{
	return status == IBV_WC_BAD_RESP_ERR || status >= IBV_WC_REM_INV_REQ_ERR;
}

/* A responder that sends one of these NAKs fails too. */
static void fail_responder(const struct request *req, struct qp *peer, enum ibv_wc_status status)
{
	if (!peer || peer->type == QP_DCT || peer->dest_qpn != req->qp->number)
		return;
	if (status == IBV_WC_REM_ACCESS_ERR) {
		counter_add(port_at(peer->path.port), COUNTER_RESP_REMOTE_ACCESS_ERRORS, 1);
		qp_fail(peer, IBV_EVENT_QP_ACCESS_ERR);
	} else if (status == IBV_WC_REM_INV_REQ_ERR) {
		qp_fail(peer, IBV_EVENT_QP_REQ_ERR);
	} else if (status == IBV_WC_REM_OP_ERR) {
		qp_fail(peer, IBV_EVENT_QP_FATAL);
	}
}

static bool fails_completion(struct sq *sq, struct request *req, struct qp *peer,
			     struct fault *fault)
{
	const struct qp *qp = req->qp;
	const struct port *port = port_at(qp->path.port);

	if (!fault_covers_node(fault, node_at(qp->node)) ||
	    (needs_responder(fault->status) &&
	     (!type_is_reliable(qp->type) || wqe_is_local(req->wr))) ||
	    !fault_strikes(fault, inject_luck(sq)))
		return false;

	if (fault->status == IBV_WC_RETRY_EXC_ERR)
		counter_add(port, COUNTER_LOCAL_ACK_TIMEOUT_ERR, qp->retry_count + 1);
	if (fault->status == IBV_WC_RNR_RETRY_EXC_ERR)
		counter_add(port, COUNTER_RNR_NAK_RETRY_ERR, qp->rnr_retry + 1);
	fail_responder(req, peer, fault->status);
	fault_cause(req->cause, fault, "the request was failed, and not carried out");
	return true;
}

/* These hit whichever end of the request they cover; the requester, if both. */
static void hit_an_end(struct sq *sq, struct qp *own, struct qp *peer, struct fault *fault)
{
	struct qp *qp = fault_covers_node(fault, node_at(own->node)) ? own : peer;
	struct cq *cq = qp ? cq_find(qp == own ? qp->send_cq : qp->recv_cq) : NULL;

	if (!qp || !fault_covers_node(fault, node_at(qp->node)) || qp_state(qp) == IBV_QPS_ERR ||
	    (fault->kind == FAULT_CQ_OVERRUN && (!cq || load_relaxed(&cq->overrun))) ||
	    !fault_strikes(fault, inject_luck(sq)))
		return;
	if (fault->kind == FAULT_CQ_OVERRUN)
		inject_cq_overrun(cq, fault);
	if (fault->kind == FAULT_QP_FATAL)
		inject_qp_fatal(qp, fault);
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

static struct verdict begin(struct sq *sq, struct request *req, struct qp *peer)
{
	sq->current.fated = true;
	begin_luck(sq, req->qp);
	for_each_fault(fault) {
		switch (fault->kind) {
		case FAULT_COMPLETION:
			if (fails_completion(sq, req, peer, fault))
				return VERDICT(VERDICT_LOCAL, fault->status);
			break;
		case FAULT_CQ_OVERRUN:
		case FAULT_QP_FATAL:
		case FAULT_DEVICE_FATAL:
		case FAULT_HOST_CRASH:
			hit_an_end(sq, req->qp, peer, fault);
			break;
		default:
			break;
		}
	}
	return verdict_ok();
}

static struct qp *find_peer(const struct request *req)
{
	const struct qp *qp = req->qp;

	if (wqe_is_local(req->wr))
		return NULL;
	return qp_find(qp->type == QP_UD || qp->type == QP_DCI ? req->wr->dest_qpn : qp->dest_qpn);
}

/* It holds from the moment of the strike, before the daemon has taken any link down. */
static bool is_silenced(struct request *req, const struct qp *qp)
{
	const struct fault *fault = qp ? fault_silencing(node_at(qp->node)) : NULL;

	if (fault)
		fault_cause(req->cause, fault, "%s %s", host_of(qp->node),
			    fault->kind == FAULT_HOST_CRASH ? "has crashed" :
							      "has lost its adapter");
	return fault;
}

struct verdict inject_attempt(struct sq *sq, struct request *req)
{
	struct qp *peer = find_peer(req);
	struct verdict verdict = sq->current.fated ? verdict_ok() : begin(sq, req, peer);

	if (failed(verdict))
		return verdict;
	if (qp_state(req->qp) == IBV_QPS_ERR)
		return VERDICT(VERDICT_AGAIN, 0);
	/* The daemon is about to fail the QP, or to end the process. */
	if (is_silenced(req, req->qp)) {
		sq->current.deadline = NEVER;
		return VERDICT(VERDICT_AGAIN, 0);
	}
	if (wqe_is_local(req->wr))
		return requester_attempt(&sq->way, req);

	verdict = requester_prepare(req);
	if (failed(verdict))
		return verdict;
	return is_silenced(req, peer) ? VERDICT(VERDICT_DROP, 0) : inject_on_wire(sq, req);
}
