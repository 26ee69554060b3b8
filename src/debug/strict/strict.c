/* When strict mode lets a request go, and what it keeps of the queue's history. */
#include "debug/strict/strict.h"

#include "base/clock.h"
#include "mlx5/send_queue.h"
#include "transport/qp_error.h"
#include "transport/requester/sq.h"

#define EXECUTE_WITHIN_NS (1000 * NS_PER_US)
#define COMPLETE_WITHIN_NS (1500 * NS_PER_US)

static u64 waits;

void strict_note_waits(u32 count)
{
	add_relaxed(&waits, count);
}

bool strict_is_released(const struct sq *sq)
{
	return sq->current.until_waits && load_relaxed(&waits) >= sq->current.until_waits;
}

static bool hold(struct sq *sq, const struct posted *posted, u32 more_waits, u64 longest)
{
	if (load_relaxed(&waits) >= posted->waits + more_waits ||
	    clock_now() >= posted->time + longest)
		return false;
	sq->current.until_waits = posted->waits + more_waits;
	sq->current.deadline = posted->time + longest;
	return true;
}

/* A fenced request may well send what an earlier read has yet to bring. */
static bool is_settled(const struct sq *sq, const struct wqe *wr)
{
	return !wqe_is_local(wr) && !wqe_is_rd_atomic(wr) && !(wr->fenced && sq->strict.fetching);
}

void strict_note_request(struct sq *sq, struct thread_slot *thread, struct qp *qp, u16 index)
{
	struct posted *posted = backlog_at(&sq->backlog, qp, index);
	struct wqe wr;
	struct cause ignored;
	struct request req = { .thread = thread, .wr = &wr, .qp = qp, .cause = &ignored };

	if (!send_queue_read(qp, index, &wr, &ignored) || !sq->backlog.table)
		return;
	sq->strict.unsignaled = wr.signaled ? 0 : sq->strict.unsignaled + 1;
	if (wqe_is_rd_atomic(&wr)) {
		sq->strict.last_fetch = index;
		sq->strict.fetching = true;
	}
	posted->is_read = wr.opcode == WQE_READ;
	posted->waits_its_turn = wr.fenced || wqe_is_local(&wr);
	if (is_settled(sq, &wr) && !failed(requester_prepare(&req)))
		posted->digest = strict_digest(&req);
	posted->time = clock_now();
	posted->waits = load_relaxed(&waits);
}

static void prepare(struct sq *sq, struct request *req, struct posted *posted)
{
	posted->checked = sq->backlog.table;
	if (wqe_is_local(req->wr) || failed(requester_prepare(req)))
		return;
	if (posted->is_read)
		strict_overtake(sq, req);
	strict_check(sq, req);
}

struct verdict strict_attempt(struct sq *sq, struct request *req,
			      struct verdict (*attempt)(struct sq *sq, struct request *req))
{
	const struct wqe *wr = req->wr;
	struct posted *posted = backlog_at(&sq->backlog, req->qp, wr->index);
	struct verdict verdict = verdict_ok();

	/* libmlx5 and programs take a tag list's operations to be done once posted. */
	if (wr->opcode >= WQE_TAG_ADD)
		return attempt(sq, req);
	if (!posted->overtook && hold(sq, posted, STRICT_WAITS_TO_EXECUTE, EXECUTE_WITHIN_NS))
		return VERDICT(VERDICT_AGAIN, 0);

	if (posted->overtook) {
		req->packets = 0;
	} else {
		if (!posted->checked)
			prepare(sq, req, posted);
		verdict = attempt(sq, req);
	}
	/* The receive that it has been waiting for is yet to be looked at. */
	posted->checked &= verdict.kind != VERDICT_RNR;
	if (failed(verdict))
		return verdict;

	sq->strict.fetching &= sq->strict.last_fetch != wr->index;
	if (wr->signaled && !sq->current.deadline)
		hold(sq, posted, STRICT_WAITS_TO_COMPLETE, COMPLETE_WITHIN_NS);
	return verdict;
}

/* Only polling a later completion gives a request's place in the queue back. */
static bool can_drain(struct sq *sq, struct thread_slot *thread, const struct qp *qp)
{
	const struct cq *cq = cq_find(qp->send_cq);
	u32 consumer, in_hand = 0;

	for (u16 index = sq->next; index != sq->backlog.end && in_hand <= qp->sq_wqebbs; in_hand++)
		index += send_queue_wqebbs(qp, index);
	if (in_hand > sq->strict.unsignaled || !cq ||
	    doorbell_read(thread, cq->owner, cq->doorbell, &consumer))
		return true;
	return sq->strict.cq_index &&
	       ((sq->strict.cq_index - consumer - 1) & CQ_INDEX_MASK) < cq->ring.buffer.nent;
}

void strict_queue_is_full(struct sq *sq, struct thread_slot *thread)
{
	const struct qp *qp = qp_find(sq->qpn);
	struct failure failure;

	if (!qp || qp_state(qp) != IBV_QPS_RTS || sq->strict.reported_full ||
	    sq->strict.unsignaled < max(qp->sq_depth, 1) || can_drain(sq, thread, qp))
		return;
	sq->strict.reported_full = true;
	failure = failure_of_qp(qp, FAILURE_MISUSE);
	cause_set(
		&failure.cause, "unsignalled-queue",
		"the send queue is full of %u unsignalled requests, so it can never empty: signal at least one in every %u",
		sq->strict.unsignaled, sq->strict.unsignaled);
	failure_record(&failure, "ibv_post_send", "send queue full");
}
