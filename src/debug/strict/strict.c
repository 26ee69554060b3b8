/* When strict mode lets a WQE go, and what it keeps of the queue's history. */
#include "debug/strict/strict.h"

#include "mlx5/send_queue.h"
#include "transport/qp_error.h"
#include "transport/requester/requester.h"

#define EXECUTE_WITHIN_NS (1000 * NS_PER_US)
#define COMPLETE_WITHIN_NS (1500 * NS_PER_US)

static u64 waits;

void strict_note_waits(u32 count)
{
	add_relaxed(&waits, count);
}

static u64 hold(const struct posted *posted, u32 more_waits, u64 longest)
{
	if (load_relaxed(&waits) >= posted->waits + more_waits ||
	    clock_now() >= posted->time + longest)
		return 0;
	return posted->time + longest;
}

/* A fenced WQE may well send what an earlier read has yet to bring. */
static bool is_settled(const struct strict *strict, const struct wqe *wqe)
{
	return !wqe_is_local(wqe) && !wqe_is_rd_atomic(wqe) && !(wqe->fenced && strict->fetching);
}

void strict_note_wqe(struct strict *strict, struct sq *sq, u16 index)
{
	struct posted *posted = backlog_at(strict->backlog, sq->qp, index);
	struct cause ignored;
	struct spans buffer;
	struct wqe wqe;

	if (!send_queue_read(sq->qp, index, &wqe, &ignored) || !strict->backlog->table)
		return;
	strict->unsignaled = wqe.signaled ? 0 : strict->unsignaled + 1;
	if (wqe_is_rd_atomic(&wqe)) {
		strict->last_fetch = index;
		strict->fetching = true;
	}
	if (is_settled(strict, &wqe) && wqe.length <= WQE_MAX_MESSAGE &&
	    requester_find_buffer(sq->qp, &wqe, &buffer, &ignored))
		posted->digest = strict_digest(sq->thread, &buffer);
	posted->time = clock_now();
	posted->waits = load_relaxed(&waits);
}

u64 strict_wqe_fetched(struct strict *strict, struct sq *sq, const struct wqe *wqe)
{
	struct posted *posted = backlog_at(strict->backlog, sq->qp, wqe->index);
	u64 until = hold(posted, STRICT_WAITS_TO_EXECUTE, EXECUTE_WITHIN_NS);

	/* libmlx5 and programs take a tag list's operations to be done once posted. */
	if (wqe->opcode >= WQE_TAG_ADD)
		return 0;
	/* What can pass a read does so at once. */
	if (until && !sq->rd_atomics)
		return until;
	/* After an RNR NAK, the receive that it has been waiting for is yet to be looked at. */
	if (wqe_is_local(wqe) || (posted->checked && !sq->rnr_retries))
		return 0;
	if (!posted->checked)
		strict_check_fence(sq, wqe);
	posted->checked = strict->backlog->table;
	strict_check(sq, wqe, posted);
	return 0;
}

u64 strict_completing(struct strict *strict, struct sq *sq, const struct sent_wqe *sent)
{
	const struct cq *cq = cq_find(sq->qp->send_cq);
	u64 until;

	strict->fetching &= strict->last_fetch != sent->index;
	if (!sent->signaled)
		return 0;
	until = hold(backlog_at(strict->backlog, sq->qp, sent->index), STRICT_WAITS_TO_COMPLETE,
		     COMPLETE_WITHIN_NS);
	if (!until && cq)
		strict->cq_index = load_relaxed(&cq->ring.pi) + 1;
	return until;
}

/* Only polling a later completion gives a WQE's place in the queue back. */
static bool can_drain(const struct strict *strict, struct sq *sq)
{
	const struct qp *qp = sq->qp;
	const struct cq *cq = cq_find(qp->send_cq);
	u32 consumer, in_hand = 0;

	for (u16 index = sq_first_wqebb(sq);
	     index != strict->backlog->end && in_hand <= qp->sq_wqebbs; in_hand++)
		index += send_queue_wqebbs(qp, index);
	if (in_hand > strict->unsignaled || !cq ||
	    doorbell_read(sq->thread, cq->owner, cq->doorbell, &consumer))
		return true;
	return strict->cq_index &&
	       ((strict->cq_index - consumer - 1) & CQ_INDEX_MASK) < cq->ring.buffer.nent;
}

bool strict_queue_is_full(struct strict *strict, struct sq *sq)
{
	const struct qp *qp = sq->qp;
	struct failure failure;

	if (!qp || qp_state(qp) != IBV_QPS_RTS || strict->unsignaled < max(qp->sq_depth, 1) ||
	    can_drain(strict, sq))
		return false;
	if (strict->reported_full)
		return true;
	strict->reported_full = true;
	failure = failure_of_qp(qp, FAILURE_MISUSE);
	cause_set(
		&failure.cause, "unsignalled-queue",
		"the send queue is full of %u unsignalled requests, so it can never empty: signal at least one in every %u",
		strict->unsignaled, strict->unsignaled);
	failure_record(&failure, "ibv_post_send", "send queue full");
	return true;
}
