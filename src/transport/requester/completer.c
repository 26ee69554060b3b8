#include "transport/requester/completer.h"

#include "base/clock.h"
#include "base/sys.h"
#include "mlx5/cqe.h"
#include "net/counters.h"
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

void retry_after_lock(struct sq *sq)
{
	u8 times = sq->current.times_busy;

	sq->current.times_busy = min(times + 1, BUSY_YIELDS + 16);
	if (times < BUSY_YIELDS)
		sys_yield();
	else
		pause_for(sq, min(10 * NS_PER_US << (times - BUSY_YIELDS), BUSY_LONGEST_NS));
}

void sq_record(struct sq *sq, const struct qp *qp, const struct wqe *wr, enum failure_kind kind,
	       const char *outcome, const struct cause *cause)
{
	struct failure failure = failure_of_qp(qp, kind);

	failure.cause = *cause;
	failure.has_wr_id = wr_ids_find(&sq->wr_ids, qp, wr->index, &failure.wr_id);
	failure_record(&failure, wqe_name(wr), outcome);
}

static void record(struct sq *sq, const struct qp *qp, const struct wqe *wr, enum failure_kind kind,
		   const char *outcome)
{
	sq_record(sq, qp, wr, kind, outcome, &sq->cause);
}

/* An error stops only the send queue of an unreliable QP, and the whole of a reliable one. */
void retry_give_up(struct sq *sq, struct qp *qp, const struct wqe *wr, enum ibv_wc_status status)
{
	const struct port *port = port_at(qp->path.port);

	record(sq, qp, wr, FAILURE_COMPLETION, completion_status_name(status));
	counter_add(port, COUNTER_REQ_REMOTE_ACCESS_ERRORS, status == IBV_WC_REM_ACCESS_ERR);
	counter_add(port, COUNTER_REQ_REMOTE_INVALID_REQUEST, status == IBV_WC_REM_INV_REQ_ERR);
	sq_finish(sq, status);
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
static void note_endless_wait(struct sq *sq, const struct qp *qp, const struct wqe *wr)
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

static void on_rnr(struct sq *sq, struct qp *qp, const struct wqe *wr, u8 timer)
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
	retry_give_up(sq, qp, wr, IBV_WC_RNR_RETRY_EXC_ERR);
}

/* The wait for an answer has run out. Retries that are used up start afresh on another path. */
void retry_after_timeout(struct sq *sq, struct qp *qp, const struct wqe *wr)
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
	retry_give_up(sq, qp, wr, IBV_WC_RETRY_EXC_ERR);
}

/* Nothing tells an unreliable requester of a loss. A timeout of 0 means waiting for ever. */
static void on_silence(struct sq *sq, struct qp *qp, const struct request *req)
{
	if (!type_is_reliable(qp->type)) {
		record(sq, qp, req->wr, FAILURE_DROP, "dropped");
		sq_succeed(sq, req);
		return;
	}
	sq->current.phase = SQ_UNANSWERED;
	pause_for(sq, qp->path.timeout ? ib_timeout_ns(qp->path.timeout) : NEVER);
	if (!qp->path.timeout) {
		add_to_cause(sq, "timeout", 0);
		record(sq, qp, req->wr, FAILURE_DROP, "dropped, and never retried");
	}
}

void retry_after_verdict(struct sq *sq, const struct request *req, struct verdict verdict)
{
	sq->current.phase = SQ_WAITING;
	if (verdict.kind == VERDICT_BUSY)
		retry_after_lock(sq);
	else if (verdict.kind == VERDICT_RNR)
		on_rnr(sq, req->qp, req->wr, verdict.status);
	else if (verdict.kind == VERDICT_DROP)
		on_silence(sq, req->qp, req);
	else if (verdict.kind != VERDICT_AGAIN)
		retry_give_up(sq, req->qp, req->wr, verdict.status);
}
