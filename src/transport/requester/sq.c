#include "transport/requester/sq.h"

#include "base/clock.h"
#include "debug/fault/fault.h"
#include "mlx5/send_queue.h"
#include "net/counters.h"
#include "transport/complete.h"
#include "transport/qp_error.h"
#include "transport/requester/completer.h"
#include "transport/responder/write_batch.h"

/* A list operation that succeeds has been completed on its SRQ's behalf. */
static bool wants_completion(const struct sq *sq, const struct wqe *wr)
{
	return sq->current.status ||
	       (wr->signaled && wr->opcode < WQE_TAG_ADD && !sq->current.completed);
}

static bool post_completion(struct sq *sq, struct thread_slot *thread, struct qp *qp,
			    const struct wqe *wr)
{
	struct recipient to = { qp, sq->reset_generation, cq_find(qp->send_cq) };
	struct completion completion = {
		.kind = COMPLETION_SEND_QUEUE,
		.status = sq->current.status,
		.device_opcode = wr->device_opcode,
		.index = wr->index,
		.qpn = qp->number,
		.user_index = qp->user_index,
		.length = wr->length,
	};
	int err = complete(thread, &to, &completion);

	if (unlikely(err == -EBUSY))
		retry_after_lock(sq);
	if (unlikely(err == -EBUSY || err == -EAGAIN))
		return false;
	if (unlikely(sq->watched) && !err)
		sq->strict.cq_index = load_relaxed(&to.cq->ring.pi);
	if (unlikely(err == -EOVERFLOW))
		qp_fail(qp, IBV_EVENT_QP_FATAL);
	if (unlikely(completion.status)) {
		counter_add(port_at(qp->path.port), COUNTER_REQ_CQE_ERROR, 1);
		counter_add(port_at(qp->path.port), COUNTER_REQ_CQE_FLUSH_ERROR,
			    completion.status == IBV_WC_WR_FLUSH_ERR);
	}
	return true;
}

static __cold void complete_early(struct request *req)
{
	struct sq *sq = container_of(req->progress, struct sq, current.progress);

	while (wants_completion(sq, req->wr) && !sq->current.deadline)
		sq->current.completed = post_completion(sq, req->thread, req->qp, req->wr);
}

static struct verdict attempt_with_faults(struct sq *sq, struct request *req)
{
	if (!load_relaxed(&faults()->on_data))
		return requester_attempt(&sq->way, req);
	return inject_attempt(sq, req);
}

/* A request may be held back before it is executed, and again before it is completed. */
static __cold struct verdict attempt_watched(struct sq *sq, struct request *req)
{
	if (fabric()->options.strict)
		return strict_attempt(sq, req, attempt_with_faults);
	return attempt_with_faults(sq, req);
}

static void attempt(struct sq *sq, struct thread_slot *thread, struct qp *qp, const struct wqe *wr)
{
	struct verdict verdict;
	struct request req;

	req.thread = thread;
	req.wr = wr;
	req.qp = qp;
	req.progress = &sq->current.progress;
	req.cause = &sq->cause;
	req.acknowledge = unlikely(sq->watched) ? NULL : complete_early;
	if (sq->current.phase == SQ_FRESH && express_attempt(&sq->way, &req))
		verdict = verdict_ok();
	else if (unlikely(sq->watched))
		verdict = attempt_watched(sq, &req);
	else
		verdict = requester_attempt(&sq->way, &req);
	if (failed(verdict))
		retry_after_verdict(sq, &req, verdict);
	else
		sq_succeed(sq, &req);
}

static bool is_flushing(enum ibv_qp_state state)
{
	return state == IBV_QPS_ERR || state == IBV_QPS_SQE;
}

