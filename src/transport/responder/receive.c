#include "transport/responder/receive.h"

#include "mlx5/cqe.h"
#include "net/counters.h"
#include "transport/memory_window.h"
#include "transport/responder/deferred.h"
#include "transport/responder/respond.h"
#include "transport/tag_list.h"

#include <inttypes.h>

static struct verdict no_receive(struct responder *responder)
{
	const struct connection *connection = responder->connection;
	const struct qp *qp = connection->qp;

	counter_add(responder->port, COUNTER_OUT_OF_BUFFER, 1);
	return nak(responder->cause, IB_RNR_NAK | qp->min_rnr_timer, "no-receive",
		   "no receive was posted on %s%s", connection->srq ? "the SRQ of " : "",
		   qp_name(qp).text);
}

/* For an error of rq_peek() or complete_receive(). */
static __cold struct verdict queue_verdict(struct responder *responder, int err)
{
	switch (err) {
	case -ENOENT:
		return no_receive(responder);
	case -EBUSY:
		return VERDICT(VERDICT_BUSY, 0);
	case -EAGAIN:
		return VERDICT(VERDICT_AGAIN, 0);
	case -EOVERFLOW:
		/* The message was acknowledged before its completion was found to have no room. */
		connection_fail(responder->connection, IBV_EVENT_QP_FATAL);
		return verdict_ok();
	default:
		return drop(responder->cause, "peer-gone", "%s went away as the message arrived",
			    qp_name(responder->connection->qp).text);
	}
}

static enum completion_kind kind_of(const struct headers *hdr)
{
	if (hdr->operation == OPERATION_WRITE)
		return COMPLETION_WRITE_IMMEDIATE;
	return hdr->has_invalidate ? COMPLETION_RECEIVE_INVALIDATE : COMPLETION_RECEIVE_IMMEDIATE;
}

struct verdict delivery_begin(struct delivery *delivery, struct responder *responder,
			      const struct request *req)
{
	const struct connection *connection = responder->connection;
	struct completion *completion = &delivery->completion;
	struct progress *progress = responder->progress;

	delivery->responder = responder;
	delivery->req = req;
	delivery->offset = req->hdr.first ? 0 : connection->state->offset;
	delivery->receive.index = 0;
	delivery->tag = NULL;
	delivery->step = (struct receive_step){};
	*completion = connection->arrival;
	completion->solicited = req->hdr.solicited;
	completion->length = delivery->offset + req->payload->length;
	if (unlikely(req->hdr.has_immediate | req->hdr.has_invalidate)) {
		completion->kind = kind_of(&req->hdr);
		completion->immediate = req->hdr.immediate;
	}
	if (!rq_acquire(&delivery->hold, responder->thread, connection->rq))
		return VERDICT(VERDICT_BUSY, 0);

	/* Whoever came since our last attempt may have taken the receive that we were filling. */
	if (progress->claim != connection->rq->claims)
		progress->moved = 0;
	progress->claim = ++connection->rq->claims;
	return verdict_ok();
}

/* A UC message that was never finished leaves its receive to the next. */
static inline struct verdict find_receive(struct delivery *delivery)
{
	struct reservation *reserved = &delivery->responder->connection->state->reserved;
	int err;

	if (unlikely(reserved->held)) {
		err = rq_read_taken(&delivery->hold, reserved->index, &delivery->receive);
	} else {
		err = rq_peek(&delivery->hold, &delivery->receive);
		delivery->step.receive = &delivery->receive;
	}
	if (likely(!err))
		return verdict_ok();
	rq_release(&delivery->hold);
	return queue_verdict(delivery->responder, err);
}

/* The limit event is one-shot. The cached count is a lower bound, so it is usually enough. */
static void check_limit(struct thread_slot *thread, struct srq *srq)
{
	u32 limit = load_relaxed(&srq->limit);

	if (limit && (u16)(load_relaxed(&srq->rq.posted) - load_relaxed(&srq->rq.taken)) < limit &&
	    rq_depth(thread, &srq->rq) < limit && compare_exchange(&srq->limit, limit, 0))
		raise_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq->node, srq->number);
}

static struct recipient recipient_of(const struct connection *connection)
{
	return (struct recipient){ connection->qp, connection->reset_generation, connection->cq };
}

