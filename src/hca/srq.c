#include "hca/srq.h"

#include "base/heap.h"
#include "hca/queue.h"
#include "mem/access.h"
#include "shm/retire.h"

static struct hca_srq *by_slot[SRQ_SLOTS];

struct hca_srq *hca_srq_find(u32 node, u32 number)
{
	return srq_find(node, number) ? by_slot[record_slot_on(SRQ_SLOTS, node, number)] : NULL;
}

static void destroy_srq(struct hca_object *object)
{
	struct hca_srq *hsrq = (struct hca_srq *)object;
	struct srq *srq = hsrq->srq;

	if (srq) {
		record_remove(RECORD_SRQ, srq);
		retire(srq->tags, srq->num_tags * sizeof(struct tag));
		memory_revoke(srq->rq.owner, false);
	}
	if (hsrq->cq)
		cq_cancel(&hsrq->cq->cq->ring);
	ring_release(hsrq->ring);
	hca_unuse(hsrq->pd);
	hca_unuse(hsrq->cq);
	hca_unuse(hsrq->xrcd);
}

static int check_attr(struct hca_cmd *cmd, const struct hca_srq_attr *attr)
{
	if (!attr->pd || attr->type > IBV_SRQT_TM || (attr->type != IBV_SRQT_BASIC && !attr->cq) ||
	    (attr->type == IBV_SRQT_XRC && !attr->xrcd))
		return -EINVAL;
	if (attr->max_wr >= hca_caps.max_wqes || attr->max_sge > hca_caps.max_srq_sge)
		return hca_refuse(cmd, -EINVAL, "limit",
				  "an SRQ has at most %u entries, of at most %u scatter elements",
				  hca_caps.max_wqes - 1, hca_caps.max_srq_sge);
	if (attr->type == IBV_SRQT_TM && (!attr->max_tags || attr->max_tags > hca_caps.max_tags))
		return hca_refuse(cmd, -EINVAL, "limit", "max_num_tags is from 1 to %u",
				  hca_caps.max_tags);
	return 0;
}

/* Each entry starts with the link to the next. A custom allocator is asked for no whole pages. */
static struct rq_layout layout_of(const struct hca_srq_attr *attr)
{
	u32 stride = round_up_power_of_2((1 + max(attr->max_sge, 1)) << SEGMENT_SHIFT);
	u32 entries = round_up_power_of_2(attr->max_wr + 1);

	return (struct rq_layout){ attr->address, attr->doorbell, entries, __builtin_ctz(stride),
				   (u64)entries * stride >= PAGE_BYTES };
}

static int set_up(struct hca_cmd *cmd, struct hca_srq *hsrq, const struct hca_srq_attr *attr)
{
	struct rq_layout layout = layout_of(attr);
	struct srq *srq = hsrq->srq;

	hca_events_attach(&hsrq->object, attr->events);
	hsrq->pd = hca_use(attr->pd);
	hsrq->max_sge = BIT(layout.stride_shift - SEGMENT_SHIFT) - 1;
	srq->node = node_id(cmd->context->adapter);
	srq->pd = hsrq->pd->number;
	srq->user_index = attr->user_index;
	srq->rq.linked = !attr->is_cyclic;
	srq->rq.has_signature = attr->is_cyclic; /* which is in the segment of the link */
	hsrq->is_xrq = attr->is_xrq || attr->type == IBV_SRQT_TM;

	if (attr->type != IBV_SRQT_BASIC) {
		hsrq->cq = hca_use(attr->cq);
		srq->cq = hsrq->cq->cq->number;
	}
	if (attr->type == IBV_SRQT_XRC) {
		hsrq->xrcd = hca_use(attr->xrcd);
		srq->xrcd = hsrq->xrcd->number;
	}
	if (attr->type == IBV_SRQT_TM) {
		/* The driver keeps one entry in hand. */
		srq->num_tags = attr->max_tags + 1;
		srq->tags = heap_alloc(srq->num_tags * sizeof(struct tag));
		if (!srq->tags)
			return -ENOMEM;
	}
	return queue_lock_pages(cmd, layout.address, (u64)layout.entries << layout.stride_shift, layout.doorbell) ?:
		       queue_set_up_rq(cmd, &srq->rq, &layout, &hsrq->ring);
}

/* As on a ConnectX, a limit given at creation does not arm the queue. */
int hca_create_srq(struct hca_cmd *cmd, const struct hca_srq_attr *attr, struct hca_srq **created)
{
	int err = check_attr(cmd, attr);
	struct hca_srq *hsrq;
	struct srq *srq;

	if (err)
		return err;
	hsrq = hca_object_alloc(cmd, HCA_SRQ, sizeof(*hsrq), destroy_srq);
	srq = hsrq ? hca_record_alloc(cmd, &hsrq->object, RECORD_SRQ) : NULL;
	if (!srq)
		return hca_undo(cmd, -ENOMEM);
	hsrq->srq = srq;
	err = set_up(cmd, hsrq, attr);
	if (err)
		return hca_undo(cmd, err);

	by_slot[record_slot(RECORD_SRQ, srq)] = hsrq;
	record_publish(RECORD_SRQ, srq);
	queue_announce(cmd, EFFECT_SRQ_CREATED, srq->number, hsrq->ring);
	*created = hsrq;
	return 0;
}

int hca_modify_srq(struct hca_cmd *cmd, struct hca_srq *hsrq, const struct ibv_srq_attr *attr,
		   u32 mask)
{
	if (mask & IBV_SRQ_MAX_WR)
		return hca_refuse(cmd, -EINVAL, "unsupported", "a ConnectX cannot resize an SRQ");
	if (!(mask & IBV_SRQ_LIMIT))
		return 0;
	if (attr->srq_limit >= hsrq->srq->rq.entries)
		return hca_refuse(cmd, -EINVAL, "limit",
				  "srq_limit is %u, but the SRQ holds only %u", attr->srq_limit,
				  hsrq->srq->rq.entries - 1);
	store_relaxed(&hsrq->srq->limit, attr->srq_limit);
	return 0;
}

struct ibv_srq_attr hca_query_srq(const struct hca_srq *hsrq)
{
	return (struct ibv_srq_attr){
		.max_wr = hsrq->srq->rq.entries - 1,
		.max_sge = hsrq->max_sge,
		.srq_limit = load_relaxed(&hsrq->srq->limit),
	};
}

int hca_destroy_srq(struct hca_cmd *cmd, struct hca_srq *hsrq, u32 *events_read)
{
	return queue_remove(cmd, &hsrq->object, hsrq->srq->rq.owner, events_read);
}
