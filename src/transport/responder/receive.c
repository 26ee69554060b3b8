#include "transport/responder/receive.h"

#include "mem/copy.h"
#include "mlx5/cqe.h"
#include "net/counters.h"
#include "transport/qp_error.h"

#include <inttypes.h>
#include <string.h>

static struct verdict no_receive(struct request *req, const struct target *target)
{
	const struct qp *qp = target->qp;
	struct verdict verdict = type_is_reliable(req->type) ?
					 VERDICT(VERDICT_RNR, qp->min_rnr_timer) :
					 VERDICT(VERDICT_DROP, 0);

	counter_add(req->to, COUNTER_OUT_OF_BUFFER, 1);
	return because(req, verdict, "no-receive", "no receive was posted on %s%s's qp %#x",
		       target->srq ? "the SRQ of " : "", host_of(qp->node), qp->number);
}

/* For an error of rq_peek() or complete_receive(). */
static __cold struct verdict queue_verdict(struct request *req, struct target *target, int err)
{
	switch (err) {
	case -ENOENT:
		return no_receive(req, target);
	case -EBUSY:
		return VERDICT(VERDICT_BUSY, 0);
	case -EAGAIN:
		return VERDICT(VERDICT_AGAIN, 0);
	case -EOVERFLOW:
		/* The message was acknowledged before its completion was found to have no room. */
		qp_fail(target->qp, IBV_EVENT_QP_FATAL);
		return verdict_ok();
	default:
		return silence(req, "peer-gone", "%s's qp %#x went away as the message arrived",
			       host_of(target->qp->node), target->qp->number);
	}
}

static enum completion_kind kind_of(const struct wqe *wr)
{
	if (wr->opcode == WQE_WRITE)
		return COMPLETION_WRITE_IMMEDIATE;
	if (wr->has_invalidate)
		return COMPLETION_RECEIVE_INVALIDATE;
	return wr->has_immediate ? COMPLETION_RECEIVE_IMMEDIATE : COMPLETION_RECEIVE;
}

void receive_describe(struct completion *completion, const struct request *req,
		      const struct target *target)
{
	*completion = (struct completion){
		.kind = COMPLETION_RECEIVE,
		.qpn = target->qp->number,
		.user_index = target->user_index,
		.immediate = cpu_to_be32(target->qp->path.pkey_index),
		.source_qpn = req->source_qpn,
		.slid = req->slid,
		.sl = req->av->sl,
		.path_bits = req->av->dlid & (BIT(req->to->lmc) - 1),
		.has_grh = req->av->is_global && (req->type == QP_UD || req->type == QP_DCI),
	};
}

struct verdict delivery_begin(struct delivery *delivery, struct request *req, struct target *target)
{
	const struct wqe *wr = req->wr;
	struct completion *completion = &delivery->completion;

	delivery->req = req;
	delivery->target = target;
	delivery->step = (struct receive_step){};
	delivery->receive.index = 0;
	receive_describe(completion, req, target);
	completion->kind = kind_of(wr);
	completion->solicited = wr->solicited;
	completion->length = req->local.length;
	if (wr->has_immediate || wr->has_invalidate)
		completion->immediate = wr->immediate;
	if (!rq_acquire(&delivery->hold, req->thread, target->rq))
		return VERDICT(VERDICT_BUSY, 0);

	/* Whoever came since our last attempt may have taken the receive that we were filling. */
	if (req->progress->claim != target->rq->claims)
		req->progress->moved = 0;
	req->progress->claim = ++target->rq->claims;
	return verdict_ok();
}

static struct verdict next_receive(struct delivery *delivery)
{
	int err = rq_peek(&delivery->hold, &delivery->receive);

	if (unlikely(err)) {
		rq_release(&delivery->hold);
		return queue_verdict(delivery->req, delivery->target, err);
	}
	delivery->step.receive = &delivery->receive;
	return verdict_ok();
}

