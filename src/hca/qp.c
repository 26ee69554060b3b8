/* Creating, opening and destroying QPs. */
#include "hca/qp.h"

#include "hca/pins.h"
#include "hca/queue.h"
#include "mem/access.h"
#include "mlx5/cqe.h"
#include "mlx5/send_queue.h"
#include "net/eth/gid_table.h"

static struct hca_qp *by_slot[QP_SLOTS];

struct hca_qp *hca_qp_find(u32 node, u32 number)
{
	return qp_find(node, number) ? by_slot[record_slot_on(QP_SLOTS, node, number)] : NULL;
}

void hca_qp_cache_state(struct hca_qp *hqp, enum ibv_qp_state state)
{
	hqp->cached_state = state;
	list_for_each(struct hca_qp, other, &hqp->opened, opened)
		other->cached_state = state;
}

/* What a tag-matching SRQ receives completes on its own CQ, whichever the QP names. */
static struct hca_cq *cq_for_receives(const struct hca_qp *hqp)
{
	return hqp->srq && hqp->srq->cq ? hqp->srq->cq : hqp->recv_cq;
}

void hca_qp_cancel_completions(const struct hca_qp *hqp)
{
	if (hqp->recv_cq)
		cq_cancel(&cq_for_receives(hqp)->cq->ring);
}

static void remove_record(struct hca_qp *hqp)
{
	struct qp *qp = hqp->qp;
	struct thread_slot *thread = section_enter();

	store_release(&qp->is_destroyed, true);
	gid_release(&qp->source);
	record_remove(RECORD_QP, qp);
	hca_qp_cancel_completions(hqp);
	memory_revoke(qp->owner, false);
	if (lock_try(thread, &qp->pending.lock, RANK_COUNTERS)) {
		pending_counters_fold(&qp->pending);
		lock_release(&qp->pending.lock);
	}
	section_leave(thread);
}

/* An XRC target lasts until the last who has it open lets go. */
static void destroy_qp(struct hca_object *object)
{
	struct hca_qp *hqp = (struct hca_qp *)object;

	if (hqp->qp && list_empty(&hqp->opened)) {
		hca_qp_leave_groups(hqp);
		remove_record(hqp);
	} else if (hqp->qp) {
		by_slot[record_slot(RECORD_QP, hqp->qp)] =
			list_first(&hqp->opened, struct hca_qp, opened);
		list_del(&hqp->opened);
	}
	ring_release(hqp->ring);
	hca_unuse(hqp->pd);
	hca_unuse(hqp->send_cq);
	hca_unuse(hqp->recv_cq);
	hca_unuse(hqp->srq);
	hca_unuse(hqp->xrcd);
}

static int check_receives(struct hca_cmd *cmd, const struct hca_qp_attr *attr)
{
	const struct ibv_qp_cap *cap = &attr->cap;

	if ((attr->type == QP_DCI && (cap->max_recv_wr || cap->max_recv_sge)) ||
	    (attr->type == QP_XRC_INI && attr->rq_entries))
		return hca_refuse(
			cmd, -EINVAL, "bad-attribute",
			"%s QPs have no receive queue, but max_recv_wr is %u and max_recv_sge is %u",
			qp_type_name(attr->type), cap->max_recv_wr, cap->max_recv_sge);
	return attr->srq && attr->rq_entries ? -EINVAL : 0;
}

static int check_attr(struct hca_cmd *cmd, const struct hca_qp_attr *attr)
{
	enum qp_type type = attr->type;

	if ((type == QP_DCI || type == QP_DCT) && fabric()->options.netdev)
		return hca_refuse(cmd, -EOPNOTSUPP, "unsupported",
				  "DC's headers are not public, so --netdev does not carry it");
	if (type == QP_XRC_TGT)
		return attr->xrcd && !attr->pd && !attr->send_cq && !attr->recv_cq ? 0 : -EINVAL;
	if (attr->xrcd || (type == QP_XRC_INI && attr->srq) || !attr->pd || !attr->send_cq ||
	    (type != QP_XRC_INI && !attr->recv_cq))
		return -EINVAL;
	if ((type == QP_DCT && !attr->srq) || (attr->srq && attr->srq->xrcd))
		return hca_refuse(cmd, -EINVAL, "bad-srq", "%s QPs need %s", qp_type_name(type),
				  type == QP_DCT ? "a basic SRQ" :
						   "an SRQ that is not of type XRC");
	if (attr->sq_wqebbs > hca_caps.max_wqes ||
	    (attr->sq_wqebbs && !is_power_of_2(attr->sq_wqebbs)))
		return hca_refuse(cmd, -EINVAL, "limit",
				  "the send queue needs %u blocks, but has at most %u",
				  attr->sq_wqebbs, hca_caps.max_wqes);
	return check_receives(cmd, attr);
}

static int set_up_queues(struct hca_cmd *cmd, struct hca_qp *hqp, const struct hca_qp_attr *attr)
{
	bool owns_pages =
		!cmd->is_devx || (u64)attr->rq_entries << attr->rq_stride_shift >= PAGE_BYTES;
	struct rq_layout layout = { attr->address, attr->doorbell, attr->rq_entries,
				    attr->rq_stride_shift, owns_pages };
	struct qp *qp = hqp->qp;
	u8 byte;
	int err;

	err = queue_set_up_rq(cmd, &qp->rq, &layout, &hqp->ring);
	if (err)
		return err;
	qp->rq.has_signature = attr->has_signature;
	qp->sq_address = attr->address + ((u64)qp->rq.entries << qp->rq.stride_shift);
	qp->sq_doorbell = attr->doorbell + sizeof(u32);
	qp->sq_wqebbs = attr->sq_wqebbs;
	qp->uar = attr->uar;
	err = queue_lock_pages(cmd, attr->address,
			       qp->sq_address - attr->address + (u64)qp->sq_wqebbs * WQEBB_BYTES,
			       attr->doorbell);
	if (!err && qp->sq_wqebbs && cmd->is_devx)
		err = hca_pins_keep(cmd, qp->sq_doorbell, sizeof(u32), &qp->doorbell_key);
	if (err || !qp->sq_wqebbs)
		return err;
	return hca_read(cmd, &byte, qp->sq_address, 1) ?:
		       hca_read(cmd, &byte, qp->sq_address + qp->sq_wqebbs * WQEBB_BYTES - 1, 1);
}

