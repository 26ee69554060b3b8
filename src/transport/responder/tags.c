#include "transport/responder/tags.h"

#include "carrier/rendezvous.h"
#include "mem/copy.h"

static struct tag *tags_of(const struct srq *srq)
{
	return arena_at(srq->tags, srq->num_tags * sizeof(struct tag));
}

struct list_operation {
	const struct wqe *wr;
	struct srq *srq;
};

static void apply(void *arg)
{
	const struct list_operation *operation = arg;
	const struct wqe *wr = operation->wr;
	struct srq *srq = operation->srq;
	struct tag *tags = tags_of(srq);

	if (wr->list.has_handled)
		srq->unexpected_handled = wr->list.handled;
	if (wr->opcode == WQE_TAG_DELETE)
		tags[wr->list.index].listed = false;
	if (wr->opcode != WQE_TAG_ADD)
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
	const struct wqe *wr = req->wr;
	bool deletes = wr->opcode == WQE_TAG_DELETE;

	return (struct completion){
		.kind = COMPLETION_NO_PACKET,
		.qpn = req->qp->number,
		.user_index = srq->user_index,
		.tag_event = deletes		       ? TAG_DELETED :
			     wr->opcode == WQE_TAG_ADD ? TAG_ADDED :
							 TAG_SYNCED,
		.tag_found = !deletes || tags_of(srq)[wr->list.index].listed,
		.tag_phase = srq->unexpected,
	};
}

struct verdict tags_operate(struct request *req)
{
	const struct wqe *wr = req->wr;
	struct srq *srq = srq_find(req->qp->srq);
	struct list_operation operation = { wr, srq };
	struct completion completion;
	struct recipient to;
	struct rq_hold hold;
	int err;

	if (!srq || !srq->tags || (wr->opcode != WQE_TAG_SYNC && wr->list.index >= srq->num_tags))
		return local_error(req, IBV_WC_LOC_QP_OP_ERR, "malformed-request",
				   "the QP's SRQ has no tag list, or none with an entry %u",
				   wr->list.index);
	if (!rq_acquire(&hold, req->thread, &srq->rq))
		return VERDICT(VERDICT_BUSY, 0);
	if (!wr->signaled) {
		apply(&operation);
		rq_release(&hold);
		return verdict_ok();
	}

	to = (struct recipient){ req->qp, req->qp->reset_generation, cq_find(srq->cq) };
	completion = list_completion(req, srq);
	err = complete_receive(&hold, &to, &completion,
			       &(struct receive_step){ .prepare = apply, .arg = &operation });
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

static struct verdict read_headers(struct request *req, struct tag_headers *headers)
{
	struct spans start, buffer;
	struct copy_result result;
	u64 moved = 0;

	*headers = (struct tag_headers){};
	spans_slice(&start, &req->local, 0, sizeof(*headers));
	spans_of_buffer(&buffer, headers, sizeof(*headers));
	result = copy_spans(req->thread, &buffer, &start, &moved);
	if (req->local.length < sizeof(headers->tmh))
		headers->tmh.opcode = IBV_TMH_NO_TAG;
	return result.err ? copy_verdict(req, result, COPY_SOURCE, IBV_WC_REM_OP_ERR) :
			    verdict_ok();
}

static struct verdict deliver_matched(struct delivery *delivery, struct tag_headers *headers,
				      struct tag *tag)
{
	struct request *req = delivery->req;
	struct completion *completion = &delivery->completion;
	bool eager = headers->tmh.opcode == IBV_TMH_EAGER;
	bool offloaded = !eager && rendezvous_is_possible(req, headers, tag);
	struct verdict verdict =
		offloaded ? rendezvous_check_room(req, delivery->target) : verdict_ok();
	struct spans payload;

	if (failed(verdict)) {
		rq_release(&delivery->hold);
		return verdict;
	}
	delivery->step = (struct receive_step){ .stores = { { &tag->listed, false } } };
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
		rendezvous_finish(req, delivery->target, headers, delivery);
	return verdict;
}

struct verdict tags_receive(struct request *req, struct target *target)
{
	struct delivery delivery;
	struct tag_headers headers;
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
	delivery.step.stores[0] =
		(struct receive_store){ &target->srq->unexpected, target->srq->unexpected + 1 };
	return delivery_to_queue(&delivery, &req->local);
}
