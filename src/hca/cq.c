/* Completion queues: creating, resizing, moderating and destroying them. */
#include "mlx5/doorbell.h"
#include "hca/events.h"
#include "uapi/uverbs/objects.h"

#include <stdlib.h>
#include <uv.h>

#define CREATE_FLAGS (IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)
#define DRIVER_FLAGS (MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD | MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX)

struct moderation {
	uv_timer_t timer;
	struct cq *cq;
};

static struct ucq *by_slot[CQ_SLOTS];

struct ucq *ucq_find(u32 number)
{
	return cq_find(number) ? by_slot[number % CQ_SLOTS] : NULL;
}

static void free_moderation(uv_handle_t *timer)
{
	free(timer);
}

/* After this no event of the CQ is delivered, so the count is what libibverbs must wait for. */
static u32 close_events(struct cq *cq)
{
	return __atomic_fetch_or(&cq->events_read, CQ_EVENTS_CLOSED, __ATOMIC_SEQ_CST) &
	       ~CQ_EVENTS_CLOSED;
}

static void destroy_cq(struct uobject *object)
{
	struct ucq *ucq = (struct ucq *)object;

	if (ucq->moderation)
		uv_close((uv_handle_t *)&ucq->moderation->timer, free_moderation);
	if (ucq->cq) {
		close_events(ucq->cq);
		channel_forget_cq(ucq->cq->channel, ucq->cq->number);
		record_remove(RECORD_CQ, ucq->cq);
	}
	ring_release(ucq->ring);
}

/* The driver has rounded the size up, to one short of a power of two. */
static int make_buffer(struct uverbs_call *cmd, u32 entries, u32 entry_bytes, u64 address,
		       struct cq_buffer *buffer, struct ring **ring)
{
	u32 nent = round_up_power_of_2(entries + 1ULL);
	int err;

	if (!entries || entries > MAX_CQE)
		return refuse(cmd, -EINVAL, "limit", "a CQ has from 1 to %u entries", MAX_CQE);
	if ((entry_bytes != 64 && entry_bytes != 128) || address % PAGE_BYTES)
		return -EINVAL;
	err = ring_create(cmd->call, address, (u64)nent * entry_bytes, ring);
	if (err)
		return err;
	*buffer = (struct cq_buffer){
		nent, __builtin_ctz(entry_bytes), __builtin_ctz(nent), { (*ring)->memory }
	};
	return 0;
}

struct cq_request {
	u64 user_handle;
	s64 channel_fd;
	u32 entries, vector, flags, event_file;
};

static int check_request(struct uverbs_call *cmd, const struct cq_request *request, u32 *channel)
{
	const struct mlx5_ib_create_cq *driver = cmd->driver_in;
	const struct file *file = call_get_file(cmd->call, request->channel_fd);

	if (cmd->driver_in_size < offsetofend(struct mlx5_ib_create_cq, cqe_size))
		return -EINVAL;
	if (request->flags & ~CREATE_FLAGS || driver->flags & ~DRIVER_FLAGS || driver->cqe_comp_en)
		return -EOPNOTSUPP;
	if (driver->flags & MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD && driver->cqe_size != 128)
		return -EOPNOTSUPP;
	if (request->vector >= COMP_VECTORS)
		return refuse(cmd, -EINVAL, "limit", "comp_vector is %u, but there are only %u",
			      request->vector, COMP_VECTORS);
	if (request->channel_fd >= 0 && (!file || file->ops->kind != FILE_COMP_CHANNEL))
		return refuse(cmd, -EBADF, "bad-handle",
			      "descriptor %d is not a completion channel",
			      (int)request->channel_fd);
	*channel = file ? file->id : 0;
	return check_doorbell(cmd, driver->db_addr);
}

static int create(struct uverbs_call *cmd, const struct cq_request *request,
		  struct ib_uverbs_create_cq_resp *response)
{
	const struct mlx5_ib_create_cq *driver = cmd->driver_in;
	struct ucq *ucq;
	struct cq *cq;
	u32 channel = 0;
	int err;

