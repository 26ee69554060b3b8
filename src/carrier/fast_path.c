/*
 * Short writes, one at a time, are what latency is measured with. One that is like the last needs
 * neither its headers built and checked, nor an ACK.
 *
 * The fast path refuses nothing, and knows no rule. Whatever is new, or fails, it leaves untouched
 * to the ordinary way, which says why.
 */
#include "carrier/local_run.h"

#include "transport/requester/requester.h"
#include "transport/responder/connection.h"

static bool is_like_the_last(const struct local_sq *local, const struct wqe *wqe)
{
	return wqe->opcode == WQE_WRITE && !wqe->has_immediate &&
	       wqe->length <= local->fast_path.write_bytes &&
	       local->fast_path.times_checked == local->connection.times_checked;
}

static bool write_again(struct local_sq *local, const struct wqe *wqe)
{
	struct sge target = { wqe->remote_address, wqe->length, wqe->rkey };
	struct sq *sq = &local->sq;
	struct responder responder;
	struct spans payload;

	responder.thread = sq->thread;
	responder.connection = &local->connection;
	responder.counts = &sq->qp->pending.total[PENDING_WRITES];
	responder.cause = &sq->scratch;
	if (!connection_is_current(&responder) ||
	    !requester_find_buffer(sq->qp, wqe, &payload, &sq->scratch))
		return false;
	if (wqe->signaled)
		sq_completion_follows(sq);
	return responder_write_again(&responder, sq->qp->sq_psn, target, &payload);
}

__flatten bool fast_path_run(struct local_sq *local, struct thread_slot *thread)
{
	static const struct headers write = { .operation = OPERATION_WRITE,
					      .first = true,
					      .last = true };
	struct pending_counters *pending;
	struct sq *sq = &local->sq;
	struct wqe wqe;

	if (!requester_peek_only(sq, thread, &wqe))
		return false;
	if (!is_like_the_last(local, &wqe) || !write_again(local, &wqe)) {
		local->fast_path.write_bytes = 0;
		return false;
	}
	requester_add_acknowledged(sq, &wqe);
	local->fast_path.times_taken++;

	pending = &sq->qp->pending;
	pending_add(pending, PENDING_OUT_PACKETS, 1);
	pending_add(pending, PENDING_OUT_BYTES, wire_bytes(sq, &write, 1, wqe.length));
	pending_add(pending, PENDING_BACK_PACKETS, 1);
	pending_add(pending, PENDING_BACK_BYTES, ack_bytes(sq, 1));
	return sq_complete(sq);
}
