#include "transport/tags.h"

#include "base/sys.h"
#include "objects/memory.h"
#include "transport/admit.h"
#include "transport/copy.h"
#include "transport/keys.h"
#include "transport/qp_error.h"
#include "transport/receive.h"
#include "transport/tap.h"

#include <infiniband/tm_types.h>

/* How long the rest of a rendezvous waits for a lock, or for a receive to put its FIN in. */
#define RENDEZVOUS_TRIES 100000

struct headers {
	struct ibv_tmh tmh;
	struct ibv_rvh rvh;
	u8 private[TAGS_MAX_RENDEZVOUS_BYTES - sizeof(struct ibv_tmh) - sizeof(struct ibv_rvh)];
};

static struct tag *tags_of(const struct srq *srq)
{
	return arena_at(srq->tags, srq->num_tags * sizeof(struct tag));
}

struct list_operation {
	const struct work_request *wr;
	struct srq *srq;
};

static void apply(void *arg)
{
	const struct list_operation *operation = arg;
	const struct work_request *wr = operation->wr;
	struct srq *srq = operation->srq;
	struct tag *tags = tags_of(srq);

	if (wr->list.has_handled)
		srq->unexpected_handled = wr->list.handled;
	if (wr->opcode == WORK_TAG_DELETE)
		tags[wr->list.index].listed = false;
	if (wr->opcode != WORK_TAG_ADD)
		return;

	/* libmlx5 names the entry that will follow. The one to fill is what it named last time. */
	tags[srq->next_tag] = (struct tag){
		.tag = wr->list.tag,
		.mask = wr->list.mask,
		.address = wr->sges[0].address,
		.length = wr->sges[0].length,
		.lkey = wr->sges[0].key,
		.order = srq->next_order++,
		.listed = true,
		.confirmed = srq->unexpected == srq->unexpected_handled,
	};
	srq->next_tag = wr->list.index;
}

static struct completion list_completion(const struct request *req, const struct srq *srq)
{
	const struct work_request *wr = req->wr;
	bool deletes = wr->opcode == WORK_TAG_DELETE;

	return (struct completion){
		.kind = COMPLETION_NO_PACKET,
		.qpn = req->qp->number,
		.user_index = srq->user_index,
		.tag_event = deletes			? TAG_DELETED :
			     wr->opcode == WORK_TAG_ADD ? TAG_ADDED :
							  TAG_SYNCED,
		.tag_found = !deletes || tags_of(srq)[wr->list.index].listed,
		.tag_phase = srq->unexpected,
	};
}

struct verdict tags_operate(struct request *req)
{
	const struct work_request *wr = req->wr;
	struct srq *srq = srq_find(req->qp->srq);
	struct list_operation operation = { wr, srq };
	struct completion completion;
	struct recipient to;
	struct rq_hold hold;
	int err;

	if (!srq || !srq->tags || (wr->opcode != WORK_TAG_SYNC && wr->list.index >= srq->num_tags))
		return local_error(req, IBV_WC_LOC_QP_OP_ERR, "malformed-request",
				   "the QP's SRQ has no tag list, or none with an entry %u",
				   wr->list.index);
	if (!rq_acquire(&hold, req->lane, &srq->rq))
		return VERDICT(VERDICT_BUSY, 0);
	if (!wr->signaled) {
		apply(&operation);
		rq_release(&hold);
		return verdict_ok();
	}

	to = (struct recipient){ req->qp, req->qp->resets, cq_find(srq->cq) };
	completion = list_completion(req, srq);
	err = complete_receive(&hold, &to, &completion,
			       &(struct receive_step){ NULL, apply, &operation });
	return VERDICT(err == -EBUSY  ? VERDICT_BUSY :
		       err == -EAGAIN ? VERDICT_AGAIN :
					VERDICT_OK,
		       0);
}

/*
 * A buffer that was added while an unexpected message was still on its way to the program may be
 * the one that the program is about to give that message. It matches nothing until the program has
 * caught up, and nor may any buffer behind it.
 */
static struct tag *find_match(const struct srq *srq, u64 wanted)
{
	bool in_step = srq->unexpected == srq->unexpected_handled;
	struct tag *tags = tags_of(srq), *first = NULL;

	for (struct tag *tag = tags; tag < tags + srq->num_tags; tag++) {
		tag->confirmed |= in_step;
		if (tag->listed && !((wanted ^ tag->tag) & tag->mask) &&
		    (!first || (s32)(tag->order - first->order) < 0))
			first = tag;
	}
	return first && first->confirmed ? first : NULL;
}

static void unlist(void *tag)
{
	((struct tag *)tag)->listed = false;
}

static void count_unexpected(void *srq)
{
	((struct srq *)srq)->unexpected++;
}

