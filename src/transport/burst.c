#include "transport/burst.h"

#include "connectx/send_queue.h"
#include "objects/memory.h"
#include "objects/process.h"
#include "transport/admit.h"
#include "transport/copy.h"
#include "transport/responder.h"

#include <string.h>

/* Each may take two local entries. */
#define MAX_WRITES (LANE_IOVECS / 2)
#define MAX_WRITE_BYTES 4096
#define INLINE_BYTES 2048

struct burst {
	struct request req;
	struct target target;
	struct work_request wr;
	u32 space;
	u32 count;
	int num_local, num_remote;
	u32 lengths[MAX_WRITES];
	/* Inline data is in the request, which the next one replaces. */
	u32 staged;
	u8 stage[INLINE_BYTES];
};

static bool is_short_write(const struct work_request *wr)
{
	return wr->opcode == WORK_WRITE && !wr->has_immediate && wr->num_sges == 1 && wr->length &&
	       wr->length <= MAX_WRITE_BYTES;
}

static bool read_request(struct burst *burst, u16 index)
{
	struct request *req = &burst->req;

	return send_queue_read(req->qp, index, &burst->wr, req->cause) &&
	       is_short_write(&burst->wr) && !failed(requester_prepare(req));
}

/* What holds for the connection is checked once. */
static bool is_open(struct burst *burst, struct way *way)
{
	struct request *req = &burst->req;

	return !failed(way_out(way, req)) && !failed(admit(req, &burst->target)) &&
	       !failed(way_back(req, &burst->target)) &&
	       (burst->target.rq_psn & IB_PSN_MASK) == req->psn;
}

static void *stage(struct burst *burst, struct span source)
{
	u8 *copy = burst->stage + burst->staged;

	if (source.space != SPACE_TRUSTED)
		return source.space == self.number ? u64_to_ptr(source.address) : NULL;
	if (source.length > sizeof(burst->stage) - burst->staged)
		return NULL;
	burst->staged += source.length;
	return memcpy(copy, u64_to_ptr(source.address), source.length);
}

static void add_target(struct burst *burst, struct iovec *remote, struct span target)
{
	struct iovec *last = burst->num_remote ? &remote[burst->num_remote - 1] : NULL;

	if (last && (uintptr_t)last->iov_base + last->iov_len == target.address)
		last->iov_len += target.length;
	else
		remote[burst->num_remote++] =
			(struct iovec){ u64_to_ptr(target.address), target.length };
}

static bool add_write(struct burst *burst)
{
	struct request *req = &burst->req;
	struct lane *lane = req->lane;
	struct spans where;
	void *source;

	if (failed(responder_check(req, &burst->target, &where)) ||
	    (burst->count && where.span[0].space != burst->space))
		return false;
	source = stage(burst, req->local.span[0]);
	if (!source)
		return false;

	burst->space = where.span[0].space;
	burst->lengths[burst->count++] = where.length;
	lane->local[burst->num_local++] = (struct iovec){ source, where.length };
	burst->num_local = copy_split_last_bytes(lane->local, burst->num_local);
	add_target(burst, lane->remote, where.span[0]);
	return true;
}

/* Counts the writes that @copied covers whole. */
static u32 account(struct burst *burst, long copied)
{
	struct request *req = &burst->req;
	u32 count = 0, packets = 0;
	u64 bytes = 0;

	for (; count < burst->count && copied >= burst->lengths[count]; count++) {
		copied -= burst->lengths[count];
		packets += ib_packets(burst->lengths[count], req->mtu);
		bytes += align_up(burst->lengths[count], 4);
	}
	if (!count)
		return 0;
	way_count_writes(req, count, packets, bytes);
	responder_advance(req, &burst->target, packets, count);
	store_relaxed(&req->qp->sq_psn, ib_psn_add(req->psn, packets));
	return count;
}

u32 burst_writes(struct sq *sq, struct lane *lane, struct qp *qp, u16 posted)
{
	u16 index = sq->next;
	struct burst burst;

	burst.req.lane = lane;
	burst.req.wr = &burst.wr;
	burst.req.qp = qp;
	burst.req.cause = &sq->cause;
	burst.count = burst.num_local = burst.num_remote = burst.staged = 0;

	memory_begin(lane);
	if (!read_request(&burst, index) || !is_open(&burst, &sq->way))
		return 0;
	while (add_write(&burst) && burst.count < MAX_WRITES) {
		index += burst.wr.blocks;
		if (index == posted || !read_request(&burst, index) ||
		    burst.wr.blocks > (u16)(posted - index))
			break;
	}
	if (!burst.count)
		return 0;
	return account(&burst,
		       memory_copy(lane, burst.space, burst.num_local, burst.num_remote, OUTWARD));
}
