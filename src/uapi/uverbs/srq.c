/* Shared receive queues: basic, XRC and tag-matching. */
#include "base/heap.h"
#include "mem/access.h"
#include "shm/retire.h"
#include "hca/events.h"
#include "uapi/uverbs/objects.h"

static struct usrq *by_slot[SRQ_SLOTS];

struct usrq *usrq_find(u32 number)
{
	return srq_find(number) ? by_slot[number % SRQ_SLOTS] : NULL;
}

static void destroy_srq(struct uobject *object)
{
	struct usrq *usrq = (struct usrq *)object;
	struct srq *srq = usrq->srq;

	if (srq) {
		record_remove(RECORD_SRQ, srq);
		retire(srq->tags, srq->num_tags * sizeof(struct tag));
		memory_revoke(srq->rq.owner, false);
	}
	if (usrq->cq)
		cq_cancel(&usrq->cq->cq->ring);
	ring_release(usrq->ring);
	uobject_unuse(usrq->pd);
	uobject_unuse(usrq->cq);
	uobject_unuse(usrq->xrcd);
}

struct srq_request {
	u64 user_handle;
	struct upd *pd;
	struct ucq *cq;
	struct uxrcd *xrcd;
	u32 type, max_wr, max_sge, max_tags, event_file;
};

static int check_request(struct uverbs_call *cmd, const struct srq_request *request)
{
	if (!request->pd || request->type > IB_UVERBS_SRQT_TM ||
	    (request->type != IB_UVERBS_SRQT_BASIC && !request->cq) ||
	    (request->type == IB_UVERBS_SRQT_XRC && !request->xrcd) ||
	    cmd->driver_in_size < offsetofend(struct mlx5_ib_create_srq, flags))
		return -EINVAL;
	if (request->max_wr >= MAX_QP_WR || request->max_sge > MAX_SRQ_SGE)
		return refuse(cmd, -EINVAL, "limit",
			      "an SRQ has at most %u entries, of at most %u scatter elements",
			      MAX_QP_WR - 1, MAX_SRQ_SGE);
	if (request->type == IB_UVERBS_SRQT_TM &&
	    (!request->max_tags || request->max_tags > MAX_TAGS))
		return refuse(cmd, -EINVAL, "limit", "max_num_tags is from 1 to %u", MAX_TAGS);
	return 0;
}

/* Each entry starts with the link to the next. A custom allocator is asked for no whole pages. */
static struct rq_layout layout_of(const struct srq_request *request,
				  const struct mlx5_ib_create_srq *driver)
{
	u32 stride = round_up_power_of_2((1 + max(request->max_sge, 1)) << SEGMENT_SHIFT);
	u32 entries = round_up_power_of_2(request->max_wr + 1);

	return (struct rq_layout){ driver->buf_addr, driver->db_addr, entries,
				   __builtin_ctz(stride), (u64)entries * stride >= PAGE_BYTES };
}

static int set_up(struct uverbs_call *cmd, struct usrq *usrq, const struct srq_request *request)
{
	const struct mlx5_ib_create_srq *driver = cmd->driver_in;
	struct rq_layout layout = layout_of(request, driver);
	struct srq *srq = usrq->srq;

	usrq->object.user_handle = request->user_handle;
	usrq->object.event_file = request->event_file;
	usrq->pd = uobject_use(request->pd);
	usrq->max_sge = BIT(layout.stride_shift - SEGMENT_SHIFT) - 1;
	srq->node = node_id(cmd->context->adapter);
	srq->pd = usrq->pd->number;
	srq->user_index = driver->uidx;
	srq->rq.linked = true;

	if (request->type != IB_UVERBS_SRQT_BASIC) {
		usrq->cq = uobject_use(request->cq);
		srq->cq = usrq->cq->cq->number;
	}
	if (request->type == IB_UVERBS_SRQT_XRC) {
		usrq->xrcd = uobject_use(request->xrcd);
		srq->xrcd = usrq->xrcd->number;
	}
	if (request->type == IB_UVERBS_SRQT_TM) {
		/* The driver keeps one entry in hand. */
		srq->num_tags = request->max_tags + 1;
		srq->tags = heap_alloc(srq->num_tags * sizeof(struct tag));
		if (!srq->tags)
			return -ENOMEM;
	}
	return rq_set_up(cmd, &srq->rq, &layout, &usrq->ring);
}

