#include "transport/sq.h"

#include "base/clock.h"
#include "base/sys.h"
#include "connectx/cqe.h"
#include "connectx/send_queue.h"
#include "fabric/counters.h"
#include "fabric/fault.h"
#include "transport/burst.h"
#include "transport/complete.h"
#include "transport/migration.h"
#include "transport/qp_error.h"

#include <stdio.h>
#include <string.h>

#define RNR_RETRY_FOREVER 7
#define STALL_NS NS_PER_S
/* A lock's holder is first given the processor, and then ever more time, up to this. */
#define BUSY_YIELDS 8
#define BUSY_LONGEST_NS (4 * NS_PER_MS)

/* The codes run 10, 20, 30, 40, 60, 80, 120... microseconds, and 0 is the longest. */
static u64 rnr_delay(u8 code)
{
	u32 step = code ?: 32;

	if (step == 1)
		return 10 * NS_PER_US;
	return (step % 2 ? 15 : 10) * NS_PER_US << (step / 2);
}

static void pause_for(struct sq *sq, u64 ns)
{
	sq->current.deadline = ns == NEVER ? NEVER : clock_now() + ns;
}

static void wait_for_lock(struct sq *sq)
{
	u8 times = sq->current.times_busy;

	sq->current.times_busy = min(times + 1, BUSY_YIELDS + 16);
	if (times < BUSY_YIELDS)
		sys_yield();
	else
		pause_for(sq, min(10 * NS_PER_US << (times - BUSY_YIELDS), BUSY_LONGEST_NS));
}

static void finish(struct sq *sq, enum ibv_wc_status status)
{
	sq->current.phase = SQ_EXECUTED;
	sq->current.status = status;
}

__cold void sq_record(struct sq *sq, const struct qp *qp, const struct work_request *wr,
		      enum failure_kind kind, const char *outcome, const struct cause *cause)
{
	struct failure failure = failure_of_qp(qp, kind);

	failure.cause = *cause;
	failure.has_wr_id = wr_ids_find(&sq->wr_ids, qp, wr->index, &failure.wr_id);
	failure_record(&failure, work_name(wr), outcome);
}

static void record(struct sq *sq, const struct qp *qp, const struct work_request *wr,
		   enum failure_kind kind, const char *outcome)
{
	sq_record(sq, qp, wr, kind, outcome, &sq->cause);
}

/* An error stops only the send queue of an unreliable QP, and the whole of a reliable one. */
static __cold void fail(struct sq *sq, struct qp *qp, const struct work_request *wr,
			enum ibv_wc_status status)
{
	const struct port *port = port_at(qp->path.port);

	record(sq, qp, wr, FAILURE_COMPLETION, completion_status_name(status));
	counter_add(port, COUNTER_REQ_REMOTE_ACCESS_ERRORS, status == IBV_WC_REM_ACCESS_ERR);
	counter_add(port, COUNTER_REQ_REMOTE_INVALID_REQUEST, status == IBV_WC_REM_INV_REQ_ERR);
	finish(sq, status);
	if (type_is_reliable(qp->type))
		qp_fail(qp, NO_EVENT);
	else if (!compare_exchange(&qp->state, IBV_QPS_RTS, IBV_QPS_SQE))
		compare_exchange(&qp->state, IBV_QPS_SQD, IBV_QPS_SQE);
}

static void add_to_cause(struct sq *sq, const char *limit, unsigned int value)
{
	size_t used = strlen(sq->cause.detail);

	snprintf(sq->cause.detail + used, sizeof(sq->cause.detail) - used, " (%s is %u)", limit,
		 value);
}

/* The program hears nothing of such a wait, and a long one is usually its hang. */
static void note_endless_wait(struct sq *sq, const struct qp *qp, const struct work_request *wr)
{
	if (!sq->current.rnr_retries) {
		sq->current.rnr_retries = 1;
		sq->stalls_at = clock_now() + STALL_NS;
	} else if (clock_now() > sq->stalls_at) {
		sq->stalls_at = NEVER;
		add_to_cause(sq, "rnr_retry", qp->rnr_retry);
		record(sq, qp, wr, FAILURE_STALL, "still retrying after a second");
	}
}

