/* Creating, opening and destroying QPs. */
#include "mlx5/send_queue.h"
#include "hca/events.h"
#include "uapi/uverbs/objects.h"

#define CREATE_FLAGS (IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK | IB_UVERBS_QP_CREATE_SQ_SIG_ALL)
#define DRIVER_FLAGS                                                                      \
	(MLX5_QP_FLAG_SIGNATURE | MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_BFREG_INDEX |   \
	 MLX5_QP_FLAG_TYPE_DCT | MLX5_QP_FLAG_TYPE_DCI | MLX5_QP_FLAG_ALLOW_SCATTER_CQE | \
	 MLX5_QP_FLAG_UAR_PAGE_INDEX | MLX5_QP_FLAG_DCI_STREAM)

static struct uqp *by_slot[QP_SLOTS];

struct uqp *uqp_find(u32 number)
{
	return qp_find(number) ? by_slot[number % QP_SLOTS] : NULL;
}

void uqp_cancel_completions(const struct uqp *uqp)
{
	if (uqp->recv_cq)
		cq_cancel(&uqp->recv_cq->cq->ring);
}

static void remove_record(struct uqp *uqp)
{
	struct qp *qp = uqp->qp;
	struct thread_slot *thread = section_enter();

	record_remove(RECORD_QP, qp);
	uqp_cancel_completions(uqp);
	memory_revoke(qp->owner, false);
	if (lock_try(thread, &qp->pending.lock, RANK_COUNTERS)) {
		pending_counters_fold(&qp->pending);
		lock_release(&qp->pending.lock);
	}
	section_leave(thread);
}

/* An XRC target lasts until the last who has it open lets go. */
static void destroy_qp(struct uobject *object)
{
	struct uqp *uqp = (struct uqp *)object;

	if (uqp->qp && list_empty(&uqp->opened)) {
		uqp_leave_groups(uqp);
		remove_record(uqp);
	} else if (uqp->qp) {
		by_slot[uqp->qp->number % QP_SLOTS] = list_first(&uqp->opened, struct uqp, opened);
		list_del(&uqp->opened);
	}
	ring_release(uqp->ring);
	uobject_unuse(uqp->pd);
	uobject_unuse(uqp->send_cq);
	uobject_unuse(uqp->recv_cq);
	uobject_unuse(uqp->srq);
	uobject_unuse(uqp->xrcd);
}

struct qp_request {
	u64 user_handle;
	struct upd *pd;
	struct ucq *send_cq, *recv_cq;
	struct usrq *srq;
	struct uxrcd *xrcd;
	struct ib_uverbs_qp_cap cap;
	u32 type; /* enum ib_uverbs_qp_type */
	u32 flags, event_file;
};

static int type_of(const struct qp_request *request, const struct mlx5_ib_create_qp *driver)
{
	switch (request->type) {
	case IB_UVERBS_QPT_RC:
		return QP_RC;
	case IB_UVERBS_QPT_UC:
		return QP_UC;
	case IB_UVERBS_QPT_UD:
		return QP_UD;
	case IB_UVERBS_QPT_XRC_INI:
		return QP_XRC_INI;
	case IB_UVERBS_QPT_XRC_TGT:
		return QP_XRC_TGT;
	case IB_UVERBS_QPT_DRIVER:
		if (driver->flags & (MLX5_QP_FLAG_TYPE_DCI | MLX5_QP_FLAG_TYPE_DCT))
			return driver->flags & MLX5_QP_FLAG_TYPE_DCI ? QP_DCI : QP_DCT;
		return -EINVAL;
	case IB_UVERBS_QPT_RAW_PACKET:
		return -EOPNOTSUPP;
	default:
		return -EINVAL;
	}
}

static int check_request(struct uverbs_call *cmd, const struct qp_request *request,
			 enum qp_type type)
{
	const struct mlx5_ib_create_qp *driver = cmd->driver_in;

