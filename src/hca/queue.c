/* What CQs, QPs and SRQs have in common: their memory, their lifetime, and their events. */
#include "mlx5/wqe.h"
#include "hca/events.h"
#include "uapi/uverbs/objects.h"

/* Each ring splits a mapping in three, and Linux allows a process 65,530. */
#define MAX_SHARED_RINGS 12000

int check_doorbell(struct uverbs_call *cmd, u64 address)
{
	u32 record[2];

	if (address % sizeof(*record))
		return -EINVAL;
	return copy_from_caller(cmd->call, record, address, sizeof(record));
}

/* Peers read a ring that stays in the program's memory with a system call for each receive. */
int rq_set_up(struct uverbs_call *cmd, struct rq *rq, const struct rq_layout *layout,
	      struct ring **ring)
{
	struct client *client = cmd->call->client;
	u64 size = (u64)layout->entries << (layout->stride_shift & 31);
	int err = check_doorbell(cmd, layout->doorbell);

	rq->owner = client->shared->number;
	rq->doorbell = layout->doorbell;
	if (err || !layout->entries)
		return err;
	if (!is_power_of_2(layout->entries) || layout->entries > MAX_QP_WR ||
	    layout->stride_shift < SEGMENT_SHIFT ||
	    layout->stride_shift > __builtin_ctz(RECEIVE_MAX_BYTES))
		return refuse(
			cmd, -EINVAL, "limit",
			"a receive queue has at most %u entries, of at most %u scatter elements",
			MAX_QP_WR, RECEIVE_MAX_BYTES >> SEGMENT_SHIFT);

	rq->address = layout->address;
	rq->entries = layout->entries;
	rq->stride_shift = layout->stride_shift;
	if (!layout->owns_pages || layout->address % PAGE_BYTES ||
	    client->num_rings >= MAX_SHARED_RINGS)
		return 0;
	err = ring_create(cmd->call, layout->address, size, ring);
	if (!err)
		rq->ring = (*ring)->memory;
	return err;
}

void announce_queue(struct uverbs_call *cmd, enum effect_kind kind, u32 number, struct ring *ring)
{
	const struct uobject *queue = cmd->created;

	call_add_effect(cmd->call,
			(struct effect){ kind, queue->handle, queue->user_handle, 0, number });
	if (ring)
		ring_share(ring, cmd->call, queue->handle);
}

int remove_queue(struct uverbs_call *cmd, struct uobject *queue, u32 owner, u32 *events_read)
{
	int err = queue ? uobject_check_unused(cmd, queue) : -EINVAL;

	if (err)
		return err;
	*events_read = queue->events_read;
	if (owner)
		call_add_effect(cmd->call,
				(struct effect){ .kind = EFFECT_REVOKE, .value = owner });
	call_add_effect(cmd->call,
			(struct effect){ .kind = EFFECT_DESTROYED, .handle = queue->handle });
	uobject_destroy(queue);
	return 0;
}

static void raise_on_qp(struct uqp *uqp, enum ibv_event_type type)
{
	/* No completion may follow the event that says that there will be no more. */
	if (type == IBV_EVENT_QP_LAST_WQE_REACHED)
		uqp_cancel_completions(uqp);
	events_raise(&uqp->object, type);
	list_for_each(struct uqp, other, &uqp->opened, opened)
		events_raise(&other->object, type);
}

static void on_event(const void *report)
{
	const struct event_report *event = report;
	struct usrq *srq = NULL;
	struct ucq *cq = NULL;
	struct uqp *qp = NULL;

	if (event->type == IBV_EVENT_CQ_ERR)
		cq = ucq_find(event->number);
	else if (event->type == IBV_EVENT_SRQ_LIMIT_REACHED || event->type == IBV_EVENT_SRQ_ERR)
		srq = usrq_find(event->number);
	else
		qp = uqp_find(event->number);

	if (cq)
		events_raise(&cq->object, event->type);
	if (srq)
		events_raise(&srq->object, event->type);
	if (qp)
		raise_on_qp(qp, event->type);
}
ON_REPORT(REPORT_EVENT, on_event);

static void on_qp_failed(const void *report)
{
	struct client *owner = client_find(*(const u32 *)report);

	if (owner)
		client_wake(owner);
}
ON_REPORT(REPORT_QP_FAILED, on_qp_failed);
