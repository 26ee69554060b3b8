#include "transport/requester/sq.h"

#include "base/sys.h"
#include "mlx5/send_queue.h"
#include "net/counters.h"
#include "transport/complete.h"
#include "transport/qp_error.h"
#include "transport/requester/completer.h"
#include "transport/requester/requester.h"

#include <stdlib.h>

/* A lock's holder is first given the processor, and then ever more time, up to this. */
#define BUSY_YIELDS 8
#define BUSY_LONGEST_NS (4 * NS_PER_MS)

void sq_back_off(struct sq *sq)
{
	u8 times = sq->times_busy;

	sq->times_busy = min(times + 1, BUSY_YIELDS + 16);
	if (times < BUSY_YIELDS)
		sys_yield();
	else
		sq->busy_until =
			clock_now() + min(10 * NS_PER_US << (times - BUSY_YIELDS), BUSY_LONGEST_NS);
}

void sq_record(struct sq *sq, u16 index, enum failure_kind kind, const char *outcome,
	       const struct cause *cause)
{
	struct failure failure = failure_of_qp(sq->qp, kind);
	struct cause ignored;
	struct wqe wqe;

	send_queue_read(sq->qp, index, &wqe, &ignored);
	failure.cause = *cause;
	failure.has_wr_id = wr_ids_find(&sq->wr_ids, sq->qp, index, &failure.wr_id);
	failure_record(&failure, wqe_name(&wqe), outcome);
}

struct sent_wqe *sq_wqe_with_psn(struct sq *sq, u32 psn)
{
	for (u16 n = sq->unacked; n != sq->tail; n++)
		if (ib_psn_distance(sq_wqe(sq, n)->psn, psn) < sq_wqe(sq, n)->packets)
			return sq_wqe(sq, n);
	return NULL;
}

static __cold void count_error(const struct qp *qp, enum ibv_wc_status status)
{
	counter_add(port_at(qp->path.port), COUNTER_REQ_CQE_ERROR, 1);
	counter_add(port_at(qp->path.port), COUNTER_REQ_CQE_FLUSH_ERROR,
		    status == IBV_WC_WR_FLUSH_ERR);
}

/* Returns false if it must be tried again. */
static inline bool post_completion(struct sq *sq, const struct sent_wqe *sent)
{
	struct qp *qp = sq->qp;
	struct recipient to = { qp, sq->reset_generation, cq_find(qp->send_cq) };
	struct completion completion = {
		.kind = COMPLETION_SEND_QUEUE,
		.status = sent->status,
		.device_opcode = sent->device_opcode,
		.index = sent->index,
		.qpn = qp->number,
		.user_index = qp->user_index,
		.length = sent->length,
	};
	int err;

	if (unlikely(sent->data_size))
		completion_carry(&completion, sent->data, sent->data_size);
	do
		err = complete(sq->thread, &to, &completion);
	while (unlikely(err == -EAGAIN));

	if (unlikely(err == -EBUSY))
		return false;
	if (unlikely(err == -EOVERFLOW))
		qp_fail_unless_reset(qp, sq->reset_generation, IBV_EVENT_QP_FATAL);
	if (unlikely(sent->status))
		count_error(qp, sent->status);
	return true;
}

/* Nothing is held once the QP has failed, or its receives' flushes would overtake the error. */
static __cold bool is_held(struct sq *sq, const struct sent_wqe *sent)
{
	u64 until = sent->status || qp_state(sq->qp) != IBV_QPS_RTS ?
			    0 :
			    sq->trace->completing(sq, sent);

	if (until)
		sq->held_until = min(sq->held_until, until);
	return until;
}

__flatten bool sq_complete(struct sq *sq)
{
	u16 head = sq->head;

	for (; sq->head != sq->unacked; sq->head++) {
		const struct sent_wqe *sent = sq_wqe(sq, sq->head);

		if (unlikely(sq->watched) && is_held(sq, sent))
			break;
		while ((sent->signaled || sent->status) && unlikely(!post_completion(sq, sent))) {
			sq_back_off(sq);
			if (sq->busy_until)
				goto out;
		}
		sq->times_busy = 0;
	}
out:
	if (sq->is_completing) {
		/* Release: a peer that waited for this completes its reply after ours. */
		store_release(&sq->qp->completing, 0);
		sq->is_completing = false;
	}
	return sq->head != head;
}