/* A DC connection's state is the carrier's, which is no part of the arena and ends with it. */
static void set_reserved(struct delivery *delivery, bool held)
{
	const struct connection *connection = delivery->responder->connection;

	if (connection->qp->type != QP_DCT)
		delivery->step.stores[1] =
			(struct receive_store){ &connection->state->reserved.held, held };
}

static struct verdict finish(struct delivery *delivery)
{
	struct responder *responder = delivery->responder;
	const struct connection *connection = responder->connection;
	struct reservation *reserved = &connection->state->reserved;
	struct recipient to = recipient_of(connection);
	bool was_reserved = reserved->held;
	int err;

	if (unlikely(was_reserved))
		set_reserved(delivery, false);
	if (responder->ops->completing)
		responder->ops->completing(responder);
	delivery->completion.index = delivery->receive.index;
	err = complete_receive(&delivery->hold, &to, &delivery->completion, &delivery->step);
	if (unlikely(err))
		return queue_verdict(responder, err);
	if (unlikely(was_reserved) && connection->qp->type == QP_DCT)
		reserved->held = false;
	if (connection->srq)
		check_limit(responder->thread, connection->srq);
	return verdict_ok();
}

/* More of the message is to come, and others may use the queue meanwhile. */
static __cold struct verdict reserve(struct delivery *delivery)
{
	struct responder *responder = delivery->responder;
	const struct connection *connection = responder->connection;
	struct reservation *reserved = &connection->state->reserved;
	struct recipient to = recipient_of(connection);
	int err;

	if (delivery->req->hdr.first) {
		reserved->is_tag = delivery->tag;
		reserved->index =
			delivery->tag ? delivery->completion.tag_index : delivery->receive.index;
		reserved->srq = connection->srq ? connection->srq->number : 0;
		reserved->tag_event = delivery->completion.tag_event;
		if (delivery->completion.data)
			memcpy(reserved->tag_header, delivery->completion.data,
			       sizeof(reserved->tag_header));
	}
	/* An unexpected message is counted with its completion. */
	if (!delivery->tag)
		delivery->step.stores[0].word = NULL;
	set_reserved(delivery, true);
	err = reserve_receive(&delivery->hold, &to, &delivery->step);
	if (err)
		return queue_verdict(responder, err);
	if (connection->qp->type == QP_DCT)
		reserved->held = true;
	if (connection->srq)
		check_limit(responder->thread, connection->srq);
	return verdict_ok();
}

struct failing {
	const struct connection *connection;
	bool has_entered;
};

/* A program that has polled the error must find its QP in ERR, and may reset it at once. */
static void enter_error(void *arg)
{
	struct failing *failing = arg;

	failing->has_entered =
		qp_enter_error(failing->connection->qp, failing->connection->reset_generation);
}

/*
 * The receive completes in error, for the responder's cause, and takes a connected QP with it. Only
 * a reliable requester hears of it, so the responder gets a failure record of its own.
 */
static __cold struct verdict finish_in_error(struct delivery *delivery, enum ibv_wc_status status)
{
	struct responder *responder = delivery->responder;
	struct qp *qp = responder->connection->qp;
	struct failure failure = failure_of_qp(qp, FAILURE_COMPLETION);
	bool too_long = status == IBV_WC_LOC_LEN_ERR;
	struct failing failing = { responder->connection, false };
	struct verdict verdict;

	failure.cause = *responder->cause;
	/* The reads that it has passed come before it. */
	if (responder_has_deferred(responder)) {
		rq_make_stealable(&delivery->hold);
		responder_flush(responder);
		*responder->cause = failure.cause;
	}
	delivery->completion.status = status;
	delivery->step.prepare = qp->type == QP_DCT ? NULL : enter_error;
	delivery->step.arg = &failing;
	verdict = finish(delivery);
	if (failing.has_entered)
		qp_tell_of_error(qp, failing.connection->reset_generation, NO_EVENT);
	if (failed(verdict))
		return verdict;

	counter_add(responder->port, COUNTER_RESP_CQE_ERROR, 1);
	counter_add(responder->port, COUNTER_RESP_LOCAL_LENGTH_ERROR, too_long);
	failure_record(&failure, "receive", completion_status_name(status));
	if (!qp_is_reliable(qp))
		return verdict_ok();
	/* An invalidation fails after the message has been taken, and has no NAK. */
	if (status == IBV_WC_MW_BIND_ERR)
		return VERDICT(VERDICT_DROP, 0);
	return VERDICT(VERDICT_NAK, NAK_CONSUMED | (too_long ? IB_NAK_INVALID_REQUEST :
							       IB_NAK_REMOTE_OPERATION));
}

