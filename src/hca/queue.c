/* What CQs, QPs and SRQs have in common: their memory, their lifetime, and their events. */
#include "hca/queue.h"

#include "hca/pins.h"
#include "ipc/report.h"

int queue_lock_pages(struct hca_cmd *cmd, u64 address, u64 size, u64 doorbell)
{
	struct hca_object *queue = cmd->created;
	int err;

	if (queue->is_devx)
		return 0;
	err = size ? umem_get(cmd, &queue->umem, address, size, "the queue") : 0;
	return err ?: umem_get_doorbell(cmd, doorbell, &queue->doorbell);
}

/* Peers read a ring that stays in the program's memory with a system call for each receive. */
int queue_set_up_rq(struct hca_cmd *cmd, struct rq *rq, const struct rq_layout *layout,
		    struct ring **ring)
{
	u64 size = (u64)layout->entries << (layout->stride_shift & 31);
	int err;

	rq->owner = cmd->process;
	rq->doorbell = layout->doorbell;
	if (!layout->entries)
		return 0;
	if (!is_power_of_2(layout->entries) || layout->entries > hca_caps.max_wqes ||
	    layout->stride_shift < SEGMENT_SHIFT ||
	    layout->stride_shift > (u32)__builtin_ctz(hca_caps.max_rq_desc_sz))
		return hca_refuse(
			cmd, -EINVAL, "limit",
			"a receive queue has at most %u entries, of at most %u scatter elements",
			hca_caps.max_wqes, hca_caps.max_rq_desc_sz >> SEGMENT_SHIFT);

	rq->address = layout->address;
	rq->entries = layout->entries;
	rq->stride_shift = layout->stride_shift;
	if (!layout->owns_pages || layout->address % PAGE_BYTES ||
	    hca_process_get(cmd->process)->num_rings >= MAX_RINGS_FOR_RQS ||
	    (cmd->is_devx && !ring_may_move(cmd, layout->address, size)))
		return 0;
	err = ring_create(cmd, layout->address, size, ring);
	if (!err)
		rq->ring = (*ring)->memory;
	return err;
}

void queue_announce(struct hca_cmd *cmd, enum effect_kind kind, u32 number, struct ring *ring)
{
	const struct hca_object *queue = cmd->created;

	hca_add_effect(cmd, (struct effect){ kind, queue->handle, queue->user_handle,
					     node_id(queue->context->adapter), number });
	if (ring)
		ring_share(ring, cmd, queue->handle);
}

int queue_remove(struct hca_cmd *cmd, struct hca_object *queue, u32 owner, u32 *events_read)
{
	int err = hca_check_unused(cmd, queue);

	if (err)
		return err;
	*events_read = queue->events_read;
	if (owner)
		hca_wait_for_copies(cmd, owner);
	hca_add_effect(cmd, (struct effect){ .kind = EFFECT_DESTROYED, .handle = queue->handle });
	for (size_t i = 0; i < ARRAY_SIZE(queue->pinned) && queue->pinned[i]; i++)
		hca_pins_release(cmd, queue->pinned[i]);
	hca_object_free(queue);
	return 0;
}

static void raise_on_qp(struct hca_qp *hqp, u32 type)
{
	if (type == EVENT_DC_KEY_VIOLATION) {
		hqp->dc_key_violations++;
		if (!hqp->is_armed_for_dc_key)
			return;
		hqp->is_armed_for_dc_key = false;
	}
	/* No completion may follow the event that says that there will be no more. */
	if (type == IBV_EVENT_QP_LAST_WQE_REACHED)
		hca_qp_cancel_completions(hqp);
	hca_raise(&hqp->object, type);
	list_for_each(struct hca_qp, other, &hqp->opened, opened)
		hca_raise(&other->object, type);
}

static void on_event(const void *report)
{
	const struct event_report *event = report;
	struct hca_srq *srq = NULL;
	struct hca_cq *cq = NULL;
	struct hca_qp *qp = NULL;

	if (event->type == IBV_EVENT_CQ_ERR || event->type == EVENT_COMPLETION)
		cq = hca_cq_find(event->number);
	else if (event->type == IBV_EVENT_SRQ_LIMIT_REACHED || event->type == IBV_EVENT_SRQ_ERR)
		srq = hca_srq_find(event->node, event->number);
	else
		qp = hca_qp_find(event->node, event->number);

	if (event->type >= EVENT_DESTROYED)
		return;
	if (cq)
		hca_raise(&cq->object, event->type);
	if (srq)
		hca_raise(&srq->object, event->type);
	if (qp)
		raise_on_qp(qp, event->type);
}
ON_REPORT(REPORT_EVENT, on_event);