	if (request->flags & ~CREATE_FLAGS || driver->flags & ~DRIVER_FLAGS)
		return -EOPNOTSUPP;
	if (type == QP_XRC_TGT)
		return request->xrcd ? 0 : -EINVAL;
	if (!request->pd || !request->send_cq || (type != QP_XRC_INI && !request->recv_cq) ||
	    cmd->driver_in_size < offsetofend(struct mlx5_ib_create_qp, uidx))
		return -EINVAL;
	if ((type == QP_DCT && !request->srq) || (request->srq && request->srq->xrcd))
		return refuse(cmd, -EINVAL, "bad-srq", "%s QPs need %s", qp_type_name(type),
			      type == QP_DCT ? "a basic SRQ" : "an SRQ that is not of type XRC");
	if (driver->sq_wqe_count > MAX_QP_WR ||
	    (driver->sq_wqe_count && !is_power_of_2(driver->sq_wqe_count)))
		return refuse(cmd, -EINVAL, "limit",
			      "the send queue needs %u blocks, but has at most %u",
			      driver->sq_wqe_count, MAX_QP_WR);
	return 0;
}

/* The buffer is whole pages: the receive queue, and then the send queue. */
static int set_up_queues(struct uverbs_call *cmd, struct uqp *uqp)
{
	const struct mlx5_ib_create_qp *driver = cmd->driver_in;
	struct rq_layout layout = { driver->buf_addr, driver->db_addr, driver->rq_wqe_count,
				    driver->rq_wqe_shift, true };
	struct qp *qp = uqp->qp;
	u8 byte;
	int err;

	err = rq_set_up(cmd, &qp->rq, &layout, &uqp->ring);
	if (err)
		return err;
	qp->rq.has_signature = driver->flags & MLX5_QP_FLAG_SIGNATURE;
	qp->sq_address = driver->buf_addr + ((u64)qp->rq.entries << qp->rq.stride_shift);
	qp->sq_doorbell = driver->db_addr + sizeof(u32);
	qp->sq_wqebbs = driver->sq_wqe_count;
	if (!qp->sq_wqebbs)
		return 0;
	return copy_from_caller(cmd->call, &byte, qp->sq_address, 1) ?:
		       copy_from_caller(cmd->call, &byte,
					qp->sq_address + qp->sq_wqebbs * WQEBB_BYTES - 1, 1);
}

static int set_up(struct uverbs_call *cmd, struct uqp *uqp, const struct qp_request *request)
{
	const struct mlx5_ib_create_qp *driver = cmd->driver_in;
	struct qp *qp = uqp->qp;

	qp->node = node_id(cmd->context->adapter);
	qp->path.port = port_id(node_port(cmd->context->adapter, 1));
	qp->migration = IBV_MIG_MIGRATED;
	if (qp->type == QP_XRC_TGT) {
		uqp->xrcd = uobject_use(request->xrcd);
		qp->xrcd = uqp->xrcd->number;
		return 0;
	}

	uqp->pd = uobject_use(request->pd);
	uqp->send_cq = uobject_use(request->send_cq);
	uqp->recv_cq = uobject_use(request->recv_cq);
	uqp->srq = uobject_use(request->srq);
	uqp->cap = request->cap;
	uqp->qp->sq_depth = request->cap.max_send_wr;
	uqp->signal_all = request->flags & IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
	qp->owner = cmd->call->client->shared->number;
	qp->pd = uqp->pd->number;
	qp->send_cq = uqp->send_cq->cq->number;
	qp->recv_cq = uqp->recv_cq ? uqp->recv_cq->cq->number : 0;
	qp->srq = uqp->srq ? uqp->srq->srq->number : 0;
	qp->user_index = driver->uidx & IB_QPN_MASK;
	qp->block_loopback = request->flags & IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	qp->scatter_to_cqe = driver->flags & MLX5_QP_FLAG_SCATTER_CQE && qp->type != QP_UD;
	if (qp->type != QP_DCT)
		return set_up_queues(cmd, uqp);
	qp->dc_key = driver->access_key;
	return 0;
}

static struct uqp *create_handle(struct uverbs_call *cmd, u64 user_handle, u32 event_file)
{
	struct uqp *uqp = uobject_create(cmd, UOBJECT_QP, sizeof(*uqp), destroy_qp);

	if (uqp) {
		list_init(&uqp->opened);
		uqp->object.user_handle = user_handle;
		uqp->object.event_file = event_file;
	}
	return uqp;
}

/* A DCT has no number until it is ready to receive. */
static int create(struct uverbs_call *cmd, const struct qp_request *request,
		  struct ib_uverbs_create_qp_resp *response)
{
	const struct ib_uverbs_qp_cap *cap = &request->cap;
	int type = type_of(request, cmd->driver_in);
	int err = type < 0 ? type : check_request(cmd, request, type);
	struct uqp *uqp;
	struct qp *qp;

