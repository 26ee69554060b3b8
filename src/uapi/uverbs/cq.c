/* Completion queues. */
#include "hca/cq.h"
#include "uapi/uverbs/uverbs.h"

#define CREATE_FLAGS (IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)
#define DRIVER_FLAGS (MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD | MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX)

struct cq_request {
	u64 user_handle;
	s64 channel_fd;
	u32 entries, vector, flags;
	struct hca_event_queue *events;
};

static int create(struct uverbs_call *cmd, const struct cq_request *request,
		  struct ib_uverbs_create_cq_resp *response)
{
	const struct mlx5_ib_create_cq *driver = cmd->driver_in;
	const struct file *channel = call_get_file(cmd->call, request->channel_fd);
	struct hca_cq_attr attr = {
		.events = { request->user_handle, request->events },
		.buffer = { driver->buf_addr, request->entries, driver->cqe_size },
		.doorbell = driver->db_addr,
		.vector = request->vector,
		.uar = driver->flags & MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX ?
			       driver->uar_page_index :
			       0,
		.ignore_overrun = request->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN,
		.timestamps = request->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION,
		.channel = channel ? channel->id : 0,
		.forget_events = channel_forget_cq,
	};
	struct hca_cq *hcq;
	int err;

	if (cmd->driver_in_size < offsetofend(struct mlx5_ib_create_cq, cqe_size))
		return -EINVAL;
	if (driver->flags & ~(DRIVER_FLAGS | MLX5_IB_CREATE_CQ_FLAGS_REAL_TIME_TS) ||
	    driver->reserved0 || driver->reserved1)
		return -EINVAL;
	if (request->flags & ~CREATE_FLAGS || driver->flags & ~DRIVER_FLAGS || driver->cqe_comp_en)
		return -EOPNOTSUPP;
	if (driver->flags & MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD && driver->cqe_size != 128)
		return -EOPNOTSUPP;
	if (request->channel_fd >= 0 && (!channel || channel->ops->kind != FILE_COMP_CHANNEL ||
					 channel->parent != cmd->file->file->id))
		return refuse(cmd, -EBADF, "bad-handle",
			      "descriptor %d is not a completion channel of this context",
			      (int)request->channel_fd);
	err = hca_create_cq(&cmd->hca, &attr, &hcq);
	if (err)
		return err;

	response->cq_handle = hcq->object.handle;
	response->cqe = hca_cq_entries(hcq);
	((struct mlx5_ib_create_cq_resp *)cmd->driver_out)->cqn = hcq->cq->number;
	return 0;
}

static int create_cq_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_create_cq *in = cmd->in;
	/* This command has no flags to ask with, and the adapter stamps every entry. */
	u32 flags = IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	struct cq_request request = { in->user_handle, in->comp_channel,
				      in->cqe,	       in->comp_vector,
				      flags,	       NULL };

	return create(cmd, &request, cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_CQ, "ibv_create_cq", create_cq_by_write,
	      sizeof(struct ib_uverbs_create_cq), sizeof(struct ib_uverbs_create_cq_resp));

static int create_cq_ex(struct uverbs_call *cmd)
{
	const struct ib_uverbs_ex_create_cq *in = cmd->in;
	struct ib_uverbs_ex_create_cq_resp *response = cmd->out;
	struct cq_request request = { in->user_handle, in->comp_channel, in->cqe,
				      in->comp_vector, in->flags,	 NULL };

	response->response_length = sizeof(*response);
	return in->comp_mask || in->reserved ? -EINVAL : create(cmd, &request, &response->base);
}
WRITE_COMMAND(EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_CQ), "ibv_create_cq", create_cq_ex,
	      sizeof(struct ib_uverbs_ex_create_cq), sizeof(struct ib_uverbs_ex_create_cq_resp));