static struct verdict read_headers(struct request *req, struct headers *headers)
{
	struct spans start, buffer;
	struct copy_result result;
	u64 moved = 0;

	*headers = (struct headers){};
	spans_slice(&start, &req->local, 0, sizeof(*headers));
	spans_of_buffer(&buffer, headers, sizeof(*headers));
	result = copy_spans(req->lane, &buffer, &start, &moved);
	if (req->local.length < sizeof(headers->tmh))
		headers->tmh.opcode = IBV_TMH_NO_TAG;
	return result.err ? copy_verdict(req, result, COPY_SOURCE, IBV_WC_REM_OP_ERR) :
			    verdict_ok();
}

/* A request that the responder's adapter makes by itself. It uses up no PSN. */
static void begin_reply(struct request *reply, const struct request *req,
			const struct target *target, const struct work_request *wr,
			struct progress *progress)
{
	*reply = (struct request){
		.lane = req->lane,
		.wr = wr,
		.qp = target->qp,
		.progress = progress,
		.cause = req->cause,
		.av = &target->qp->path.av,
		.from = req->to,
		.to = req->from,
		.source_qpn = target->qp->number,
		.dest_qpn = req->source_qpn,
		.psn = load_relaxed(&target->qp->sq_psn),
		.packets = 1,
		.slid = req->av->dlid,
		.pkey = port_pkey(req->to, target->qp->path.pkey_index),
		.mtu = req->mtu,
		.type = QP_RC,
	};
	if (req->av->is_global)
		reply->grh = grh_of_reply(req);
}

static __cold void tap_fetch(const struct request *req, const struct target *target,
			     struct sge source, const struct spans *data)
{
	struct work_request wr = { .opcode = WORK_READ,
				   .remote_address = source.address,
				   .rkey = source.key };
	struct progress progress = {};
	struct request read;

	begin_reply(&read, req, target, &wr, &progress);
	read.local = *data;
	read.packets = ib_packets(data->length, read.mtu);
	tap_request(&read, verdict_ok());
	tap_answer(&read, &(struct target){ .qp = req->qp }, verdict_ok());
}

/* The responder reads the sender's buffer, through the sender's own QP. */
static bool fetch_data(struct request *req, const struct target *target, const struct ibv_rvh *rvh,
		       struct sge into)
{
	const struct qp *sender = req->qp, *qp = target->qp;
	struct key_use remote = { sender->node, sender->pd, sender->number, IBV_ACCESS_REMOTE_READ,
				  "the rendezvous" };
	struct key_use local = { qp->node, target->srq->pd, qp->number, IBV_ACCESS_LOCAL_WRITE,
				 "the tagged buffer" };
	struct sge source = { be64_to_cpu(rvh->va), be32_to_cpu(rvh->len), be32_to_cpu(rvh->rkey) };
	struct copy_result result;
	struct spans from, to;
	u64 moved = 0;

	do {
		memory_begin(req->lane);
		if (!keys_resolve(&remote, &source, 1, 0, source.length, &from, req->cause) ||
		    !keys_resolve(&local, &into, 1, 0, source.length, &to, req->cause))
			return false;
		result = copy_spans(req->lane, &to, &from, &moved);
	} while (result.err == -EAGAIN);

	if (result.err)
		copy_verdict(req, result, COPY_SOURCE, IBV_WC_REM_OP_ERR);
	else if (fabric_is_watched(WATCHED_CAPTURE))
		tap_fetch(req, target, source, &to);
	return !result.err;
}

/* The FIN is the request sent back, with another opcode. */
static bool send_fin(const struct request *req, struct target *target, struct headers *headers)
{
	static const struct work_request send = { .opcode = WORK_SEND };
	struct progress progress = {};
	struct request fin;
	struct verdict verdict = VERDICT(VERDICT_AGAIN, 0);
	struct target sender;

	headers->tmh.opcode = IBV_TMH_FIN;
	begin_reply(&fin, req, target, &send, &progress);
	spans_of_buffer(&fin.local, headers, req->local.length);
	if (fabric_is_watched(WATCHED_CAPTURE))
		tap_request(&fin, verdict_ok());
	for (int i = 0; i < RENDEZVOUS_TRIES && failed(verdict) && verdict.kind != VERDICT_NAK;
	     i++) {
		memory_begin(req->lane);
		verdict = admit(&fin, &sender);
		if (failed(verdict))
			return false;
		verdict = sender.srq && sender.srq->tags ? tags_receive(&fin, &sender) :
							   receive_send(&fin, &sender);
		if (failed(verdict))
			sys_yield();
	}
	if (progress.tapped && !failed(verdict))
		tap_answer(&fin, &sender, verdict);
	return !failed(verdict);
}