	err = check_request(cmd, request, &channel);
	if (err)
		return err;
	ucq = uobject_create(cmd, UOBJECT_CQ, sizeof(*ucq), destroy_cq);
	cq = ucq ? uobject_alloc_record(cmd, RECORD_CQ) : NULL;
	if (!cq)
		return -ENOMEM;
	ucq->cq = cq;
	err = make_buffer(cmd, request->entries, driver->cqe_size, driver->buf_addr,
			  &cq->ring.buffer, &ucq->ring);
	if (err)
		return err;

	cq->node = node_id(cmd->context->adapter);
	cq->owner = cmd->call->client->shared->number;
	cq->channel = channel;
	cq->user_handle = ucq->object.user_handle = request->user_handle;
	cq->doorbell = driver->db_addr;
	cq->ignore_overrun = request->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	cq->timestamps = request->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	ucq->object.event_file = request->event_file;
	by_slot[cq->number % CQ_SLOTS] = ucq;
	record_publish(RECORD_CQ, cq);

	announce_queue(cmd, EFFECT_CQ_CREATED, cq->number, ucq->ring);
	response->cq_handle = ucq->object.handle;
	response->cqe = cq->ring.buffer.nent - 1;
	((struct mlx5_ib_create_cq_resp *)cmd->driver_out)->cqn = cq->number;
	return 0;
}

static int create_cq_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_create_cq *in = cmd->in;
	/* This command has no flags to ask with, and the adapter stamps every entry. */
	u32 flags = IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	struct cq_request request = { in->user_handle, in->comp_channel,
				      in->cqe,	       in->comp_vector,
				      flags,	       cmd->context->event_file };

	return create(cmd, &request, cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_CQ, "ibv_create_cq", create_cq_by_write,
	      sizeof(struct ib_uverbs_create_cq), sizeof(struct ib_uverbs_create_cq_resp));