static u8 scatter_limit(u8 wanted, const struct hca_cq *hcq)
{
	return hcq ? min(wanted, cqe_payload_room(hcq->cq)) : 0;
}

/* Linux serves a WQE's page fault by reading the QP's queues, and knows only those of verbs. */
static enum paging paging_of(const struct qp *qp)
{
	if (qp->type == QP_UC)
		return PAGING_NONE;
	if (qp->is_devx)
		return qp->type == QP_RC ? PAGING_BY_RKEY : PAGING_NONE;
	return qp->type == QP_UD ? PAGING_TO_SEND : PAGING_ANY;
}

static int set_up(struct hca_cmd *cmd, struct hca_qp *hqp, const struct hca_qp_attr *attr)
{
	struct qp *qp = hqp->qp;

	qp->type = attr->type;
	qp->is_devx = cmd->is_devx;
	qp->node = node_id(cmd->context->adapter);
	qp->path.port = port_id(node_port(cmd->context->adapter, 1));
	qp->migration = IBV_MIG_MIGRATED;
	qp->max_message = hca_caps.max_msg_sz;
	qp->masked_atomic_sizes = hca_caps.masked_atomic_sizes;
	if (qp->type == QP_XRC_TGT) {
		hqp->xrcd = hca_use(attr->xrcd);
		qp->xrcd = hqp->xrcd->number;
		return 0;
	}

	hqp->pd = hca_use(attr->pd);
	hqp->send_cq = hca_use(attr->send_cq);
	hqp->recv_cq = hca_use(attr->recv_cq);
	hqp->srq = hca_use(attr->srq);
	hqp->cap = attr->cap;
	hqp->signal_all = attr->signal_all;
	qp->sq_depth = attr->cap.max_send_wr;
	qp->max_send_sge = attr->cap.max_send_sge;
	qp->max_inline_data = attr->cap.max_inline_data;
	qp->owner = cmd->process;
	qp->pd = hqp->pd->number;
	qp->send_cq = hqp->send_cq->cq->number;
	qp->recv_cq = hqp->recv_cq ? cq_for_receives(hqp)->cq->number : 0;
	qp->srq = hqp->srq ? hqp->srq->srq->number : 0;
	qp->user_index = attr->user_index & IB_QPN_MASK;
	qp->block_loopback = attr->block_loopback;
	qp->scatter_to_cqe = scatter_limit(attr->scatter_to_cqe, cq_for_receives(hqp));
	qp->scatter_to_send_cqe = scatter_limit(attr->scatter_to_send_cqe, hqp->send_cq);
	qp->paging = paging_of(qp);
	if (qp->type != QP_DCT)
		return set_up_queues(cmd, hqp, attr);
	qp->dc_key = attr->dc_key;
	return 0;
}

static struct hca_qp *create_handle(struct hca_cmd *cmd, struct hca_event_target events)
{
	struct hca_qp *hqp = hca_object_alloc(cmd, HCA_QP, sizeof(*hqp), destroy_qp);

	if (hqp) {
		list_init(&hqp->opened);
		hca_events_attach(&hqp->object, events);
	}
	return hqp;
}

int hca_create_qp(struct hca_cmd *cmd, const struct hca_qp_attr *attr, struct hca_qp **created)
{
	int err = check_attr(cmd, attr);
	struct hca_qp *hqp;
	struct qp *qp;

	if (err)
		return err;
	hqp = create_handle(cmd, attr->events);
	qp = hqp ? hca_record_alloc(cmd, &hqp->object, RECORD_QP) : NULL;
	if (!qp)
		return hca_undo(cmd, -ENOMEM);
	hqp->qp = qp;
	err = set_up(cmd, hqp, attr);
	if (err)
		return hca_undo(cmd, err);

	by_slot[record_slot(RECORD_QP, qp)] = hqp;
	record_publish(RECORD_QP, qp);
	if (qp->owner)
		queue_announce(cmd, EFFECT_QP_CREATED, qp->number, hqp->ring);
	*created = hqp;
	return 0;
}

int hca_open_qp(struct hca_cmd *cmd, struct hca_xrcd *xrcd, u32 qpn, struct hca_event_target events,
		struct hca_qp **opened)
{
	struct hca_qp *first = hca_qp_find(node_id(cmd->context->adapter), qpn), *hqp;

	if (!first || first->qp->xrcd != xrcd->number)
		return hca_refuse(cmd, -EINVAL, "no-such-qp", "the XRC domain has no qp %#x", qpn);
	hqp = create_handle(cmd, events);
	if (!hqp)
		return -ENOMEM;

	hqp->qp = first->qp;
	hqp->cached_state = first->cached_state;
	hqp->xrcd = hca_use(xrcd);
	list_add_tail(&first->opened, &hqp->opened);
	*opened = hqp;
	return 0;
}

int hca_destroy_qp(struct hca_cmd *cmd, struct hca_qp *hqp, u32 *events_read)
{
	cmd->qpn = hqp->qp->number;
	return queue_remove(cmd, &hqp->object, hqp->qp->owner, events_read);
}
