/* Shared receive queues: basic, XRC and tag-matching. */
#include "hca/srq.h"
#include "uapi/uverbs/uverbs.h"

/* Adds the driver's part to @attr. */
static int create(struct uverbs_call *cmd, struct hca_srq_attr *attr,
		  struct ib_uverbs_create_srq_resp *response)
{
	const struct mlx5_ib_create_srq *driver = cmd->driver_in;
	struct hca_srq *hsrq;
	int err;

	/* Linux has no better word for an unknown XRC domain. */
	if (cmd->fault)
		return attr->type == IBV_SRQT_XRC && !attr->xrcd ? -EINVAL : cmd->fault;
	if (cmd->driver_in_size < offsetofend(struct mlx5_ib_create_srq, flags) ||
	    driver->reserved0 || driver->reserved1)
		return -EINVAL;
	if (attr->type == IBV_SRQT_TM && port_is_ethernet(node_port(cmd->context->adapter, 1)))
		return refuse(cmd, -EOPNOTSUPP, "unsupported", "tag matching needs InfiniBand");
	attr->address = driver->buf_addr;
	attr->doorbell = driver->db_addr;
	attr->user_index = driver->uidx;
	err = hca_create_srq(&cmd->hca, attr, &hsrq);
	if (err)
		return err;

	*response =
		(struct ib_uverbs_create_srq_resp){ hsrq->object.handle, hca_query_srq(hsrq).max_wr,
						    attr->max_sge, hsrq->srq->number };
	((struct mlx5_ib_create_srq_resp *)cmd->driver_out)->srqn = hsrq->srq->number;
	return 0;
}

static int create_srq_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_create_srq *in = cmd->in;
	struct hca_srq_attr attr = {
		.events.user_handle = in->user_handle,
		.pd = uobject_get(cmd, HCA_PD, in->pd_handle),
		.max_wr = in->max_wr,
		.max_sge = in->max_sge,
	};

	return create(cmd, &attr, cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_SRQ, "ibv_create_srq", create_srq_by_write,
	      sizeof(struct ib_uverbs_create_srq), sizeof(struct ib_uverbs_create_srq_resp));

static int create_xsrq(struct uverbs_call *cmd)
{
	const struct ib_uverbs_create_xsrq *in = cmd->in;
	struct hca_srq_attr attr = {
		.events.user_handle = in->user_handle,
		.pd = uobject_get(cmd, HCA_PD, in->pd_handle),
		.type = in->srq_type,
		.max_wr = in->max_wr,
		.max_sge = in->max_sge,
		.max_tags = in->max_num_tags,
	};

	if (in->srq_type != IB_UVERBS_SRQT_BASIC)
		attr.cq = uobject_get(cmd, HCA_CQ, in->cq_handle);
	if (in->srq_type == IB_UVERBS_SRQT_XRC)
		attr.xrcd = uobject_get(cmd, HCA_XRCD, in->xrcd_handle);
	return create(cmd, &attr, cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_XSRQ, "ibv_create_srq", create_xsrq,
	      sizeof(struct ib_uverbs_create_xsrq), sizeof(struct ib_uverbs_create_srq_resp));

static int create_srq(struct uverbs_call *cmd)
{
	struct hca_srq_attr attr = {
		.events.user_handle = attr_number(cmd, UVERBS_ATTR_CREATE_SRQ_USER_HANDLE),
		.pd = attr_object(cmd, UVERBS_ATTR_CREATE_SRQ_PD_HANDLE),
		.cq = attr_object(cmd, UVERBS_ATTR_CREATE_SRQ_CQ_HANDLE),
		.xrcd = attr_object(cmd, UVERBS_ATTR_CREATE_SRQ_XRCD_HANDLE),
		.type = attr_number(cmd, UVERBS_ATTR_CREATE_SRQ_TYPE),
		.max_wr = attr_number(cmd, UVERBS_ATTR_CREATE_SRQ_MAX_WR),
		.max_sge = attr_number(cmd, UVERBS_ATTR_CREATE_SRQ_MAX_SGE),
		.max_tags = attr_number(cmd, UVERBS_ATTR_CREATE_SRQ_MAX_NUM_TAGS),
		.events.queue = attr_event_queue(cmd, UVERBS_ATTR_CREATE_SRQ_EVENT_FD),
	};
	struct ib_uverbs_create_srq_resp response;
	int err = create(cmd, &attr, &response);

	if (err)
		return err;
	attr_put_value(cmd, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR, u32, response.max_wr);
	attr_put_value(cmd, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE, u32, response.max_sge);
	attr_put_value(cmd, UVERBS_ATTR_CREATE_SRQ_RESP_SRQ_NUM, u32, response.srqn);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE, "ibv_create_srq", create_srq,
	     NEEDS(NEW, UVERBS_ATTR_CREATE_SRQ_HANDLE, 0),
	     NEEDS(HANDLE, UVERBS_ATTR_CREATE_SRQ_PD_HANDLE, HCA_PD),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_SRQ_XRCD_HANDLE, HCA_XRCD),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_SRQ_CQ_HANDLE, HCA_CQ),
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
	struct hca_srq *hsrq = uobject_get(cmd, HCA_SRQ, request->srq_handle);
	struct ibv_srq_attr attr = { .max_wr = request->max_wr, .srq_limit = request->srq_limit };

	return hsrq ? hca_modify_srq(&cmd->hca, hsrq, &attr, request->attr_mask) : cmd->fault;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_MODIFY_SRQ, "ibv_modify_srq", modify_srq,
	      sizeof(struct ib_uverbs_modify_srq), 0);

static int query_srq(struct uverbs_call *cmd)
{
	const struct ib_uverbs_query_srq *request = cmd->in;
	const struct hca_srq *hsrq = uobject_get(cmd, HCA_SRQ, request->srq_handle);
	struct ibv_srq_attr attr;

	if (!hsrq)
		return cmd->fault;
	attr = hca_query_srq(hsrq);
	*(struct ib_uverbs_query_srq_resp *)cmd->out =
		(struct ib_uverbs_query_srq_resp){ attr.max_wr, attr.max_sge, attr.srq_limit, 0 };
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_QUERY_SRQ, "ibv_query_srq", query_srq,
	      sizeof(struct ib_uverbs_query_srq), sizeof(struct ib_uverbs_query_srq_resp));

static int remove_srq(struct uverbs_call *cmd, struct hca_srq *hsrq, u32 *events_read)
{
	struct hca_object was;
	int err;

	if (!hsrq)
		return cmd->fault;
	was = hsrq->object;
	err = hca_destroy_srq(&cmd->hca, hsrq, events_read);
	if (!err)
		acks_expect(cmd, &was, *events_read, 0);
	return err;
}

static int destroy_srq_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_destroy_srq *request = cmd->in;

	return remove_srq(cmd, uobject_get(cmd, HCA_SRQ, request->srq_handle), cmd->out);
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
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_SRQ_HANDLE, HCA_SRQ),
	     NEEDS(OUT, UVERBS_ATTR_DESTROY_SRQ_RESP, sizeof(struct ib_uverbs_destroy_srq_resp)));