	if (err)
		return err;
	uqp = create_handle(cmd, request->user_handle, request->event_file);
	qp = uqp ? uobject_alloc_record(cmd, RECORD_QP) : NULL;
	if (!qp)
		return -ENOMEM;
	uqp->qp = qp;
	qp->type = type;
	err = set_up(cmd, uqp, request);
	if (err)
		return err;

	by_slot[qp->number % QP_SLOTS] = uqp;
	record_publish(RECORD_QP, qp);
	if (qp->owner)
		announce_queue(cmd, EFFECT_QP_CREATED, qp->number, uqp->ring);
	*response = (struct ib_uverbs_create_qp_resp){
		.qp_handle = uqp->object.handle,
		.qpn = type == QP_DCT ? 0 : qp->number,
		.max_send_wr = cap->max_send_wr,
		.max_recv_wr = cap->max_recv_wr,
		.max_send_sge = cap->max_send_sge,
		.max_recv_sge = cap->max_recv_sge,
		.max_inline_data = cap->max_inline_data,
	};
	return 0;
}

/* The plain request is the start of the extended one, after the address of its response. */
static int create_from(struct uverbs_call *cmd, const struct ib_uverbs_ex_create_qp *in, u32 flags,
		       struct ib_uverbs_create_qp_resp *response)
{
	struct qp_request request = {
		.user_handle = in->user_handle,
		.cap = { in->max_send_wr, in->max_recv_wr, in->max_send_sge, in->max_recv_sge,
			 in->max_inline_data },
		.type = in->qp_type,
		.flags = flags | (in->sq_sig_all ? IB_UVERBS_QP_CREATE_SQ_SIG_ALL : 0),
		.event_file = cmd->context->event_file,
	};

	if (in->qp_type == IB_UVERBS_QPT_XRC_TGT) {
		request.xrcd = uobject_get(cmd, UOBJECT_XRCD, in->pd_handle);
		return create(cmd, &request, response);
	}
	request.pd = uobject_get(cmd, UOBJECT_PD, in->pd_handle);
	request.send_cq = uobject_get(cmd, UOBJECT_CQ, in->send_cq_handle);
	if (in->qp_type != IB_UVERBS_QPT_XRC_INI)
		request.recv_cq = uobject_get(cmd, UOBJECT_CQ, in->recv_cq_handle);
	if (in->is_srq)
		request.srq = uobject_get(cmd, UOBJECT_SRQ, in->srq_handle);
	return in->is_srq && !request.srq ? -EINVAL : create(cmd, &request, response);
}

static int create_qp_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_create_qp *in = cmd->in;

	return create_from(cmd, (const void *)&in->user_handle, 0, cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_QP, "ibv_create_qp", create_qp_by_write,
	      sizeof(struct ib_uverbs_create_qp), sizeof(struct ib_uverbs_create_qp_resp));

static int create_qp_ex(struct uverbs_call *cmd)
{
	const struct ib_uverbs_ex_create_qp *in = cmd->in;
	struct ib_uverbs_ex_create_qp_resp *response = cmd->out;

	response->response_length = sizeof(*response);
	return in->comp_mask ? -EOPNOTSUPP :
			       create_from(cmd, in, in->create_flags, &response->base);
}
WRITE_COMMAND(EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_QP), "ibv_create_qp", create_qp_ex,
	      offsetofend(struct ib_uverbs_ex_create_qp, comp_mask),
	      sizeof(struct ib_uverbs_ex_create_qp_resp));