static void mark_unbound(void *window)
{
	store_release(&((struct mkey *)window)->valid, false);
}

/*
 * The window must be invalid by the time the completion shows, yet stay valid if the message is
 * turned away. A type 2 window serves this connection alone, so no other copy can be under way.
 */
static __cold struct verdict invalidate_and_finish(struct delivery *delivery)
{
	struct responder *responder = delivery->responder;
	const struct connection *connection = responder->connection;

	delivery->step.prepare = mark_unbound;
	delivery->step.arg =
		window_to_invalidate(connection->qp, connection->pd,
				     be32_to_cpu(delivery->req->hdr.immediate), responder->cause);
	return delivery->step.arg ? finish(delivery) :
				    finish_in_error(delivery, IBV_WC_MW_BIND_ERR);
}

/* The run's bytes are where they belong. */
static inline struct verdict end_run(struct delivery *delivery)
{
	const struct headers *hdr = &delivery->req->hdr;

	if (unlikely(!hdr->last))
		return reserve(delivery);
	return unlikely(hdr->has_invalidate) ? invalidate_and_finish(delivery) : finish(delivery);
}

/*
 * The copy is made under a claim, and the receive leaves the queue only with its completion. So a
 * sender that is killed, or stopped and overtaken, costs the queue nothing.
 */
static struct verdict fill(struct delivery *delivery, const struct spans *buffer,
			   const struct spans *payload, enum ibv_wc_status on_fault)
{
	struct responder *responder = delivery->responder;
	struct copy_result result;
	struct verdict verdict;

	rq_make_stealable(&delivery->hold);
	result = copy_payload(responder, buffer, payload);
	if (likely(!result.err))
		return end_run(delivery);
	verdict = copy_verdict(responder, result, COPY_TARGET, IB_NAK_REMOTE_OPERATION);
	if (verdict.kind == VERDICT_NAK)
		return finish_in_error(delivery, on_fault);
	rq_release(&delivery->hold);
	return verdict;
}

/* A ConnectX puts a short message in the completion itself, and libmlx5 copies it out. */
static inline bool fits_in_completion(const struct delivery *delivery, const struct spans *buffer)
{
	const struct connection *connection = delivery->responder->connection;
	const struct headers *hdr = &delivery->req->hdr;

	return buffer->length <= connection->qp->scatter_to_cqe && connection->cq && hdr->first &&
	       hdr->last && !delivery->completion.tag_event &&
	       keys_are_plain(buffer, delivery->receive.sges, connection->cq->owner);
}

static struct verdict carry(struct delivery *delivery, const struct spans *payload)
{
	struct responder *responder = delivery->responder;
	u8 bytes[CQE_MAX_PAYLOAD];
	struct copy_result result;

	if (payload->count == 1 && payload->span[0].space == SPACE_TRUSTED) {
		completion_carry(&delivery->completion, u64_to_ptr(payload->span[0].address),
				 payload->length);
		return end_run(delivery);
	}
	rq_make_stealable(&delivery->hold);
	result = copy_to_buffer(responder->thread, bytes, payload);
	if (unlikely(result.err)) {
		rq_release(&delivery->hold);
		result.end = COPY_SOURCE;
		return copy_verdict(responder, result, COPY_TARGET, 0);
	}
	completion_carry(&delivery->completion, bytes, payload->length);
	return end_run(delivery);
}

static u64 room_in(const struct receive *receive)
{
	u64 room = 0;

	for (u32 i = 0; i < receive->num_sges; i++)
		room += receive->sges[i].length;
	return room;
}

static __cold struct verdict too_short(struct delivery *delivery)
{
	const struct qp *qp = delivery->responder->connection->qp;

	cause_set(delivery->responder->cause, "receive-too-short",
		  "the message is %s%u bytes%s, but the receive on %s holds %" PRIu64,
		  delivery->req->hdr.last ? "" : "over ", delivery->completion.length,
		  qp->type == QP_UD ? " with the 40 of the GRH" : "", qp_name(qp).text,
		  room_in(&delivery->receive));
	return finish_in_error(delivery, IBV_WC_LOC_LEN_ERR);
}

