#include "transport/responder/write_batch.h"

#include "mem/access.h"
#include "mem/copy.h"
#include "mlx5/send_queue.h"

#include <string.h>

/* Each may take two local entries. */
#define MAX_WRITES (SLOT_IOVECS / 2)
#define INLINE_BYTES 2048

struct burst {
	struct request req;
	struct wqe wr;
	u32 space;
	u32 count;
	int num_local, num_remote;
	struct write {
		u32 length;
		u8 wqebbs;
		bool signaled;
	} writes[MAX_WRITES];
	/* Inline data is in the request, which the next one replaces. */
	u32 staged;
	u8 stage[INLINE_BYTES];
};

static bool stage(struct burst *burst, struct span *source)
{
	u8 *copy = burst->stage + burst->staged;

	if (source->length > sizeof(burst->stage) - burst->staged)
		return false;
	burst->staged += source->length;
	source->address = (uintptr_t)memcpy(copy, u64_to_ptr(source->address), source->length);
	return true;
}

static void add_target(struct burst *burst, struct iovec *remote, struct span target)
{
	struct iovec *last = burst->num_remote ? &remote[burst->num_remote - 1] : NULL;

	if (last && (uintptr_t)last->iov_base + last->iov_len == target.address)
		last->iov_len += target.length;
	else
		remote[burst->num_remote++] = span_iovec(target);
}

static bool add_write(struct burst *burst, const struct way *way)
{
	struct thread_slot *thread = burst->req.thread;
	struct span source, target;

	if (burst->wr.opcode != WQE_WRITE || !express_resolve(way, &burst->req, &source, &target) ||
	    (burst->count && target.space != burst->space) ||
	    (source.space == SPACE_TRUSTED && !stage(burst, &source)))
		return false;

	burst->space = target.space;
	burst->writes[burst->count++] =
		(struct write){ target.length, burst->wr.wqebbs, burst->wr.signaled };
	thread->local[burst->num_local++] = span_iovec(source);
	burst->num_local = copy_split_last_bytes(thread->local, burst->num_local);
	add_target(burst, thread->remote, target);
	return true;
}

/* Counts the writes that @copied covers whole, and returns whether there are any. */
static bool account(struct burst *burst, struct sq *sq, long copied)
{
	static const struct wqe plain = { .opcode = WQE_WRITE };
	const struct write *write = burst->writes;
	struct request *req = &burst->req;

	req->wr = &plain;
	for (; write < burst->writes + burst->count && copied >= write->length; write++) {
		copied -= write->length;
		express_count(&sq->way, req, write->length);
		req->psn = ib_psn_add(req->psn, req->packets);
		if (sq->executed_ahead || write->signaled)
			sq->executed_ahead++;
		else
			sq->next += write->wqebbs;
	}
	store_relaxed(&req->qp->sq_psn, req->psn);
	return write > burst->writes;
}

bool burst_writes(struct sq *sq, struct thread_slot *thread, struct qp *qp, u16 posted)
{
	struct burst burst;

	burst.req.thread = thread;
	burst.req.wr = &burst.wr;
	burst.req.qp = qp;
	burst.count = burst.num_local = burst.num_remote = burst.staged = 0;
	if (!express_begin(&sq->way, &burst.req))
		return false;

	for (u16 index = sq->next; index != posted && burst.count < MAX_WRITES;
	     index += burst.wr.wqebbs)
		if (!send_queue_read(qp, index, &burst.wr, &sq->cause) ||
		    burst.wr.wqebbs > (u16)(posted - index) || !add_write(&burst, &sq->way))
			break;
	if (!burst.count)
		return false;
	return account(
		&burst, sq,
		memory_copy(thread, burst.space, burst.num_local, burst.num_remote, OUTWARD));
}
