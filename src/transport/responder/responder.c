#include "transport/responder/responder.h"

#include "mem/access.h"
#include "mem/copy.h"
#include "net/counters.h"
#include "transport/keys.h"
#include "transport/qp_error.h"
#include "transport/responder/atomic.h"
#include "transport/responder/connection.h"
#include "transport/responder/receive.h"
#include "transport/responder/tags.h"
#include "transport/window.h"

#include <inttypes.h>

static const struct operation {
	u32 access;
	const char *flag, *what;
} operations[] = {
	[WQE_SEND] = { 0, NULL, NULL },
	[WQE_WRITE] = { IBV_ACCESS_REMOTE_WRITE, "IBV_ACCESS_REMOTE_WRITE", "the write" },
	[WQE_READ] = { IBV_ACCESS_REMOTE_READ, "IBV_ACCESS_REMOTE_READ", "the read" },
	[WQE_COMPARE_SWAP] = { IBV_ACCESS_REMOTE_ATOMIC, "IBV_ACCESS_REMOTE_ATOMIC", "the atomic" },
	[WQE_FETCH_ADD] = { IBV_ACCESS_REMOTE_ATOMIC, "IBV_ACCESS_REMOTE_ATOMIC", "the atomic" },
};

/* A reliable connection takes packets in sequence. UC starts afresh with each message. */
static struct verdict check_psn(struct request *req, const struct target *target)
{
	u32 expected = target->rq_psn & IB_PSN_MASK;
	bool ahead = ((req->psn - expected) & IB_PSN_MASK) <= IB_PSN_MASK / 2;

	if (likely(req->psn == expected) || req->type == QP_UC || req->type == QP_DCI)
		return verdict_ok();
	counter_add(req->to, ahead ? COUNTER_OUT_OF_SEQUENCE : COUNTER_DUPLICATE_REQUEST, 1);
	counter_add(req->from, COUNTER_PACKET_SEQ_ERR, ahead);
	return silence(
		req, "psn-mismatch",
		"the request has PSN %#x, but %s's qp %#x expects %#x: sq_psn and the peer's rq_psn must agree",
		req->psn, host_of(target->qp->node), target->qp->number, expected);
}

/* Every packet of a message but the last is exactly one MTU long, by the receiver's measure. */
static struct verdict check_mtu(struct request *req, const struct qp *qp)
{
	u32 ours = ib_mtu_bytes(req->mtu), theirs = ib_mtu_bytes(qp->mtu);

	if (likely(ours == theirs) || req->local.length <= min(ours, theirs) ||
	    (qp->type == QP_DCT && ours < theirs))
		return verdict_ok();
	return because(req,
		       req->wr->opcode == WQE_READ ? VERDICT(VERDICT_LOCAL, IBV_WC_BAD_RESP_ERR) :
						     VERDICT(VERDICT_NAK, IBV_WC_REM_INV_REQ_ERR),
		       "mtu-mismatch",
		       "the path MTU is %u here, but %u on %s's qp %#x, and the message is %" PRIu64
		       " bytes",
		       ours, theirs, host_of(qp->node), qp->number, req->local.length);
}

/* An XRC request names an SRQ of the target's domain, which supplies the PD and the CQ. */
static struct verdict check_xrc_srq(struct request *req, struct target *target)
{
	struct srq *srq = srq_find(req->wr->srqn);

	if (!srq || srq->xrcd != target->qp->xrcd)
		return nak(req, IBV_WC_REM_INV_REQ_ERR, "unknown-srq",
			   "the XRC domain of %s's qp %#x has no SRQ %#x",
			   host_of(target->qp->node), target->qp->number, req->wr->srqn);
	target->srq = srq;
	target->rq = &srq->rq;
	target->pd = srq->pd;
	target->cq = srq->cq;
	target->user_index = srq->user_index;
	return verdict_ok();
}

static struct verdict check_dc_key(struct request *req, const struct qp *qp)
{
	if (req->wr->dc_key == qp->dc_key)
		return verdict_ok();
	return nak(req, IBV_WC_REM_ACCESS_ERR, "dc-key-mismatch",
		   "the DC key is 0x%" PRIx64 ", but %s's DCT %#x has 0x%" PRIx64, req->wr->dc_key,
		   host_of(qp->node), qp->number, qp->dc_key);
}

/* The QP must allow the operation, and have room to answer a read or an atomic. */
static struct verdict check_operation(struct request *req, const struct qp *qp)
{
	const struct operation *operation = &operations[req->wr->opcode];

	if (unlikely(operation->access & ~qp->access))
		return nak(req, IBV_WC_REM_INV_REQ_ERR, "qp-access-denied",
			   "the qp_access_flags of %s's qp %#x lack %s", host_of(qp->node),
			   qp->number, operation->flag);
	if (unlikely(wqe_is_rd_atomic(req->wr) && !qp->max_dest_rd_atomic))
		return nak(
			req, IBV_WC_REM_INV_REQ_ERR, "no-responder-resources",
			"%s's qp %#x has a max_dest_rd_atomic of 0, so it serves no reads or atomics",
			host_of(qp->node), qp->number);
	if (unlikely(wqe_is_atomic(req->wr) && req->wr->remote_address % sizeof(u64)))
		return nak(req, IBV_WC_REM_INV_REQ_ERR, "misaligned-atomic",
			   "an atomic's address must be a multiple of 8, and 0x%" PRIx64 " is not",
			   req->wr->remote_address);
	return verdict_ok();
}