/* The payload ends where the completion's count does. What comes before it is left as it is. */
struct verdict delivery_to_buffer(struct delivery *delivery, const struct spans *payload)
{
	const struct connection *connection = delivery->responder->connection;
	const struct receive *receive = &delivery->receive;
	static const struct key_purpose purpose = { IBV_ACCESS_LOCAL_WRITE, "the receive buffer" };
	u32 pd = connection->srq ? connection->srq->pd : connection->pd;
	u64 length = delivery->completion.length;
	struct spans buffer;

	if (unlikely(room_in(receive) < length))
		return too_short(delivery);
	if (unlikely(!keys_resolve(connection->qp, pd, &purpose, receive->sges, receive->num_sges,
				   length - payload->length, payload->length, &buffer,
				   delivery->responder->cause)))
		return finish_in_error(delivery, IBV_WC_LOC_PROT_ERR);

	if (!payload->length)
		return end_run(delivery);
	if (fits_in_completion(delivery, &buffer))
		return carry(delivery, payload);
	return fill(delivery, &buffer, payload, IBV_WC_LOC_PROT_ERR);
}

struct verdict delivery_to_queue(struct delivery *delivery, const struct spans *payload)
{
	struct verdict verdict = find_receive(delivery);

	return failed(verdict) ? verdict : delivery_to_buffer(delivery, payload);
}

/* A datagram's first 40 bytes are its GRH, or room for one. */
static __noinline struct verdict deliver_datagram(struct delivery *delivery)
{
	const struct request *req = delivery->req;
	struct spans payload;
	struct ib_grh grh;

	delivery->completion.length += IB_GRH_BYTES;
	if (!req->net->has_grh)
		return delivery_to_queue(delivery, req->payload);

	grh = net_header_as_received(req->net, IB_BTH_BYTES + extended_header_bytes(&req->hdr, 1) +
						       align_up(req->payload->length, 4) +
						       IB_ICRC_BYTES);
	spans_of_buffer(&payload, &grh, sizeof(grh));
	for (u32 i = 0; i < req->payload->count; i++)
		spans_add(&payload, req->payload->span[i]);
	return delivery_to_queue(delivery, &payload);
}

struct verdict receive_send(struct responder *responder, const struct request *req)
{
	struct delivery delivery;
	struct verdict verdict = delivery_begin(&delivery, responder, req);

	if (failed(verdict))
		return verdict;
	if (req->hdr.service == IB_SERVICE_UD)
		return deliver_datagram(&delivery);
	return delivery_to_queue(&delivery, req->payload);
}

static struct verdict begin_with_receive(struct delivery *delivery, struct responder *responder,
					 const struct request *req)
{
	const struct srq *srq = responder->connection->srq;
	struct verdict verdict = delivery_begin(delivery, responder, req);

	if (srq && srq->tags)
		delivery->completion.tag_event = TAG_ABSENT;
	return failed(verdict) ? verdict : find_receive(delivery);
}

struct verdict receive_write(struct responder *responder, const struct request *req,
			     const struct spans *where, u32 length)
{
	struct delivery delivery;
	struct verdict verdict = begin_with_receive(&delivery, responder, req);

	delivery.completion.length = length;
	return failed(verdict) ? verdict :
				 fill(&delivery, where, req->payload, IBV_WC_LOC_ACCESS_ERR);
}

bool receive_abort(struct responder *responder, const struct request *req,
		   enum ibv_wc_status status)
{
	struct cause cause = *responder->cause;
	struct delivery delivery;
	bool done = !failed(begin_with_receive(&delivery, responder, req)) &&
		    finish_in_error(&delivery, status).kind == VERDICT_NAK;

	*responder->cause = cause;
	return done;
}

void responder_close_dc(struct thread_slot *thread, struct dc_connection *dc)
{
	struct qp *dct = dc->state.reserved.held ? qp_find(dc->node, dc->qpn) : NULL;

	if (dct)
		qp_abandon_reserved(thread, dct, &dc->state.reserved, IBV_WC_REM_ABORT_ERR);
	dc->state.reserved.held = dc->is_open = false;
}
