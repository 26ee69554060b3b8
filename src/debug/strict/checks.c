/*
 * What strict mode checks of a request's memory. It does so just before executing the request:
 * afterwards, the peer's reply may rightly have told the program that the memory is free again.
 */
#include "debug/strict/stale.h"
#include "debug/strict/strict.h"
#include "mem/copy.h"
#include "mlx5/recv_queue.h"
#include "transport/qp_error.h"
#include "transport/requester/requester.h"

#include <inttypes.h>

#define DIGEST_CHUNK_WORDS 2048

static bool read_part(struct thread_slot *thread, void *buffer, struct span span, u64 skip,
		      u32 size)
{
	u32 revocations = thread->revocations;
	struct spans part;
	int err;

	spans_of_span(&part, span);
	spans_slice(&part, &part, skip, size);
	/* Nothing is written, so a key that has just been revoked does no harm. */
	do {
		memory_begin(thread);
		err = copy_to_buffer(thread, buffer, &part).err;
	} while (err == -EAGAIN && span.region && load_acquire(&span.region->valid));
	thread->revocations = revocations;
	return !err;
}

static bool digest_span(struct thread_slot *thread, struct span span, u64 *digest)
{
	u64 words[DIGEST_CHUNK_WORDS], sum = *digest;

	for (u64 done = 0; done < span.length; done += sizeof(words)) {
		size_t size = min(span.length - done, sizeof(words));

		words[(size - 1) / sizeof(u64)] = 0;
		if (!read_part(thread, words, span, done, size))
			return false;
		for (size_t i = 0; i < div_round_up(size, sizeof(u64)); i++)
			sum = ((sum << 29 | sum >> 35) ^ words[i]) * 0x9e3779b97f4a7c15ULL;
	}
	*digest = sum;
	return true;
}

u64 strict_digest(struct thread_slot *thread, const struct spans *buffer)
{
	u64 digest = 1;

	for (const struct span *span = buffer->span; span < buffer->span + buffer->count; span++)
		if (span->space != SPACE_TRUSTED && span->space != SPACE_NULL &&
		    !digest_span(thread, *span, &digest))
			return 0;
	return digest;
}

static void check_unchanged(struct sq *sq, const struct wqe *wqe, struct posted *posted)
{
	u64 then = exchange(&posted->digest, 0), now;
	struct spans buffer;
	const struct span *first = buffer.span;
	struct cause cause;

	if (!then || !requester_find_buffer(sq->qp, wqe, &buffer, &cause))
		return;
	now = strict_digest(sq->thread, &buffer);
	if (!now || now == then)
		return;
	while (first->space == SPACE_TRUSTED && first + 1 < buffer.span + buffer.count)
		first++;
	cause_set(
		&cause, "buffer-changed",
		"its %" PRIu64 " bytes from 0x%" PRIx64
		" changed after it was posted and before it completed, so the peer gets the new ones",
		buffer.length, first->address);
	sq_record(sq, wqe->index, FAILURE_MISUSE, "buffer changed", &cause);
}

/* The region behind a key, if these bytes of it are no longer the memory that was registered. */
static struct mkey *find_stale(struct sge sge, u32 node)
{
	struct mkey *mkey = mkey_find(node, sge.key);

	if (!mkey || mkey->type == MKEY_INDIRECT || mkey->key != sge.key ||
	    !load_acquire(&mkey->valid) || !sge.length ||
	    !range_contains(mkey->iova, mkey->length, sge.address, sge.length))
		return NULL;
	sge.address = mkey->address + (sge.address - mkey->iova);
	if (mkey->type != MKEY_REGION) {
		sge.key = mkey->parent;
		mkey = mkey_find(node, sge.key);
		return mkey && mkey->type == MKEY_REGION ? find_stale(sge, node) : NULL;
	}
	return !load_relaxed(&mkey->reported) && region_is_stale(mkey, sge.address, sge.length) ?
		       mkey :
		       NULL;
}

/* The record goes to whoever registered the memory. */
static void report_stale(struct sq *sq, const struct wqe *wqe, const struct qp *qp,
			 struct mkey *region, const char *use)
{
	const struct process *owner = process_find(region->space);
	struct failure failure = failure_of_qp(qp, FAILURE_MISUSE);

	if (exchange(&region->reported, true))
		return;
	cause_set(
		&failure.cause, "stale-registration",
		"%s uses %s's region (key %#x) at 0x%" PRIx64 "..0x%" PRIx64
		", whose memory was unmapped or replaced after it was registered: the key still has the old pages",
		use, host_of(region->node), region->key, region->address,
		region->address + region->length);
	failure.pid = owner ? owner->pid : failure.pid;
	if (qp == sq->qp)
		sq_record(sq, wqe->index, FAILURE_MISUSE, "stale registration", &failure.cause);
	else
		failure_record(&failure, wqe_name(wqe), "stale registration");
}

static bool peek_receive(struct thread_slot *thread, struct rq *rq, struct receive *receive)
{
	struct rq_hold hold;
	int err;

	if (!rq->entries || !rq_acquire(&hold, thread, rq))
		return false;
	err = rq_peek(&hold, receive);
	rq_release(&hold);
	return !err;
}

static void check_receive(struct sq *sq, const struct wqe *wqe, struct qp *peer)
{
	u32 srqn = peer->type == QP_XRC_TGT ? wqe->srqn : peer->srq;
	struct srq *srq = srqn ? srq_find(peer->node, srqn) : NULL;
	struct rq *rq = srq ? &srq->rq : &peer->rq;
	u64 left = wqe->length + (peer->type == QP_UD ? IB_GRH_BYTES : 0);
	u32 taken = load_acquire(&rq->taken);
	struct receive receive;

	if ((srq && srq->tags) || !peek_receive(sq->thread, rq, &receive))
		return;
	for (u32 i = 0; i < receive.num_sges && left; i++) {
		struct sge sge = receive.sges[i];
		struct mkey *region;

		sge.length = min(sge.length, left);
		left -= sge.length;
		region = find_stale(sge, peer->node);
		/* Meanwhile the receive may have gone to another sender, or with its QP. */
		if (region && taken == load_acquire(&rq->taken) && qp_exists(peer))
			report_stale(sq, wqe, peer, region, "the receive buffer");
	}
}

static bool is_receiving(const struct qp *qp)
{
	return qp_exists(qp) && qp_is_receiving(qp);
}

void strict_check(struct sq *sq, const struct wqe *wqe, struct posted *posted)
{
	const struct port *to = route_cache_peer(&sq->route, sq->qp);
	struct qp *peer = to ? qp_find(to->node, sq->route.hdr.dest_qpn) : NULL;
	struct mkey *region;

	check_unchanged(sq, wqe, posted);
	for (u32 i = 0; i < wqe->num_sges; i++) {
		region = wqe->inline_sges >> i & 1 ? NULL : find_stale(wqe->sges[i], sq->qp->node);
		if (region)
			report_stale(sq, wqe, sq->qp, region, "the local buffer");
	}

	if (!peer || !is_receiving(peer))
		return;
	if (wqe->opcode == WQE_SEND) {
		check_receive(sq, wqe, peer);
		return;
	}
	region =
		find_stale((struct sge){ wqe->remote_address, wqe->length, wqe->rkey }, peer->node);
	if (region && is_receiving(peer))
		report_stale(sq, wqe, peer, region, "the peer's request");
}