/* The limit event is one-shot. The cached count is a lower bound, so it is usually enough. */
void receive_check_limit(struct thread_slot *thread, struct srq *srq)
{
	u32 limit = load_relaxed(&srq->limit);

	if (limit && (u16)(load_relaxed(&srq->rq.posted) - load_relaxed(&srq->rq.taken)) < limit &&
	    rq_depth(thread, &srq->rq) < limit && compare_exchange(&srq->limit, limit, 0))
		raise_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq->number);
}

static struct verdict finish(struct delivery *delivery)
{
	struct target *target = delivery->target;
	struct recipient to = { target->qp, target->rq_psn >> 32, cq_find(target->cq) };
	int err;

	delivery->completion.index = delivery->receive.index;
	err = complete_receive(&delivery->hold, &to, &delivery->completion, &delivery->step);
	if (unlikely(err))
		return queue_verdict(delivery->req, target, err);
	if (target->srq)
		receive_check_limit(delivery->req->thread, target->srq);
	return verdict_ok();
}

/*
 * The receive completes in error, and takes a connected QP with it. The cause is in the request.
 * Only a reliable requester hears of it, so the responder gets a failure record of its own.
 */
static __cold struct verdict finish_in_error(struct delivery *delivery, enum ibv_wc_status status)
{
	struct request *req = delivery->req;
	struct qp *qp = delivery->target->qp;
	struct failure failure = failure_of_qp(qp, FAILURE_COMPLETION);
	bool too_long = status == IBV_WC_LOC_LEN_ERR;
	struct verdict verdict;

	failure.cause = *req->cause;
	delivery->completion.status = status;
	verdict = finish(delivery);
	if (failed(verdict))
		return verdict;

	counter_add(req->to, COUNTER_RESP_CQE_ERROR, 1);
	counter_add(req->to, COUNTER_RESP_LOCAL_LENGTH_ERROR, too_long);
	failure_record(&failure, "receive", completion_status_name(status));
	if (qp->type != QP_DCT)
		qp_fail(qp, NO_EVENT);
	if (!type_is_reliable(req->type))
		return verdict_ok();
	return VERDICT(VERDICT_NAK, too_long ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR);
}

/*
 * The copy is made under a claim, and the receive leaves the queue only with its completion. So a
 * sender that is killed, or stopped and overtaken, costs the queue nothing.
 */
static struct verdict fill(struct delivery *delivery, const struct spans *buffer,
			   const struct spans *payload, enum ibv_wc_status on_fault)
{
	struct request *req = delivery->req;
	struct copy_result result;
	struct verdict verdict;

	rq_make_stealable(&delivery->hold);

	result = copy_spans(req->thread, buffer, payload, &req->progress->moved);
	if (likely(!result.err))
		return finish(delivery);
	verdict = copy_verdict(req, result, COPY_SOURCE, IBV_WC_REM_OP_ERR);
	if (verdict.kind == VERDICT_NAK)
		return finish_in_error(delivery, on_fault);
	rq_release(&delivery->hold);
	return verdict;
}

/*
 * A ConnectX puts a short message in the completion itself, and libmlx5 copies it out. That saves
 * us the system call, but only inline data is known to be there to read.
 */
static bool fits_in_completion(const struct delivery *delivery, const struct spans *payload,
			       const struct spans *buffer)
{
	const struct cq *cq = cq_find(delivery->target->cq);

	return delivery->target->qp->scatter_to_cqe && !delivery->completion.tag_event &&
	       payload->count == 1 && payload->span[0].space == SPACE_TRUSTED && cq &&
	       payload->length <= cqe_payload_room(cq) && buffer->count == 1 &&
	       buffer->span[0].space == cq->owner &&
	       buffer->span[0].address == delivery->receive.sges[0].address;
}

