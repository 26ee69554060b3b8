/*
 * Passing a read. Without a fence, a send, a write or an atomic need not wait for an earlier read
 * to have fetched its data, at either end. Here it is simply executed first, and takes the earlier
 * PSNs. Completions keep their order, so only a request that is sure to succeed passes, and only
 * reads that are.
 */
#include "debug/fault/fault.h"
#include "mlx5/send_queue.h"
#include "transport/requester/sq.h"
#include "transport/responder/connection.h"
#include "transport/responder/receive.h"
#include "transport/responder/responder.h"

/* Requests looked at behind a read: as many as can be outstanding. */
#define REACH 16

static bool fits_next_receive(const struct request *req, const struct target *target)
{
	struct key_use use = receive_key_use(target);
	struct receive receive;
	struct spans buffer;

	return !req->wr->has_invalidate && !(target->srq && target->srq->tags) &&
	       strict_peek_receive(req->thread, target->rq, &receive) &&
	       keys_resolve(&use, receive.sges, receive.num_sges, 0, req->local.length, &buffer,
			    req->cause) &&
	       buffer.length == req->local.length;
}

static bool would_succeed(struct sq *sq, struct request *req)
{
	struct target target;
	struct spans where;

	return !failed(requester_prepare(req)) && !failed(way_out(&sq->way, req)) &&
	       !failed(admit(req, &target)) && !failed(way_back(req, &target)) &&
	       (target.rq_psn & IB_PSN_MASK) == req->psn &&
	       !failed(responder_check(req, &target, &where)) &&
	       (req->wr->opcode != WQE_SEND || fits_next_receive(req, &target));
}

static bool overlap(u64 a, u64 a_length, u64 b, u64 b_length)
{
	return a_length && b_length && a < b + b_length && b < a + a_length;
}

static bool sends_from(const struct request *req, const struct spans *buffer)
{
	for (u32 i = 0; i < req->local.count; i++)
		for (const struct span *a = &req->local.span[i], *b = buffer->span;
		     b < buffer->span + buffer->count; b++)
			if (a->space == b->space && a->space != SPACE_NULL &&
			    overlap(a->address, a->length, b->address, b->length))
				return true;
	return false;
}

/* Overwriting what the read is to fetch is not reported: a program may not mind which it gets. */
static void check_hazard(struct sq *sq, const struct request *read, const struct request *req)
{
	struct cause cause;

	if (wqe_is_rd_atomic(req->wr) || !sends_from(req, &read->local))
		return;
	cause_set(
		&cause, "missing-fence",
		"it sent its buffer before an earlier read had filled it: it needs IBV_SEND_FENCE");
	sq_record(sq, req->qp, req->wr, FAILURE_MISUSE, "passed a read", &cause);
}

/* Returns whether the request at @index is no obstacle to those behind it. */
static bool pass(struct sq *sq, const struct request *read, u16 index)
{
	struct posted *posted = backlog_at(&sq->backlog, read->qp, index);
	struct progress progress = {};
	struct wqe wr;
	struct cause ignored;
	struct request req = { read->thread, &wr, read->qp, &progress, .cause = &ignored };

	if (!send_queue_read(req.qp, index, &wr, &ignored) || !would_succeed(sq, &req))
		return false;
	if (posted->is_read)
		return true;
	if (!posted->overtook) {
		strict_check(sq, &req);
		if (failed(requester_attempt(&sq->way, &req)))
			return false;
		store_relaxed(&req.qp->sq_psn, ib_psn_add(req.qp->sq_psn, req.packets));
		posted->overtook = true;
	}
	check_hazard(sq, read, &req);
	return true;
}

/* Injected faults count requests in their order, so while there are any, nothing passes. */
void strict_overtake(struct sq *sq, const struct request *read)
{
	const struct qp *qp = read->qp;
	u16 index = sq->next, end = index;

	if (qp->type == QP_DCI || qp_state(qp) != IBV_QPS_RTS || load_relaxed(&faults()->on_data) ||
	    sq->current.progress.executed)
		return;
	for (int i = 0; i <= REACH && index != sq->backlog.end; i++) {
		const struct posted *posted = backlog_at(&sq->backlog, qp, index);

		if (i && posted->waits_its_turn)
			break;
		index += send_queue_wqebbs(qp, index);
		if (!posted->is_read)
			end = index;
	}
	for (index = sq->next; index != end && pass(sq, read, index);)
		index += send_queue_wqebbs(qp, index);
}