/* As on a ConnectX, a limit given at creation does not arm the queue. */
static int create(struct uverbs_call *cmd, const struct srq_request *request,
		  struct ib_uverbs_create_srq_resp *response)
{
	int err = check_request(cmd, request);
	struct usrq *usrq;
	struct srq *srq;

	if (err)
		return err;
	usrq = uobject_create(cmd, UOBJECT_SRQ, sizeof(*usrq), destroy_srq);
	srq = usrq ? uobject_alloc_record(cmd, RECORD_SRQ) : NULL;
	if (!srq)
		return -ENOMEM;
	usrq->srq = srq;
	err = set_up(cmd, usrq, request);
	if (err)
		return err;

	by_slot[srq->number % SRQ_SLOTS] = usrq;
	record_publish(RECORD_SRQ, srq);
	announce_queue(cmd, EFFECT_SRQ_CREATED, srq->number, usrq->ring);
	*response = (struct ib_uverbs_create_srq_resp){ usrq->object.handle, srq->rq.entries - 1,
							request->max_sge, srq->number };
	((struct mlx5_ib_create_srq_resp *)cmd->driver_out)->srqn = srq->number;
	return 0;
}

static int create_srq_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_create_srq *in = cmd->in;
	struct srq_request request = {
		.user_handle = in->user_handle,
		.pd = uobject_get(cmd, UOBJECT_PD, in->pd_handle),
		.max_wr = in->max_wr,
		.max_sge = in->max_sge,
		.event_file = cmd->context->event_file,
	};

	return create(cmd, &request, cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_SRQ, "ibv_create_srq", create_srq_by_write,
	      sizeof(struct ib_uverbs_create_srq), sizeof(struct ib_uverbs_create_srq_resp));

static int create_xsrq(struct uverbs_call *cmd)
{
	const struct ib_uverbs_create_xsrq *in = cmd->in;
	struct srq_request request = {
		.user_handle = in->user_handle,
		.pd = uobject_get(cmd, UOBJECT_PD, in->pd_handle),
		.type = in->srq_type,
		.max_wr = in->max_wr,
		.max_sge = in->max_sge,
		.max_tags = in->max_num_tags,
		.event_file = cmd->context->event_file,
	};

	if (in->srq_type != IB_UVERBS_SRQT_BASIC)
		request.cq = uobject_get(cmd, UOBJECT_CQ, in->cq_handle);
	if (in->srq_type == IB_UVERBS_SRQT_XRC)
		request.xrcd = uobject_get(cmd, UOBJECT_XRCD, in->xrcd_handle);
	return create(cmd, &request, cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_XSRQ, "ibv_create_srq", create_xsrq,
	      sizeof(struct ib_uverbs_create_xsrq), sizeof(struct ib_uverbs_create_srq_resp));

static int create_srq(struct uverbs_call *cmd)
{
	struct srq_request request = {
		.user_handle = attr_number(cmd, UVERBS_ATTR_CREATE_SRQ_USER_HANDLE),
		.pd = attr_object(cmd, UVERBS_ATTR_CREATE_SRQ_PD_HANDLE),
		.cq = attr_object(cmd, UVERBS_ATTR_CREATE_SRQ_CQ_HANDLE),
		.xrcd = attr_object(cmd, UVERBS_ATTR_CREATE_SRQ_XRCD_HANDLE),
		.type = attr_number(cmd, UVERBS_ATTR_CREATE_SRQ_TYPE),
		.max_wr = attr_number(cmd, UVERBS_ATTR_CREATE_SRQ_MAX_WR),
		.max_sge = attr_number(cmd, UVERBS_ATTR_CREATE_SRQ_MAX_SGE),
		.max_tags = attr_number(cmd, UVERBS_ATTR_CREATE_SRQ_MAX_NUM_TAGS),
		.event_file = events_file_for(cmd, UVERBS_ATTR_CREATE_SRQ_EVENT_FD),
	};
	struct ib_uverbs_create_srq_resp response;
	int err = create(cmd, &request, &response);

	if (err)
		return err;
	attr_put_value(cmd, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR, u32, response.max_wr);
	attr_put_value(cmd, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE, u32, response.max_sge);
	attr_put_value(cmd, UVERBS_ATTR_CREATE_SRQ_RESP_SRQ_NUM, u32, response.srqn);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE, "ibv_create_srq", create_srq,
	     NEEDS(NEW, UVERBS_ATTR_CREATE_SRQ_HANDLE, 0),
	     NEEDS(HANDLE, UVERBS_ATTR_CREATE_SRQ_PD_HANDLE, UOBJECT_PD),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_SRQ_XRCD_HANDLE, UOBJECT_XRCD),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_SRQ_CQ_HANDLE, UOBJECT_CQ),
	     NEEDS(IN, UVERBS_ATTR_CREATE_SRQ_USER_HANDLE, sizeof(u64)),
	     NEEDS(IN, UVERBS_ATTR_CREATE_SRQ_MAX_WR, sizeof(u32)),
	     NEEDS(IN, UVERBS_ATTR_CREATE_SRQ_MAX_SGE, sizeof(u32)),
	     NEEDS(IN, UVERBS_ATTR_CREATE_SRQ_LIMIT, sizeof(u32)),
	     TAKES(IN, UVERBS_ATTR_CREATE_SRQ_MAX_NUM_TAGS, sizeof(u32)),
	     NEEDS(IN, UVERBS_ATTR_CREATE_SRQ_TYPE, sizeof(u32)),
	     TAKES(FD, UVERBS_ATTR_CREATE_SRQ_EVENT_FD, 0),
	     NEEDS(OUT, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR, sizeof(u32)),
	     NEEDS(OUT, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE, sizeof(u32)),
	     TAKES(OUT, UVERBS_ATTR_CREATE_SRQ_RESP_SRQ_NUM, sizeof(u32)));