static __cold void on_rnr(struct sq *sq, struct qp *qp, const struct work_request *wr, u8 timer)
{
	counter_add(port_at(qp->path.port), COUNTER_RNR_NAK_RETRY_ERR, 1);
	sq->current.retries = 0;
	if (qp->rnr_retry == RNR_RETRY_FOREVER)
		note_endless_wait(sq, qp, wr);
	if (qp->rnr_retry == RNR_RETRY_FOREVER || sq->current.rnr_retries++ < qp->rnr_retry) {
		pause_for(sq, rnr_delay(timer));
		return;
	}
	add_to_cause(sq, "rnr_retry", qp->rnr_retry);
	fail(sq, qp, wr, IBV_WC_RNR_RETRY_EXC_ERR);
}

/* The wait for an answer has run out. Retries that are used up start afresh on another path. */
static __cold void on_timeout(struct sq *sq, struct qp *qp, const struct work_request *wr)
{
	counter_add(port_at(qp->path.port),
		    inject_loss_is_noticed(sq) ? COUNTER_PACKET_SEQ_ERR :
						 COUNTER_LOCAL_ACK_TIMEOUT_ERR,
		    1);
	sq->current.lost_by_chance = false;
	sq->current.phase = SQ_WAITING;
	if (sq->current.retries++ < qp->retry_count)
		return;
	sq->current.retries = 0;
	if (migration_switch(qp))
		return;
	add_to_cause(sq, "retry_cnt", qp->retry_count);
	fail(sq, qp, wr, IBV_WC_RETRY_EXC_ERR);
}

static void succeed(struct sq *sq, struct qp *qp, const struct request *req)
{
	store_relaxed(&qp->sq_psn, ib_psn_add(qp->sq_psn, req->packets));
	finish(sq, IBV_WC_SUCCESS);
}

/* Nothing tells an unreliable requester of a loss. A timeout of 0 means waiting for ever. */
static __cold void on_silence(struct sq *sq, struct qp *qp, const struct request *req)
{
	if (!type_is_reliable(qp->type)) {
		record(sq, qp, req->wr, FAILURE_DROP, "dropped");
		succeed(sq, qp, req);
		return;
	}
	sq->current.phase = SQ_UNANSWERED;
	pause_for(sq, qp->path.timeout ? ib_timeout_ns(qp->path.timeout) : NEVER);
	if (!qp->path.timeout) {
		add_to_cause(sq, "timeout", 0);
		record(sq, qp, req->wr, FAILURE_DROP, "dropped, and never retried");
	}
}

/* A list operation that succeeds has been completed on its SRQ's behalf. */
static bool wants_completion(const struct sq *sq, const struct work_request *wr)
{
	return sq->current.status ||
	       (wr->signaled && wr->opcode < WORK_TAG_ADD && !sq->current.completed);
}