/* Takes the request in hand as far as it goes. */
static void step(struct sq *sq, struct thread_slot *thread, struct qp *qp, enum ibv_qp_state state,
		 u16 posted)
{
	struct wqe wr;
	bool well_formed = send_queue_read(qp, sq->next, &wr, &sq->cause);

	if (sq->current.phase == SQ_FRESH && sq->executed_ahead) {
		sq->executed_ahead--;
		sq_finish(sq, IBV_WC_SUCCESS);
	} else if (sq->current.phase == SQ_FRESH && state == IBV_QPS_RTS &&
		   wr.opcode == WQE_WRITE && wr.wqebbs < (u16)(posted - sq->next) &&
		   burst_writes(sq, thread, qp, posted)) {
		return;
	}
	if (unlikely(sq->current.phase == SQ_UNANSWERED) && !is_flushing(state))
		retry_after_timeout(sq, qp, &wr);
	if (likely(sq->current.phase != SQ_EXECUTED)) {
		if (unlikely(is_flushing(state)))
			sq_finish(sq, IBV_WC_WR_FLUSH_ERR);
		else if (unlikely(!well_formed))
			retry_give_up(sq, qp, &wr, IBV_WC_LOC_QP_OP_ERR);
		else
			attempt(sq, thread, qp, &wr);
	}

	if (sq->current.phase != SQ_EXECUTED || unlikely(sq->current.deadline) ||
	    (wants_completion(sq, &wr) && !post_completion(sq, thread, qp, &wr)))
		return;
	sq->next += min(wr.wqebbs, (u16)(posted - sq->next));
	sq->current = (struct sq_request){};
}

/* A flush does not wait for the timers of the request that it overtakes. */
static bool is_paused(struct sq *sq, enum ibv_qp_state state)
{
	if (likely(!sq->current.deadline))
		return false;
	if (clock_now() < sq->current.deadline && !strict_is_released(sq) &&
	    !inject_loss_is_noticed(sq) &&
	    (!is_flushing(state) || sq->current.phase == SQ_EXECUTED))
		return true;
	sq->current.deadline = sq->current.until_waits = 0;
	return false;
}

/* In SQD a request that has started is finished, and no other begins. */
static bool may_run(const struct sq *sq, struct qp *qp, enum ibv_qp_state state)
{
	if (likely(state == IBV_QPS_RTS) || is_flushing(state))
		return true;
	if (state != IBV_QPS_SQD)
		return false;
	if (sq->current.phase != SQ_FRESH || sq->executed_ahead)
		return true;
	if (exchange(&qp->draining, false) && qp->notify_drained)
		raise_event(IBV_EVENT_SQ_DRAINED, qp->number);
	return false;
}

/* Nothing in the queue can be trusted then, so it is not even flushed. */
static __cold void on_wild_doorbell(struct sq *sq, struct qp *qp, u16 posted)
{
	struct failure failure = failure_of_qp(qp, FAILURE_EVENT);

	cause_set(&failure.cause, "malformed-request",
		  "the doorbell record offers %u blocks, but the send queue has %u",
		  (u16)(posted - sq->next), qp->sq_wqebbs);
	failure_record(&failure, "doorbell", "QP fatal error");
	qp_fail(qp, IBV_EVENT_QP_FATAL);
	sq->next = posted;
	sq->current = (struct sq_request){};
}

static __cold void restart(struct sq *sq, u32 reset_generation)
{
	sq_destroy(sq);
	*sq = (struct sq){ .qpn = sq->qpn, .reset_generation = reset_generation };
}

static __cold void note_new_requests(struct sq *sq, struct thread_slot *thread, struct qp *qp,
				     u16 posted)
{
	u16 index;

	while (backlog_note(&sq->backlog, qp, sq->next, posted, &index))
		if (fabric()->options.strict)
			strict_note_request(sq, thread, qp, index);
}

__flatten u64 sq_run(struct sq *sq, struct thread_slot *thread)
{
	for (;;) {
		struct qp *qp = qp_find(sq->qpn);
		enum ibv_qp_state state;
		u16 posted;

		if (unlikely(!qp || !qp->sq_wqebbs))
			return NEVER;
		state = qp_state(qp);
		if (unlikely(sq->reset_generation != qp->reset_generation))
			restart(sq, qp->reset_generation);

		posted = send_queue_posted(qp->sq_doorbell);
		if (!may_run(sq, qp, state) || posted == sq->next)
			return NEVER;
		sq->watched = fabric_is_watched(WATCHED_FAULTS);
		if (unlikely(sq->watched))
			note_new_requests(sq, thread, qp, posted);
		if (is_paused(sq, state))
			return sq->current.deadline;
		if (unlikely((u16)(posted - sq->next) > qp->sq_wqebbs))
			on_wild_doorbell(sq, qp, posted);
		else
			step(sq, thread, qp, state, posted);
	}
}

void sq_destroy(struct sq *sq)
{
	wr_ids_free(&sq->wr_ids);
	backlog_free(&sq->backlog);
}
