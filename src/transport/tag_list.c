#include "transport/tag_list.h"

#include "transport/complete.h"

struct list_operation {
	const struct wqe *wqe;
	struct srq *srq;
};

static void apply(void *arg)
{
	const struct list_operation *operation = arg;
	const struct wqe *wqe = operation->wqe;
	struct srq *srq = operation->srq;
	struct tag *tags = tags_of(srq);

	if (wqe->list.has_handled)
		srq->unexpected_handled = wqe->list.handled;
	if (wqe->opcode == WQE_TAG_DELETE)
		tags[wqe->list.index].listed = false;
	if (wqe->opcode != WQE_TAG_ADD)
		return;

	/* libmlx5 names the entry that will follow. The one to fill is what it named last time. */
	tags[srq->next_tag] = (struct tag){
		.tag = wqe->list.tag,
		.mask = wqe->list.mask,
		.address = wqe->sges[0].address,
		.length = wqe->sges[0].length,
		.lkey = wqe->sges[0].key,
		.order = srq->next_order++,
		.listed = true,
		.confirmed = srq->unexpected == srq->unexpected_handled,
	};
	srq->next_tag = wqe->list.index;
}

static struct completion list_completion(const struct qp *qp, const struct wqe *wqe,
					 const struct srq *srq)
{
	bool deletes = wqe->opcode == WQE_TAG_DELETE;

	return (struct completion){
		.kind = COMPLETION_NO_PACKET,
		.qpn = qp->number,
		.user_index = srq->user_index,
		.tag_event = deletes			? TAG_DELETED :
			     wqe->opcode == WQE_TAG_ADD ? TAG_ADDED :
							  TAG_SYNCED,
		.tag_found = !deletes || tags_of(srq)[wqe->list.index].listed,
		.tag_phase = srq->unexpected,
	};
}

struct verdict tag_list_operate(struct thread_slot *thread, const struct qp *qp,
				const struct wqe *wqe, struct cause *cause)
{
	struct srq *srq = srq_find(qp->node, qp->srq);
	struct list_operation operation = { wqe, srq };
	struct completion completion;
	struct recipient to;
	struct rq_hold hold;
	int err;

	if (!srq || !srq->tags || (wqe->opcode != WQE_TAG_SYNC && wqe->list.index >= srq->num_tags))
		return local_error(cause, IBV_WC_LOC_QP_OP_ERR, "malformed-request",
				   "the QP's SRQ has no tag list, or none with an entry %u",
				   wqe->list.index);
	if (!rq_acquire(&hold, thread, &srq->rq))
		return VERDICT(VERDICT_BUSY, 0);
	if (!wqe->signaled) {
		apply(&operation);
		rq_release(&hold);
		return verdict_ok();
	}

	to = (struct recipient){ qp, qp->reset_generation, cq_find(srq->cq) };
	completion = list_completion(qp, wqe, srq);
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
struct tag *tag_list_match(const struct srq *srq, u64 wanted)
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