/* Nothing in the queue can be trusted then, so it is not even flushed. */
static __cold void on_wild_doorbell(struct sq *sq)
{
	struct failure failure = failure_of_qp(sq->qp, FAILURE_EVENT);

	cause_set(&failure.cause, "malformed-request",
		  "the doorbell record offers %u WQEBBs, but the send queue has %u",
		  (u16)(sq->posted - sq->fetched), sq->qp->sq_wqebbs);
	failure_record(&failure, "doorbell", "QP fatal error");
	qp_fail(sq->qp, IBV_EVENT_QP_FATAL);
	sq->fetched = sq->posted;
}

static __cold void restart(struct sq *sq, u32 reset_generation)
{
	sq->carrier->flush(sq);
	store_release(&sq->qp->completing, 0);
	sq_destroy(sq);
	*sq = (struct sq){
		.node = sq->node,
		.qpn = sq->qpn,
		.trace = sq->trace,
		.remote = sq->remote,
		.carrier = sq->carrier,
		.thread = sq->thread,
		.qp = sq->qp,
		.reset_generation = reset_generation,
	};
}

/* mlx5 has no SQD, so outside RTS a queue is either flushed or left alone. */
static __cold bool step_outside_rts(struct sq *sq, enum ibv_qp_state state)
{
	return (state == IBV_QPS_ERR || state == IBV_QPS_SQE) &&
	       (sq->carrier->flush(sq) || requester_flush_one(sq));
}

static bool has_passed(u64 *deadline)
{
	if (*deadline && clock_now() >= *deadline)
		*deadline = 0;
	return !*deadline;
}

static inline u64 next_deadline(struct sq *sq, enum ibv_qp_state state)
{
	u64 deadline = sq->held_until;

	if (state != IBV_QPS_RTS)
		return deadline;
	deadline = min(deadline, sq->rnr_until ?: NEVER);
	return min(deadline, completer_arm_timer(sq));
}

u64 sq_run(struct sq *sq, struct thread_slot *thread, const struct carrier *carrier)
{
	sq->thread = thread;
	sq->carrier = carrier;
	for (;;) {
		struct qp *qp = sq->qp = qp_find(sq->node, sq->qpn);
		enum ibv_qp_state state;
		bool progress;

		if (unlikely(!qp || !qp->sq_wqebbs))
			return NEVER;
		state = qp_state(qp);
		if (unlikely(sq->reset_generation != qp->reset_generation))
			restart(sq, qp->reset_generation);
		store_relaxed(&sq->posted, send_queue_posted(qp->sq_doorbell));
		if (unlikely((u16)(sq->posted - sq->fetched) > qp->sq_wqebbs) &&
		    state >= IBV_QPS_RTS) {
			on_wild_doorbell(sq);
			continue;
		}
		if (unlikely(sq->busy_until) && !has_passed(&sq->busy_until)) {
			carrier->flush(sq);
			sq_complete(sq);
			return sq->busy_until;
		}
		sq->held_until = NEVER;
		sq->watched = sq_is_watched();
		if (unlikely(sq->watched) && state >= IBV_QPS_RTS)
			sq->trace->doorbell(sq, sq->posted);

		if (unlikely(sq->rnr_until))
			has_passed(&sq->rnr_until);
		if (unlikely(state != IBV_QPS_RTS))
			progress = step_outside_rts(sq, state);
		else
			progress = completer_check_timer(sq) || requester_step(sq) ||
				   carrier->flush(sq);
		progress |= sq_complete(sq);

		if (likely(sq_is_idle(sq) && state == IBV_QPS_RTS))
			return NEVER;
		if (!progress && !sq->busy_until && qp_state(qp) == state)
			return next_deadline(sq, state);
	}
}

void sq_destroy(struct sq *sq)
{
	wr_ids_free(&sq->wr_ids);
	free(sq->window);
	sq->window = NULL;
}
