/*
 * Writes, reads and atomics that are like ones which have passed. They need neither their headers
 * built and checked, nor a response, and their keys are those of the last as a rule.
 *
 * The fast path refuses nothing, and knows no rule. Whatever is new, or fails, it leaves untouched
 * to the ordinary way, which says why.
 */
#include "carrier/local_run.h"

#include "mem/reach.h"
#include "mlx5/plain_wqe.h"
#include "transport/requester/requester.h"
#include "transport/responder/rd_atomic.h"
#include "transport/responder/respond.h"

/* The writes of a list are accounted for together. */
struct fast_run {
	struct local_sq *local;
	struct responder responder;
	u32 writes, packets;
	u64 bytes;
};

/* Of both ends, in views. */
struct ends {
	char *near, *far;
};

static struct sge remote_range(const struct wqe *wqe)
{
	return (struct sge){ wqe->remote_address, wqe->length, wqe->rkey };
}

static u32 local_access(const struct wqe *wqe)
{
	return wqe->opcode == WQE_WRITE ? 0 : IBV_ACCESS_LOCAL_WRITE;
}

static __noinline struct ends check_keys(struct local_sq *local, const struct wqe *wqe, u32 access,
					 struct ends ends)
{
	const struct connection *connection = &local->connection;
	const struct qp *qp = local->sq.qp;

	reach_end(local->sq.thread);
	ends.far = ends.far ?:
			      key_cache_fill(&local->fast_path.remote, connection->qp->node,
					     connection->pd, access, remote_range(wqe));
	if (ends.far && !ends.near)
		ends.near = key_cache_fill(&local->fast_path.local, qp->node, qp->pd,
					   local_access(wqe), wqe->sges[0]);
	return ends;
}

/* If it finds both, the slot shows a copy until reach_end(). */
static bool find_ends(struct local_sq *local, const struct wqe *wqe, u32 access, struct ends *ends)
{
	const struct fast_path *fast = &local->fast_path;
	struct thread_slot *thread = local->sq.thread;

	ends->far = key_cache_find(&fast->remote, access, remote_range(wqe));
	ends->near = wqe->inline_sges ?
			     u64_to_ptr(wqe->sges[0].address) :
			     key_cache_find(&fast->local, local_access(wqe), wqe->sges[0]);
	if (unlikely(!ends->far || !ends->near))
		*ends = check_keys(local, wqe, access, *ends);
	if (unlikely(!ends->far || !ends->near))
		return false;
	if (unlikely(!load_relaxed(&thread->copy)))
		reach_begin(thread, fast->local.space, fast->remote.space);
	return true;
}

/* A list of these is left to the ordinary way, which makes one system call of it. */
static __noinline bool write_by_kernel(struct fast_run *run, const struct wqe *wqe)
{
	static const struct key_purpose to_send = { 0, "the local buffer" };
	struct sq *sq = &run->local->sq;
	struct spans payload, where;
	u64 moved = 0;

	spans_of_buffer(&payload, u64_to_ptr(wqe->sges[0].address), wqe->length);
	return (wqe->inline_sges ||
		key_resolve(sq->qp, sq->qp->pd, &to_send, wqe->sges, payload.span, &sq->scratch)) &&
	       check_rkey(&run->responder, OPERATION_WRITE, remote_range(wqe), &where) &&
	       !copy_spans(sq->thread, &where, &payload, &moved).err;
}

static bool write_again(struct fast_run *run, const struct wqe *wqe, bool is_direct, bool is_last)
{
	static const struct headers write = { .operation = OPERATION_WRITE,
					      .first = true,
					      .last = true };
	struct sq *sq = &run->local->sq;
	u32 packets = ib_packets(wqe->length, sq->route.mtu);
	struct ends ends;
	u64 moved;

	if (wqe->signaled && wqe->length <= ORDERED_WRITE_BYTES)
		sq_completion_follows(sq);
	if (likely(is_direct && find_ends(run->local, wqe, IBV_ACCESS_REMOTE_WRITE, &ends))) {
		if (unlikely(direct_copy(sq->thread, ends.far, ends.near, wqe->length, &moved)))
			return false;
	} else if (!is_last || packets > 1 || !write_by_kernel(run, wqe)) {
		return false;
	}
	run->writes++;
	run->packets += packets;
	run->bytes += wire_bytes(sq, &write, packets, wqe->length);
	return true;
}

static void account_for_writes(struct fast_run *run)
{
	struct sq *sq = &run->local->sq;
	struct pending_counters *pending = &sq->qp->pending;

	reach_end(sq->thread);
	if (!run->writes)
		return;
	count_requests(&run->responder, COUNT_WRITES, run->writes);
	responder_advance(&run->responder, run->packets, run->writes);
	requester_use_psns(sq, run->packets);
	pending_add(pending, PENDING_OUT_PACKETS, run->packets);
	pending_add(pending, PENDING_OUT_BYTES, run->bytes);
	pending_add(pending, PENDING_BACK_PACKETS, run->writes);
	pending_add(pending, PENDING_BACK_BYTES, ack_bytes(sq, run->writes));
	run->writes = run->packets = run->bytes = 0;
}

