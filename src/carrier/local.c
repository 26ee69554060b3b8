#include "carrier/local.h"

#include "mem/access.h"
#include "mem/copy.h"
#include "mlx5/cqe.h"
#include "transport/keys.h"
#include "transport/requester/route_cache.h"
#include "transport/responder/receive.h"
#include "transport/responder/responder.h"

/* Beyond this the copy outweighs the checks. */
#define MOST_COPIED_BYTES 4096

/* Whether the checks would come out as they did, apart from the responder's state and PSN. */
static inline bool is_current(const struct way *way, const struct qp *qp)
{
	const struct express *express = &way->express;

	return express->epoch == load_acquire(&objects()->epoch) && way_is_current(way, qp) &&
	       express->target.attr_generation ==
		       load_acquire(&express->target.qp->attr_generation);
}

/* One buffer, which is not empty, and no header but the operation's own. */
static inline bool is_plain(const struct wqe *wr, u32 most_bytes)
{
	return wr->num_sges == 1 && wr->length - 1 < most_bytes && !wr->has_immediate &&
	       !wr->has_invalidate;
}

static u32 most_copied(const struct request *req, const struct qp *responder)
{
	u8 narrowest = min(responder->mtu, req->qp->pending.out.mtu);

	if (req->mtu == responder->mtu && req->mtu == narrowest)
		return MOST_COPIED_BYTES;
	return ib_mtu_bytes(min(req->mtu, narrowest));
}

void express_open(struct way *way, const struct request *req, const struct target *target)
{
	const struct qp *responder = target->qp;
	struct express *express = &way->express;

	if (is_current(way, req->qp))
		return;
	*express = (struct express){
		.target = *target,
		.owner = process_find(responder->owner),
		.cq = cq_find(target->cq),
		.most_copied = most_copied(req, responder),
		.access = responder->access,
	};
	if (!express->owner || !express->cq || responder->migration != IBV_MIG_MIGRATED)
		return;
	if (!responder->max_dest_rd_atomic)
		express->access &= ~IBV_ACCESS_REMOTE_READ;
	receive_describe(&express->arrival, req, target);
	if (responder->scatter_to_cqe && !(target->srq && target->srq->tags))
		express->most_sent = cqe_payload_room(express->cq);
	/* It is from before any of the look-ups. */
	express->epoch = req->thread->epoch;
}

bool express_begin(struct way *way, struct request *req)
{
	struct target *target = &way->express.target;
	const struct qp *qp = req->qp;

	/* In this order: a record is removed first, and copies that use it are revoked after. */
	memory_begin(req->thread);
	if (!is_current(way, qp) || fabric_is_watched(WATCHED_CAPTURE | WATCHED_FAULTS))
		return false;

	/* As in admit(): if the QP is reset after this, all that we then do to it fails. */
	target->rq_psn = load_acquire(&target->qp->rq_psn);
	req->type = QP_RC;
	req->av = &qp->path.av;
	req->psn = qp->sq_psn;
	return qp_is_receiving(target->qp) && process_is_alive(way->express.owner) &&
	       (target->rq_psn & IB_PSN_MASK) == req->psn;
}

bool express_resolve(const struct way *way, const struct request *req, struct span *local,
		     struct span *remote)
{
	const struct express *express = &way->express;
	const struct qp *qp = req->qp, *responder = express->target.qp;
	const struct wqe *wr = req->wr;
	bool reads = wr->opcode == WQE_READ;
	struct key_use near = { qp->node, qp->pd, qp->number, reads ? IBV_ACCESS_LOCAL_WRITE : 0,
				NULL };
	struct key_use far = { responder->node, responder->pd, responder->number,
			       reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE, NULL };

	if (!is_plain(wr, express->most_copied) || far.access & ~express->access ||
	    !key_in_region(&far, (struct sge){ wr->remote_address, wr->length, wr->rkey }, remote))
		return false;
	*local = (struct span){ wr->sges[0].address, wr->length, SPACE_TRUSTED };
	if (wr->inline_sges)
		return !reads;
	return key_in_region(&near, wr->sges[0], local) && local->space == self.number;
}

void express_count(struct way *way, struct request *req, u32 length)
{
	req->local.length = length;
	req->packets = ib_packets(length, req->qp->mtu);
	responder_advance(req, &way->express.target);
	way_count(req, verdict_ok());
}

static bool copy(struct way *way, struct request *req)
{
	enum direction direction = req->wr->opcode == WQE_READ ? INWARD : OUTWARD;
	struct thread_slot *thread = req->thread;
	struct span local, remote;

	if (!express_resolve(way, req, &local, &remote))
		return false;
	thread->local[0] = span_iovec(local);
	thread->remote[0] = span_iovec(remote);
	return memory_copy(thread, remote.space,
			   direction == OUTWARD ? copy_split_last_bytes(thread->local, 1) : 1, 1,
			   direction) == local.length;
}

/* Whether libmlx5 can copy this many bytes out of the completion, into the receive's buffer. */
static inline bool may_receive(const struct express *express, const struct receive *receive,
			       u32 length)
{
	const struct target *target = &express->target;
	struct key_use use = receive_key_use(target);
	struct sge first = receive->sges[0];
	struct span buffer;

	return receive->num_sges && first.length >= length &&
	       key_in_region(&use, (struct sge){ first.address, length, first.key }, &buffer) &&
	       buffer.space == express->cq->owner && buffer.address == first.address;
}

static bool send_in_completion(struct express *express, struct request *req)
{
	const struct target *target = &express->target;
	struct recipient to = { target->qp, target->rq_psn >> 32, express->cq };
	struct completion *arrival = &express->arrival;
	const struct wqe *wr = req->wr;
	struct receive receive;
	struct rq_hold hold;

	if (!rq_acquire(&hold, req->thread, target->rq))
		return false;
	target->rq->claims++;
	if (rq_peek(&hold, &receive) || !may_receive(express, &receive, wr->length)) {
		rq_release(&hold);
		return false;
	}

	arrival->index = receive.index;
	arrival->solicited = wr->solicited;
	arrival->length = wr->length;
	completion_carry(arrival, u64_to_ptr(wr->sges[0].address), wr->length);
	if (complete_receive(&hold, &to, arrival, &(struct receive_step){ .receive = &receive }))
		return false;
	if (target->srq)
		receive_check_limit(req->thread, target->srq);
	return true;
}

__flatten bool express_attempt(struct way *way, struct request *req)
{
	const struct wqe *wr = req->wr;
	bool done;

	if (wr->opcode == WQE_SEND)
		done = wr->inline_sges && is_plain(wr, way->express.most_sent) &&
		       express_begin(way, req) && send_in_completion(&way->express, req);
	else
		done = wr->opcode <= WQE_READ && express_begin(way, req) && copy(way, req);
	if (done)
		express_count(way, req, wr->length);
	return done;
}