static int create_cq(struct uverbs_call *cmd)
{
	struct cq_request request = {
		.user_handle = attr_number(cmd, UVERBS_ATTR_CREATE_CQ_USER_HANDLE),
		.channel_fd = attr_find(cmd, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL) ?
				      (s64)attr_number(cmd, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL) :
				      -1,
		.entries = attr_number(cmd, UVERBS_ATTR_CREATE_CQ_CQE),
		.vector = attr_number(cmd, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR),
		.flags = attr_number(cmd, UVERBS_ATTR_CREATE_CQ_FLAGS),
		.events = attr_event_queue(cmd, UVERBS_ATTR_CREATE_CQ_EVENT_FD),
	};
	struct ib_uverbs_create_cq_resp response;
	int err = create(cmd, &request, &response);

	if (!err)
		attr_put_value(cmd, UVERBS_ATTR_CREATE_CQ_RESP_CQE, u32, response.cqe);
	return err;
}
IOCTL_METHOD(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, "ibv_create_cq", create_cq,
	     NEEDS(NEW, UVERBS_ATTR_CREATE_CQ_HANDLE, 0),
	     NEEDS(IN, UVERBS_ATTR_CREATE_CQ_CQE, sizeof(u32)),
	     NEEDS(IN, UVERBS_ATTR_CREATE_CQ_USER_HANDLE, sizeof(u64)),
	     TAKES(FD, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, 0),
	     NEEDS(IN, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, sizeof(u32)),
	     TAKES(IN, UVERBS_ATTR_CREATE_CQ_FLAGS, sizeof(u32)),
	     NEEDS(OUT, UVERBS_ATTR_CREATE_CQ_RESP_CQE, sizeof(u32)),
	     TAKES(FD, UVERBS_ATTR_CREATE_CQ_EVENT_FD, 0));

static int resize_cq(struct uverbs_call *cmd)
{
	const struct ib_uverbs_resize_cq *request = cmd->in;
	const struct mlx5_ib_resize_cq *driver = cmd->driver_in;
	struct hca_cq *hcq = uobject_get(cmd, HCA_CQ, request->cq_handle);
	struct hca_cq_buffer buffer = { driver->buf_addr, request->cqe, driver->cqe_size };
	int err = driver->reserved0 || driver->reserved1 ? -EINVAL : 0;

	if (!hcq)
		return cmd->fault;
	err = err ?: hca_resize_cq(&cmd->hca, hcq, &buffer);
	if (!err)
		((struct ib_uverbs_resize_cq_resp *)cmd->out)->cqe = hca_cq_entries(hcq);
	return err;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_RESIZE_CQ, "ibv_resize_cq", resize_cq,
	      sizeof(struct ib_uverbs_resize_cq), sizeof(struct ib_uverbs_resize_cq_resp));

static int modify_cq(struct uverbs_call *cmd)
{
	const struct ib_uverbs_ex_modify_cq *request = cmd->in;
	struct hca_cq *hcq = uobject_get(cmd, HCA_CQ, request->cq_handle);

	if (!hcq)
		return cmd->fault;
	if (!request->attr_mask || request->reserved)
		return -EINVAL;
	if (request->attr_mask != IBV_CQ_ATTR_MODERATE)
		return -EOPNOTSUPP;
	return hca_moderate_cq(&cmd->hca, hcq, request->attr.cq_count, request->attr.cq_period);
}
WRITE_COMMAND(EXTENDED(IB_USER_VERBS_EX_CMD_MODIFY_CQ), "ibv_modify_cq", modify_cq,
	      sizeof(struct ib_uverbs_ex_modify_cq), 0);

static int remove_cq(struct uverbs_call *cmd, struct hca_cq *hcq,
		     struct ib_uverbs_destroy_cq_resp *response)
{
	struct hca_object was;
	int err;

	if (!hcq)
		return cmd->fault;
	was = hcq->object;
	err = hca_check_unused(&cmd->hca, &hcq->object);
	err = err ?: channel_count_events(cmd, hcq->cq, &response->comp_events_reported);
	err = err ?: hca_destroy_cq(&cmd->hca, hcq, &response->async_events_reported);
	if (!err)
		acks_expect(cmd, &was, response->async_events_reported,
			    response->comp_events_reported);
	return err;
}

static int destroy_cq_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_destroy_cq *request = cmd->in;

	return remove_cq(cmd, uobject_get(cmd, HCA_CQ, request->cq_handle), cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DESTROY_CQ, "ibv_destroy_cq", destroy_cq_by_write,
	      sizeof(struct ib_uverbs_destroy_cq), sizeof(struct ib_uverbs_destroy_cq_resp));

static int destroy_cq_by_ioctl(struct uverbs_call *cmd)
{
	struct ib_uverbs_destroy_cq_resp response;
	int err = remove_cq(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_CQ_HANDLE), &response);

	if (!err)
		attr_put(cmd, UVERBS_ATTR_DESTROY_CQ_RESP, &response, sizeof(response));
	return err;
}
IOCTL_METHOD(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY, "ibv_destroy_cq", destroy_cq_by_ioctl,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_CQ_HANDLE, HCA_CQ),
	     NEEDS(OUT, UVERBS_ATTR_DESTROY_CQ_RESP, sizeof(struct ib_uverbs_destroy_cq_resp)));