static int modify_srq(struct uverbs_call *cmd)
{
	const struct ib_uverbs_modify_srq *request = cmd->in;
	struct usrq *usrq = uobject_get(cmd, UOBJECT_SRQ, request->srq_handle);

	if (!usrq)
		return -EINVAL;
	if (request->attr_mask & IBV_SRQ_MAX_WR)
		return refuse(cmd, -EINVAL, "unsupported", "a ConnectX cannot resize an SRQ");
	if (!(request->attr_mask & IBV_SRQ_LIMIT))
		return 0;
	if (request->srq_limit >= usrq->srq->rq.entries)
		return refuse(cmd, -EINVAL, "limit", "srq_limit is %u, but the SRQ holds only %u",
			      request->srq_limit, usrq->srq->rq.entries - 1);
	store_relaxed(&usrq->srq->limit, request->srq_limit);
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_MODIFY_SRQ, "ibv_modify_srq", modify_srq,
	      sizeof(struct ib_uverbs_modify_srq), 0);

static int query_srq(struct uverbs_call *cmd)
{
	const struct ib_uverbs_query_srq *request = cmd->in;
	const struct usrq *usrq = uobject_get(cmd, UOBJECT_SRQ, request->srq_handle);

	if (!usrq)
		return -EINVAL;
	*(struct ib_uverbs_query_srq_resp *)cmd->out =
		(struct ib_uverbs_query_srq_resp){ usrq->srq->rq.entries - 1, usrq->max_sge,
						   load_relaxed(&usrq->srq->limit), 0 };
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_QUERY_SRQ, "ibv_query_srq", query_srq,
	      sizeof(struct ib_uverbs_query_srq), sizeof(struct ib_uverbs_query_srq_resp));

static int remove_srq(struct uverbs_call *cmd, struct usrq *usrq, u32 *events_read)
{
	return usrq ? remove_queue(cmd, &usrq->object, usrq->srq->rq.owner, events_read) : -EINVAL;
}

static int destroy_srq_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_destroy_srq *request = cmd->in;

	return remove_srq(cmd, uobject_get(cmd, UOBJECT_SRQ, request->srq_handle), cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DESTROY_SRQ, "ibv_destroy_srq", destroy_srq_by_write,
	      sizeof(struct ib_uverbs_destroy_srq), sizeof(struct ib_uverbs_destroy_srq_resp));

static int destroy_srq_by_ioctl(struct uverbs_call *cmd)
{
	u32 events_read = 0;
	int err = remove_srq(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_SRQ_HANDLE), &events_read);

	attr_put_value(cmd, UVERBS_ATTR_DESTROY_SRQ_RESP, u32, events_read);
	return err;
}
IOCTL_METHOD(UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_DESTROY, "ibv_destroy_srq", destroy_srq_by_ioctl,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_SRQ_HANDLE, UOBJECT_SRQ),
	     NEEDS(OUT, UVERBS_ATTR_DESTROY_SRQ_RESP, sizeof(struct ib_uverbs_destroy_srq_resp)));