/* R_Key validation. A request for no bytes needs no key. */
static struct verdict check_rkey(struct request *req, const struct target *target,
				 struct spans *where)
{
	const struct operation *operation = &operations[req->wr->opcode];
	struct key_use use = { target->qp->node, target->pd, target->qp->number, operation->access,
			       operation->what };
	struct sge range = { req->wr->remote_address, req->local.length, req->wr->rkey };
	struct span span;

	spans_clear(where);
	if (!operation->access || !range.length)
		return verdict_ok();
	if (unlikely(!key_resolve(&use, range, &span, req->cause)))
		return VERDICT(VERDICT_NAK, IBV_WC_REM_ACCESS_ERR);
	spans_add(where, span);
	return verdict_ok();
}

struct verdict responder_check(struct request *req, struct target *target, struct spans *where)
{
	const struct qp *qp = target->qp;
	struct verdict verdict = check_mtu(req, qp);

	if (!failed(verdict) && qp->type == QP_XRC_TGT)
		verdict = check_xrc_srq(req, target);
	if (!failed(verdict) && qp->type == QP_DCT)
		verdict = check_dc_key(req, qp);
	if (!failed(verdict))
		verdict = check_operation(req, qp);
	return failed(verdict) ? verdict : check_rkey(req, target, where);
}

static struct verdict move(struct request *req, const struct spans *where, enum copy_end local)
{
	struct copy_result result =
		local == COPY_SOURCE ?
			copy_spans(req->thread, where, &req->local, &req->progress->moved) :
			copy_spans(req->thread, &req->local, where, &req->progress->moved);

	return likely(!result.err) ? verdict_ok() :
				     copy_verdict(req, result, local, IBV_WC_REM_ACCESS_ERR);
}

static struct verdict execute_send(struct request *req, struct target *target)
{
	if (unlikely(req->wr->has_invalidate))
		return window_receive_and_invalidate(req, target);
	if (unlikely(target->srq && target->srq->tags))
		return tags_receive(req, target);
	return receive_send(req, target);
}

static struct verdict execute(struct request *req, struct target *target, const struct spans *where)
{
	switch (req->wr->opcode) {
	case WQE_SEND:
		return execute_send(req, target);
	case WQE_WRITE:
		return req->wr->has_immediate ? receive_write(req, target, where) :
						move(req, where, COPY_SOURCE);
	case WQE_READ:
		return move(req, where, COPY_TARGET);
	default:
		return atomic_execute(req, where);
	}
}

/*
 * A reliable responder that refuses a request fails too. It says so in the completion of the
 * receive that the request would have consumed, or else with an event. A DCT serves many
 * requesters and carries on; UC just drops the message.
 */
static __cold struct verdict refuse(struct request *req, struct target *target,
				    struct verdict verdict)
{
	bool is_access = verdict.status == IBV_WC_REM_ACCESS_ERR;
	bool consumes = req->wr->opcode == WQE_WRITE && req->wr->has_immediate && req->packets == 1;

	counter_add(req->to, COUNTER_RESP_REMOTE_ACCESS_ERRORS, is_access);
	if (req->type == QP_UC)
		return VERDICT(VERDICT_DROP, 0);
	if (req->type == QP_DCI ||
	    (is_access && consumes && receive_abort(req, target, IBV_WC_LOC_ACCESS_ERR)))
		return verdict;
	qp_fail(target->qp, is_access ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
	return verdict;
}

void responder_advance(const struct request *req, struct target *target)
{
	u64 next = (target->rq_psn & ~(u64)IB_PSN_MASK) | ib_psn_add(req->psn, req->packets);
	struct qp *qp = target->qp;

	if (req->type == QP_DCI)
		return;
	if (compare_exchange(&qp->rq_psn, target->rq_psn, next))
		target->rq_psn = next;
	store_relaxed(&qp->msn, qp->msn + 1);
	if (unlikely(!qp->established) && !exchange(&qp->established, true) &&
	    qp_state(qp) == IBV_QPS_RTR)
		raise_event(IBV_EVENT_COMM_EST, qp->number);
}

/* The answer to a request was lost. A read is made again; anything else must not be. */
static __cold struct verdict respond_to_duplicate(struct request *req, struct target *target)
{
	struct verdict verdict = verdict_ok();
	struct spans where;

	counter_add(req->to, COUNTER_DUPLICATE_REQUEST, 1);
	if (req->wr->opcode != WQE_READ)
		return verdict;
	verdict = responder_check(req, target, &where);
	return failed(verdict) ? verdict : move(req, &where, COPY_TARGET);
}

static struct verdict respond_afresh(struct request *req, struct target *target)
{
	struct verdict verdict = check_psn(req, target);
	struct spans where;

	if (!failed(verdict))
		verdict = responder_check(req, target, &where);
	/* The QP may have been ended since it admitted us, and its keys after that. */
	if (unlikely(verdict.kind == VERDICT_NAK) && !memory_is_current(req->thread))
		return VERDICT(VERDICT_AGAIN, 0);
	if (!failed(verdict))
		verdict = execute(req, target, &where);
	if (!failed(verdict)) {
		req->progress->executed = true;
		responder_advance(req, target);
	}
	return verdict;
}

struct verdict respond(struct request *req, struct target *target)
{
	struct verdict verdict = admit(req, target);

	if (failed(verdict))
		return verdict;
	verdict = unlikely(req->progress->executed) ? respond_to_duplicate(req, target) :
						      respond_afresh(req, target);
	return unlikely(verdict.kind == VERDICT_NAK) ? refuse(req, target, verdict) : verdict;
}