static int create_cq_ex(struct uverbs_call *cmd)
{
	const struct ib_uverbs_ex_create_cq *in = cmd->in;
	struct ib_uverbs_ex_create_cq_resp *response = cmd->out;
	struct cq_request request = { in->user_handle, in->comp_channel, in->cqe,
				      in->comp_vector, in->flags,	 cmd->context->event_file };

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
		.event_file = events_file_for(cmd, UVERBS_ATTR_CREATE_CQ_EVENT_FD),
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

/*
 * libmlx5 holds its own lock for the whole resize, so the consumer's index stands still. Peers post
 * to the new ring from the moment that we let go, behind the place where it puts the old entries.
 */
static int switch_buffer(struct uverbs_call *cmd, struct cq *cq, const struct cq_buffer *buffer)
{
	struct thread_slot *thread = section_enter();
	u32 consumer, pending = 0;
	int err;

	err = doorbell_read(thread, cq->owner, cq->doorbell, &consumer) ? -EFAULT : 0;
	if (!err && !lock_try(thread, &cq->lock, RANK_CQ))
		err = -ERESTART;
	if (!err) {
		err = cq_resize(&cq->ring, buffer, consumer);
		pending = cq_pending(&cq->ring);
		if (!err) {
			add_relaxed(&cq->notified, 1);
			cq->after_solicited++;
		}
		lock_release(&cq->lock);
	}
	section_leave(thread);

	if (err != -EINVAL)
		return err;
	return refuse(cmd, err, "cq-too-full",
		      "cq %#x holds %u unpolled entries, so it cannot be resized from %u to %u",
		      cq->number, pending, cq->ring.buffer.nent - 1, buffer->nent - 1);
}

static int resize_cq(struct uverbs_call *cmd)
{
	const struct ib_uverbs_resize_cq *request = cmd->in;
	const struct mlx5_ib_resize_cq *driver = cmd->driver_in;
	struct ucq *ucq = uobject_get(cmd, UOBJECT_CQ, request->cq_handle);
	struct cq_buffer buffer = {};
	struct ring *ring = NULL;
	int err;

	if (!ucq || ucq->cq->owner != cmd->call->client->shared->number || ucq->cq->overrun ||
	    driver->cqe_size != cq_entry_bytes(&ucq->cq->ring.buffer))
		return -EINVAL;
	err = make_buffer(cmd, request->cqe, driver->cqe_size, driver->buf_addr, &buffer, &ring);
	err = err ?: switch_buffer(cmd, ucq->cq, &buffer);
	if (err) {
		ring_release(ring);
		return err;
	}

	ring_release(ucq->ring);
	ucq->ring = ring;
	ring_share(ring, cmd->call, ucq->object.handle);
	((struct ib_uverbs_resize_cq_resp *)cmd->out)->cqe = buffer.nent - 1;
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_RESIZE_CQ, "ibv_resize_cq", resize_cq,
	      sizeof(struct ib_uverbs_resize_cq), sizeof(struct ib_uverbs_resize_cq_resp));

static void on_period_over(uv_timer_t *timer)
{
	struct thread_slot *thread = section_enter();

	cq_end_moderation(thread, ((struct moderation *)timer)->cq);
	section_leave(thread);
}

static void on_period_begun(const void *report)
{
	const struct ucq *ucq = ucq_find(*(const u32 *)report);

	if (!ucq || !ucq->moderation)
		return;
	uv_update_time(uv_default_loop());
	uv_timer_start(&ucq->moderation->timer, on_period_over,
		       div_round_up(ucq->cq->moderation_us, 1000) + 1, 0);
}
ON_REPORT(REPORT_MODERATION, on_period_begun);

static int modify_cq(struct uverbs_call *cmd)
{
	const struct ib_uverbs_ex_modify_cq *request = cmd->in;
	struct ucq *ucq = uobject_get(cmd, UOBJECT_CQ, request->cq_handle);

	if (!ucq || !request->attr_mask || request->reserved)
		return -EINVAL;
	if (request->attr_mask != IBV_CQ_ATTR_MODERATE)
		return -EOPNOTSUPP;
	if (request->attr.cq_period > MAX_MODERATION_US)
		return refuse(cmd, -EINVAL, "limit", "cq_period is at most %u microseconds",
			      MAX_MODERATION_US);
	if (!ucq->moderation) {
		ucq->moderation = malloc(sizeof(*ucq->moderation));
		if (!ucq->moderation)
			return -ENOMEM;
		ucq->moderation->cq = ucq->cq;
		uv_timer_init(uv_default_loop(), &ucq->moderation->timer);
	}
	ucq->cq->moderation_count = request->attr.cq_count;
	ucq->cq->moderation_us = request->attr.cq_period;
	return 0;
}
WRITE_COMMAND(EXTENDED(IB_USER_VERBS_EX_CMD_MODIFY_CQ), "ibv_modify_cq", modify_cq,
	      sizeof(struct ib_uverbs_ex_modify_cq), 0);

static int remove_cq(struct uverbs_call *cmd, struct ucq *ucq,
		     struct ib_uverbs_destroy_cq_resp *response)
{
	int err = ucq ? uobject_check_unused(cmd, &ucq->object) : -EINVAL;

	if (err)
		return err;
	response->comp_events_reported = close_events(ucq->cq);
	return remove_queue(cmd, &ucq->object, 0, &response->async_events_reported);
}

static int destroy_cq_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_destroy_cq *request = cmd->in;

	return remove_cq(cmd, uobject_get(cmd, UOBJECT_CQ, request->cq_handle), cmd->out);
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
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_CQ_HANDLE, UOBJECT_CQ),
	     NEEDS(OUT, UVERBS_ATTR_DESTROY_CQ_RESP, sizeof(struct ib_uverbs_destroy_cq_resp)));