static void account_for_rd_atomic(struct sq *sq, enum operation request, enum operation response,
				  u32 packets, u32 length)
{
	struct headers out = { .operation = request, .first = true, .last = true };
	struct headers back = { .operation = response, .first = true, .last = true };
	struct pending_counters *pending = &sq->qp->pending;

	pending_add(pending, PENDING_OUT_PACKETS, 1);
	pending_add(pending, PENDING_OUT_BYTES, wire_bytes(sq, &out, 1, 0));
	pending_add(pending, PENDING_BACK_PACKETS, packets);
	pending_add(pending, PENDING_BACK_BYTES, wire_bytes(sq, &back, packets, length));
}

static bool read_again(struct fast_run *run, const struct wqe *wqe)
{
	struct sq *sq = &run->local->sq;
	u32 packets = ib_packets(wqe->length, sq->route.mtu);
	struct ends ends;
	u64 moved;

	if (!find_ends(run->local, wqe, IBV_ACCESS_REMOTE_READ, &ends) ||
	    direct_copy(sq->thread, ends.near, ends.far, wqe->length, &moved))
		return false;
	rd_atomic_note_read(&run->responder, wqe->length);
	requester_use_psns(sq, packets);
	account_for_rd_atomic(sq, OPERATION_READ, OPERATION_READ_RESPONSE, packets, wqe->length);
	return true;
}

static bool atomic_again(struct fast_run *run, const struct wqe *wqe)
{
	struct sq *sq = &run->local->sq;
	struct request req;
	struct ends ends;
	u64 original, moved;

	req.hdr.operation = wqe->opcode;
	req.hdr.swap_add = wqe->swap_add;
	req.hdr.compare = wqe->compare;
	req.masks.bytes = 0;
	if (wqe->length != sizeof(u64) || wqe->remote_address % sizeof(u64) ||
	    !find_ends(run->local, wqe, IBV_ACCESS_REMOTE_ATOMIC, &ends) ||
	    !rd_atomic_execute_at(&run->responder, &req, ends.far, &original))
		return false;
	/* It cannot be undone, so the ordinary way must ask for its answer again. */
	if (unlikely(direct_copy(sq->thread, ends.near, (char *)&original, sizeof(u64), &moved))) {
		requester_add_unanswered(sq, wqe);
		return false;
	}
	requester_use_psns(sq, 1);
	account_for_rd_atomic(sq, OPERATION_FETCH_ADD, OPERATION_ATOMIC_ACK, 1, 0);
	return true;
}

/* Reads that are posted together are in flight together, and a short answer may go in its CQE. */
static __noinline __flatten bool rd_atomic_again(struct fast_run *run, const struct wqe *wqe)
{
	if (wqe->signaled && wqe->length <= run->local->sq.qp->scatter_to_send_cqe)
		return false;
	account_for_writes(run);
	return wqe->opcode == WQE_READ ? read_again(run, wqe) : atomic_again(run, wqe);
}

static bool begin_run(struct fast_run *run, struct local_sq *local, struct thread_slot *thread)
{
	struct fast_path *fast = &local->fast_path;
	struct responder *responder = &run->responder;
	struct sq *sq = &local->sq;

	if (!requester_is_at_rest(sq, thread))
		return false;
	run->local = local;
	run->writes = run->packets = run->bytes = 0;
	responder->thread = thread;
	responder->connection = &local->connection;
	responder->counts = &sq->qp->pending.total[PENDING_WRITES];
	responder->cause = &sq->scratch;
	if (unlikely(fast->revocations != thread->revocations)) {
		fast->revocations = thread->revocations;
		fast->local.length = fast->remote.length = 0;
	}
	return fast->times_checked == local->connection.times_checked &&
	       connection_is_current(responder) && expected_psn(responder) == sq->qp->sq_psn &&
	       !local->connection.state->in_message;
}

static bool step(struct fast_run *run, bool is_direct)
{
	struct sq *sq = &run->local->sq;
	struct wqe wqe;
	u16 left = sq->posted - sq->fetched;

	if (!send_queue_read_plain(sq->qp, sq->fetched, &wqe) || wqe.wqebbs > left ||
	    wqe.length - 1 >= run->local->fast_path.longest[wqe.opcode])
		return false;
	if (likely(wqe.opcode == WQE_WRITE) ?
		    !write_again(run, &wqe, is_direct, wqe.wqebbs == left) :
		    !is_direct || wqe.wqebbs != left || !rd_atomic_again(run, &wqe))
		return false;
	run->local->fast_path.times_taken++;
	sq->fetched += wqe.wqebbs;
	if (!wqe.signaled)
		return true;
	account_for_writes(run);
	return requester_complete_now(sq, &wqe);
}

__flatten bool fast_path_run(struct local_sq *local, struct thread_slot *thread)
{
	bool is_direct = direct_is_usable();
	struct sq *sq = &local->sq;
	struct fast_run run;

	if (!begin_run(&run, local, thread))
		return local->fast_path.is_armed = false;
	while (sq->fetched != sq->posted && step(&run, is_direct))
		;
	account_for_writes(&run);
	return local->fast_path.is_armed = sq_is_idle(sq);
}