static int create_qp(struct uverbs_call *cmd)
{
	struct qp_request request = {
		.user_handle = attr_number(cmd, UVERBS_ATTR_CREATE_QP_USER_HANDLE),
		.pd = attr_object(cmd, UVERBS_ATTR_CREATE_QP_PD_HANDLE),
		.send_cq = attr_object(cmd, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE),
		.recv_cq = attr_object(cmd, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE),
		.srq = attr_object(cmd, UVERBS_ATTR_CREATE_QP_SRQ_HANDLE),
		.xrcd = attr_object(cmd, UVERBS_ATTR_CREATE_QP_XRCD_HANDLE),
		.type = attr_number(cmd, UVERBS_ATTR_CREATE_QP_TYPE),
		.flags = attr_number(cmd, UVERBS_ATTR_CREATE_QP_FLAGS),
		.event_file = events_file_for(cmd, UVERBS_ATTR_CREATE_QP_EVENT_FD),
	};
	struct ib_uverbs_create_qp_resp response;
	int err;

	err = attr_copy_in(cmd, UVERBS_ATTR_CREATE_QP_CAP, &request.cap, sizeof(request.cap));
	err = err ?: create(cmd, &request, &response);
	if (err)
		return err;
	attr_put(cmd, UVERBS_ATTR_CREATE_QP_RESP_CAP, &request.cap, sizeof(request.cap));
	attr_put_value(cmd, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, u32, response.qpn);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE, "ibv_create_qp", create_qp,
	     NEEDS(NEW, UVERBS_ATTR_CREATE_QP_HANDLE, 0),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_QP_XRCD_HANDLE, UOBJECT_XRCD),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_QP_PD_HANDLE, UOBJECT_PD),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_QP_SRQ_HANDLE, UOBJECT_SRQ),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, UOBJECT_CQ),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, UOBJECT_CQ),
	     NEEDS(IN, UVERBS_ATTR_CREATE_QP_USER_HANDLE, sizeof(u64)),
	     NEEDS(IN, UVERBS_ATTR_CREATE_QP_CAP, sizeof(struct ib_uverbs_qp_cap)),
	     NEEDS(IN, UVERBS_ATTR_CREATE_QP_TYPE, sizeof(u32)),
	     TAKES(IN, UVERBS_ATTR_CREATE_QP_FLAGS, sizeof(u32)),
	     TAKES(FD, UVERBS_ATTR_CREATE_QP_EVENT_FD, 0),
	     NEEDS(OUT, UVERBS_ATTR_CREATE_QP_RESP_CAP, sizeof(struct ib_uverbs_qp_cap)),
	     NEEDS(OUT, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, sizeof(u32)));

static int open_qp(struct uverbs_call *cmd)
{
	const struct ib_uverbs_open_qp *request = cmd->in;
	struct ib_uverbs_create_qp_resp *response = cmd->out;
	struct uxrcd *xrcd = uobject_get(cmd, UOBJECT_XRCD, request->pd_handle);
	struct uqp *first = uqp_find(request->qpn), *uqp;

	if (!xrcd || request->qp_type != IB_UVERBS_QPT_XRC_TGT)
		return -EINVAL;
	if (!first || first->qp->xrcd != xrcd->number)
		return refuse(cmd, -EINVAL, "no-such-qp", "the XRC domain has no qp %#x",
			      request->qpn);
	uqp = create_handle(cmd, request->user_handle, cmd->context->event_file);
	if (!uqp)
		return -ENOMEM;

	uqp->qp = first->qp;
	uqp->xrcd = uobject_use(xrcd);
	list_add_tail(&first->opened, &uqp->opened);
	response->qp_handle = uqp->object.handle;
	response->qpn = uqp->qp->number;
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_OPEN_QP, "ibv_open_qp", open_qp, sizeof(struct ib_uverbs_open_qp),
	      sizeof(struct ib_uverbs_create_qp_resp));

static int remove_qp(struct uverbs_call *cmd, struct uqp *uqp, u32 *events_read)
{
	if (!uqp)
		return -EINVAL;
	cmd->call->qpn = uqp->qp->number;
	return remove_queue(cmd, &uqp->object, uqp->qp->owner, events_read);
}

static int destroy_qp_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_destroy_qp *request = cmd->in;

	return remove_qp(cmd, uobject_get(cmd, UOBJECT_QP, request->qp_handle), cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DESTROY_QP, "ibv_destroy_qp", destroy_qp_by_write,
	      sizeof(struct ib_uverbs_destroy_qp), sizeof(struct ib_uverbs_destroy_qp_resp));

static int destroy_qp_by_ioctl(struct uverbs_call *cmd)
{
	u32 events_read = 0;
	int err = remove_qp(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_QP_HANDLE), &events_read);

	attr_put_value(cmd, UVERBS_ATTR_DESTROY_QP_RESP, u32, events_read);
	return err;
}
IOCTL_METHOD(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY, "ibv_destroy_qp", destroy_qp_by_ioctl,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_QP_HANDLE, UOBJECT_QP),
	     NEEDS(OUT, UVERBS_ATTR_DESTROY_QP_RESP, sizeof(struct ib_uverbs_destroy_qp_resp)));