static void finish_rendezvous(struct request *req, struct target *target, struct headers *headers,
			      struct delivery *matched)
{
	struct recipient to = { target->qp, target->rq_psn >> 32, cq_find(target->cq) };
	struct completion arrived = matched->completion;
	struct failure failure = failure_of_qp(target->qp, FAILURE_EVENT);
	int err = -EAGAIN;

	if (req->acknowledge)
		req->acknowledge(req);
	if (!fetch_data(req, target, &headers->rvh, matched->receive.sges[0]) ||
	    !send_fin(req, target, headers)) {
		failure.cause = *req->cause;
		failure_record(&failure, "rendezvous", "QP fatal error");
		qp_fail(target->qp, IBV_EVENT_QP_FATAL);
		return;
	}

	arrived.kind = COMPLETION_RECEIVE;
	arrived.tag_event = TAG_DATA_ARRIVED;
	arrived.length = be32_to_cpu(headers->rvh.len);
	arrived.data = NULL;
	for (int i = 0; i < RENDEZVOUS_TRIES && (err == -EAGAIN || err == -EBUSY); i++)
		err = complete(req->lane, &to, &arrived);
	if (err && err != -ESRCH)
		qp_fail(target->qp, IBV_EVENT_QP_FATAL);
}

/* What the adapter cannot finish by itself, it leaves in the buffer for the program. */
static bool can_rendezvous(const struct request *req, const struct headers *headers,
			   const struct tag *tag)
{
	return req->type == QP_RC && req->local.length >= offsetof(struct headers, private) &&
	       req->local.length <= sizeof(*headers) &&
	       be32_to_cpu(headers->rvh.len) <= tag->length;
}

/* The FIN cannot wait for a receive, so the request that would lead to it does. */
static struct verdict check_room_for_fin(struct request *req, const struct target *target)
{
	const struct srq *srq = req->qp->srq ? srq_find(req->qp->srq) : NULL;
	const struct rq *rq = srq ? &srq->rq : &req->qp->rq;

	if (rq_depth(req->lane, rq) - 1 < rq->entries)
		return verdict_ok();
	return because(req, VERDICT(VERDICT_RNR, target->qp->min_rnr_timer), "no-receive",
		       "no receive was posted on %s's qp %#x for the FIN of its rendezvous",
		       host_of(req->qp->node), req->qp->number);
}

static struct verdict deliver_matched(struct delivery *delivery, struct headers *headers,
				      struct tag *tag)
{
	struct request *req = delivery->req;
	struct completion *completion = &delivery->completion;
	bool eager = headers->tmh.opcode == IBV_TMH_EAGER;
	bool offloaded = !eager && can_rendezvous(req, headers, tag);
	struct verdict verdict =
		offloaded ? check_room_for_fin(req, delivery->target) : verdict_ok();
	struct spans payload;

	if (failed(verdict)) {
		rq_release(&delivery->hold);
		return verdict;
	}
	delivery->step = (struct receive_step){ NULL, unlist, tag };
	delivery->receive.num_sges = 1;
	delivery->receive.sges[0] = (struct sge){ tag->address, tag->length, tag->lkey };
	spans_slice(&payload, &req->local, sizeof(headers->tmh),
		    offloaded ? 0 :
		    eager     ? req->local.length :
				tag->length);

	completion->tag_index = tag - tags_of(delivery->target->srq);
	completion->tag_event = eager	  ? TAG_MATCHED_WITH_DATA :
				offloaded ? TAG_MATCHED :
					    TAG_MATCHED_UNFINISHED;
	completion->length = payload.length;
	if (offloaded)
		completion->kind = COMPLETION_NO_PACKET;

	verdict = delivery_to_buffer(delivery, &payload);
	if (offloaded && !failed(verdict))
		finish_rendezvous(req, delivery->target, headers, delivery);
	return verdict;
}

struct verdict tags_receive(struct request *req, struct target *target)
{
	struct delivery delivery;
	struct headers headers;
	struct verdict verdict = read_headers(req, &headers);
	struct tag *tag;

	if (!failed(verdict))
		verdict = delivery_begin(&delivery, req, target);
	if (failed(verdict))
		return verdict;

	delivery.completion.tag_event = TAG_ABSENT;
	delivery.completion.data = &headers.tmh;
	if (headers.tmh.opcode != IBV_TMH_EAGER && headers.tmh.opcode != IBV_TMH_RNDV)
		return delivery_to_queue(&delivery, &req->local);

	tag = find_match(target->srq, be64_to_cpu(headers.tmh.tag));
	if (tag) {
		delivery.completion.data_size = sizeof(headers.tmh);
		return deliver_matched(&delivery, &headers, tag);
	}
	delivery.completion.tag_event = TAG_UNEXPECTED;
	delivery.step.commit = count_unexpected;
	delivery.step.arg = target->srq;
	return delivery_to_queue(&delivery, &req->local);
}