static bool post_completion(struct sq *sq, struct lane *lane, struct qp *qp,
			    const struct work_request *wr)
{
	struct recipient to = { qp, sq->resets, cq_find(qp->send_cq) };
	struct completion completion = {
		.kind = COMPLETION_SEND_QUEUE,
		.status = sq->current.status,
		.device_opcode = wr->device_opcode,
		.index = wr->index,
		.qpn = qp->number,
		.user_index = qp->user_index,
		.length = wr->length,
	};
	int err = complete(lane, &to, &completion);

	if (unlikely(err == -EBUSY))
		wait_for_lock(sq);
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
		sq->current.completed = post_completion(sq, req->lane, req->qp, req->wr);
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

static void attempt(struct sq *sq, struct lane *lane, struct qp *qp, const struct work_request *wr)
{
	struct verdict verdict;
	struct request req;

	req.lane = lane;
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
	if (!failed(verdict)) {
		succeed(sq, qp, &req);
		return;
	}

	sq->current.phase = SQ_WAITING;
	if (verdict.kind == VERDICT_BUSY)
		wait_for_lock(sq);
	else if (verdict.kind == VERDICT_RNR)
		on_rnr(sq, qp, wr, verdict.status);
	else if (verdict.kind == VERDICT_SILENCE)
		on_silence(sq, qp, &req);
	else if (verdict.kind != VERDICT_AGAIN)
		fail(sq, qp, wr, verdict.status);
}

static bool is_flushing(enum ibv_qp_state state)
{
	return state == IBV_QPS_ERR || state == IBV_QPS_SQE;
}

/* The requests of a burst are executed together, and then completed one by one. */
static void try_burst(struct sq *sq, struct lane *lane, struct qp *qp, u16 posted)
{
	if (!sq->executed_ahead && qp_state(qp) == IBV_QPS_RTS)
		sq->executed_ahead = burst_writes(sq, lane, qp, posted);
	if (sq->executed_ahead) {
		sq->executed_ahead--;
		finish(sq, IBV_WC_SUCCESS);
	}
}

/* Takes the request in hand as far as it goes. */
static void step(struct sq *sq, struct lane *lane, struct qp *qp, enum ibv_qp_state state,
		 u16 posted)
{
	struct work_request wr;
	bool well_formed = send_queue_read(qp, sq->next, &wr, &sq->cause);

	if (sq->current.phase == SQ_FRESH && !sq->current.fated && wr.opcode == WORK_WRITE &&
	    (sq->executed_ahead || wr.blocks < (u16)(posted - sq->next)))
		try_burst(sq, lane, qp, posted);
	if (unlikely(sq->current.phase == SQ_UNANSWERED) && !is_flushing(state))
		on_timeout(sq, qp, &wr);
	if (likely(sq->current.phase != SQ_EXECUTED)) {
		if (unlikely(is_flushing(state)))
			finish(sq, IBV_WC_WR_FLUSH_ERR);
		else if (unlikely(!well_formed))
			fail(sq, qp, &wr, IBV_WC_LOC_QP_OP_ERR);
		else
			attempt(sq, lane, qp, &wr);
	}

	if (sq->current.phase != SQ_EXECUTED || unlikely(sq->current.deadline) ||
	    (wants_completion(sq, &wr) && !post_completion(sq, lane, qp, &wr)))
		return;
	sq->next += min(wr.blocks, (u16)(posted - sq->next));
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
		  (u16)(posted - sq->next), qp->sq_blocks);
	failure_record(&failure, "doorbell", "QP fatal error");
	qp_fail(qp, IBV_EVENT_QP_FATAL);
	sq->next = posted;
	sq->current = (struct sq_request){};
}

static __cold void restart(struct sq *sq, u32 resets)
{
	sq_destroy(sq);
	*sq = (struct sq){ .qpn = sq->qpn, .resets = resets };
}

static __cold void note_new_requests(struct sq *sq, struct lane *lane, struct qp *qp, u16 posted)
{
	u16 index;

	while (backlog_note(&sq->backlog, qp, sq->next, posted, &index))
		if (fabric()->options.strict)
			strict_note_request(sq, lane, qp, index);
}

__flatten u64 sq_run(struct sq *sq, struct lane *lane)
{
	for (;;) {
		struct qp *qp = qp_find(sq->qpn);
		enum ibv_qp_state state;
		u16 posted;

		if (unlikely(!qp || !qp->sq_blocks))
			return NEVER;
		state = qp_state(qp);
		if (unlikely(sq->resets != qp->resets))
			restart(sq, qp->resets);

		posted = send_queue_posted(qp->sq_doorbell);
		if (!may_run(sq, qp, state) || posted == sq->next)
			return NEVER;
		sq->watched = fabric_is_watched(WATCHED_FAULTS);
		if (unlikely(sq->watched))
			note_new_requests(sq, lane, qp, posted);
		if (is_paused(sq, state))
			return sq->current.deadline;
		if (unlikely((u16)(posted - sq->next) > qp->sq_blocks))
			on_wild_doorbell(sq, qp, posted);
		else
			step(sq, lane, qp, state, posted);
	}
}

void sq_destroy(struct sq *sq)
{
	wr_ids_free(&sq->wr_ids);
	backlog_free(&sq->backlog);
}