static __cold struct verdict too_short(struct delivery *delivery, u64 length)
{
	const struct qp *qp = delivery->target->qp;
	u64 room = 0;

	for (u32 i = 0; i < delivery->receive.num_sges; i++)
		room += delivery->receive.sges[i].length;
	cause_set(delivery->req->cause, "receive-too-short",
		  "the message is %" PRIu64
		  " bytes%s, but the receive on %s's qp %#x holds %" PRIu64,
		  length, qp->type == QP_UD ? " with the 40 of the GRH" : "", host_of(qp->node),
		  qp->number, room);
	return finish_in_error(delivery, IBV_WC_LOC_LEN_ERR);
}

static bool holds(const struct receive *receive, u64 length)
{
	u64 room = 0;

	for (u32 i = 0; i < receive->num_sges && room < length; i++)
		room += receive->sges[i].length;
	return room >= length;
}

/* What the completion counts beyond the payload is left as it is: the room for an absent GRH. */
struct verdict delivery_to_buffer(struct delivery *delivery, const struct spans *payload)
{
	const struct receive *receive = &delivery->receive;
	struct key_use use = receive_key_use(delivery->target);
	u64 length = delivery->completion.length;
	struct spans buffer;

	if (unlikely(!holds(receive, length)))
		return too_short(delivery, length);
	if (unlikely(!keys_resolve(&use, receive->sges, receive->num_sges, length - payload->length,
				   payload->length, &buffer, delivery->req->cause)))
		return finish_in_error(delivery, IBV_WC_LOC_PROT_ERR);

	if (!payload->length)
		return finish(delivery);
	if (!fits_in_completion(delivery, payload, &buffer))
		return fill(delivery, &buffer, payload, IBV_WC_LOC_PROT_ERR);
	completion_carry(&delivery->completion, u64_to_ptr(payload->span[0].address),
			 payload->length);
	return finish(delivery);
}

struct verdict delivery_to_queue(struct delivery *delivery, const struct spans *payload)
{
	struct verdict verdict = next_receive(delivery);

	return failed(verdict) ? verdict : delivery_to_buffer(delivery, payload);
}

/* A datagram's first 40 bytes are its GRH, or room for one. */
static struct verdict deliver_datagram(struct delivery *delivery)
{
	const struct request *req = delivery->req;
	struct spans payload;

	delivery->completion.length += IB_GRH_BYTES;
	if (!req->av->is_global)
		return delivery_to_queue(delivery, &req->local);

	spans_of_buffer(&payload, &req->grh, IB_GRH_BYTES);
	for (u32 i = 0; i < req->local.count; i++)
		spans_add(&payload, req->local.span[i]);
	return delivery_to_queue(delivery, &payload);
}

struct verdict receive_send(struct request *req, struct target *target)
{
	struct delivery delivery;
	struct verdict verdict = delivery_begin(&delivery, req, target);

	if (failed(verdict))
		return verdict;
	if (req->type == QP_UD)
		return deliver_datagram(&delivery);
	return delivery_to_queue(&delivery, &req->local);
}

static struct verdict begin_with_receive(struct delivery *delivery, struct request *req,
					 struct target *target)
{
	struct verdict verdict = delivery_begin(delivery, req, target);

	if (target->srq && target->srq->tags)
		delivery->completion.tag_event = TAG_ABSENT;
	return failed(verdict) ? verdict : next_receive(delivery);
}

struct verdict receive_write(struct request *req, struct target *target, const struct spans *where)
{
	struct delivery delivery;
	struct verdict verdict = begin_with_receive(&delivery, req, target);

	return failed(verdict) ? verdict :
				 fill(&delivery, where, &req->local, IBV_WC_LOC_ACCESS_ERR);
}

bool receive_abort(struct request *req, struct target *target, enum ibv_wc_status status)
{
	struct cause cause = *req->cause;
	struct delivery delivery;
	bool done = !failed(begin_with_receive(&delivery, req, target)) &&
		    finish_in_error(&delivery, status).kind == VERDICT_NAK;

	*req->cause = cause;
	return done;
}
