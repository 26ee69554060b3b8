/* The objects of an rdma_cm event channel: ids, multicast joins, and their unread events. */
#include "uapi/ucma/ucma.h"

#include <infiniband/umad_sa_mcm.h>
#include <stdlib.h>
#include <string.h>

#define NO_HANDLE UINT32_MAX

/* Handles are reused, as librdmacm indexes an array with them. */
struct handles {
	struct slot {
		void *object;
		u32 next_free;
	} * slots;
	u32 size, first_free;
};

struct ucma_event {
	struct list on_channel, on_id;
	struct ucma_id *id;
	struct cma_event body;
};

static struct handles id_handles, join_handles;

static u32 handle_add(struct handles *handles, void *object)
{
	u32 handle = handles->first_free;

	if (handle == handles->size) {
		u32 size = handles->size * 2 ?: 64;
		struct slot *slots = reallocarray(handles->slots, size, sizeof(*slots));

		if (!slots)
			return NO_HANDLE;
		for (handles->slots = slots; handles->size < size; handles->size++)
			slots[handles->size] = (struct slot){ .next_free = handles->size + 1 };
	}
	handles->first_free = handles->slots[handle].next_free;
	handles->slots[handle].object = object;
	return handle;
}

static void handle_remove(struct handles *handles, u32 handle)
{
	handles->slots[handle] = (struct slot){ .next_free = handles->first_free };
	handles->first_free = handle;
}

static void *handle_find(const struct handles *handles, u32 handle)
{
	return handle < handles->size ? handles->slots[handle].object : NULL;
}

static void update_readable(struct ucma_channel *channel)
{
	file_set_readable(channel->file, !list_empty(&channel->events));
}

static bool queue_event(struct cma_id *cma, const struct cma_event *body)
{
	struct ucma_id *id = cma->owner;
	struct ucma_event *event;

	/* Until a request is accepted, the program could not tell whose event this is. */
	if (!id || !id->uid || (body->request && !id->backlog))
		return false;
	event = malloc(sizeof(*event));
	if (!event)
		return false;
	event->id = id;
	event->body = *body;
	if (body->request)
		id->backlog--;
	list_add_tail(&id->events, &event->on_id);
	list_add_tail(&id->channel->events, &event->on_channel);
	file_add_readable(id->channel->file);
	return true;
}

static void free_event(struct ucma_event *event)
{
	struct ucma_channel *channel = event->id->channel;

	if (event->body.request)
		cma_destroy(event->body.request);
	list_del(&event->on_id);
	list_del(&event->on_channel);
	free(event);
	update_readable(channel);
}

static void free_join(struct ucma_join *join)
{
	list_for_each_safe(struct ucma_event, event, &join->id->events, on_id)
		if (event->body.join == &join->cma)
			free_event(event);
	cma_leave(&join->cma);
	handle_remove(&join_handles, join->handle);
	list_del(&join->link);
	free(join);
}

static struct ucma_id *add_id(struct ucma_channel *channel, struct cma_id *cma)
{
	struct ucma_id *id = calloc(1, sizeof(*id));

	if (!id)
		return NULL;
	id->handle = handle_add(&id_handles, id);
	if (id->handle == NO_HANDLE) {
		free(id);
		return NULL;
	}
	id->channel = channel;
	id->cma = cma;
	list_init(&id->events);
	list_init(&id->joins);
	list_add_tail(&channel->ids, &id->link);
	cma->owner = id;
	cma->handler = queue_event;
	return id;
}

/* Leaves the struct cma_id without an owner. */
static void remove_id(struct ucma_id *id)
{
	id->cma->owner = NULL;
	handle_remove(&id_handles, id->handle);
	list_del(&id->link);
	free(id);
}

void ucma_free_id(struct ucma_id *id)
{
	struct cma_id *cma = id->cma;

	list_for_each_safe(struct ucma_join, join, &id->joins, link)
		free_join(join);
	list_for_each_safe(struct ucma_event, event, &id->events, on_id)
		free_event(event);
	remove_id(id);
	cma_destroy(cma);
}

int ucma_find_id(const struct ucma_channel *channel, u32 handle, struct ucma_id **id)
{
	*id = handle_find(&id_handles, handle);
	if (!*id)
		return -ENOENT;
	return (*id)->channel == channel ? 0 : -EINVAL;
}

static int qp_type_of(const struct rdma_ucm_create_id *command)
{
	switch (command->ps) {
	case RDMA_PS_TCP:
		return IBV_QPT_RC;
	case RDMA_PS_UDP:
	case RDMA_PS_IPOIB:
		return IBV_QPT_UD;
	case RDMA_PS_IB:
		return command->qp_type;
	default:
		return -EINVAL;
	}
}

int ucma_create_id(struct ucma_call *c)
{
	int err, qp_type = qp_type_of(&c->create_id);
	struct ucma_id *id;
	struct cma_id *cma;

	if (qp_type < 0) {
		cause_set(&c->why, "wrong-port-space", "%#x is not a port space", c->create_id.ps);
		return qp_type;
	}
	cma = cma_create(c->channel->file->host, c->call->client->pid, c->create_id.ps, qp_type);
	if (!cma)
		return -ENOMEM;
	id = add_id(c->channel, cma);
	if (!id) {
		cma_destroy(cma);
		return -ENOMEM;
	}
	id->uid = c->create_id.uid;
	err = ucma_respond(c, c->create_id.response, &id->handle, sizeof(id->handle));
	if (err)
		ucma_free_id(id);
	return err;
}

int ucma_destroy_id(struct ucma_call *c)
{
	struct ucma_id *id;
	int err = ucma_find_id(c->channel, c->destroy.id, &id);
	u32 events_read;

	if (err)
		return err;
	events_read = id->events_read;
	ucma_free_id(id);
	return ucma_respond(c, c->destroy.response, &events_read, sizeof(events_read));
}

int ucma_migrate_id(struct ucma_call *c)
{
	struct file *old = call_get_file(c->call, (s32)c->migrate.fd);
	struct ucma_id *id;
	int err;

	if (!old || old->ops != &ucma_file_ops)
		return -EINVAL;
	err = ucma_find_id(old->private, c->migrate.id, &id);
	if (err)
		return err;
	if (id->cma->state == CMA_REMOVED)
		return -ENXIO;
	id->channel = c->channel;
	list_del(&id->link);
	list_add_tail(&c->channel->ids, &id->link);
	list_for_each(struct ucma_event, event, &id->events, on_id) {
		list_del(&event->on_channel);
		list_add_tail(&c->channel->events, &event->on_channel);
	}
	update_readable(old->private);
	update_readable(c->channel);
	return ucma_respond(c, c->migrate.response, &id->events_read, sizeof(id->events_read));
}

int ucma_get_event(struct ucma_call *c)
{
	struct ucma_event *event = list_first(&c->channel->events, struct ucma_event, on_channel);
	struct ucma_id *request = NULL;
	struct rdma_ucm_event_resp *resp;
	struct ucma_join *join;
	int err;

	if (!event || c->call->request.flags & REQUEST_FOUND_NO_EVENT) {
		cma_later_hurry(c->call->client->pid);
		return -EAGAIN;
	}
	if (event->body.request) {
		request = add_id(c->channel, event->body.request);
		if (!request)
			return -ENOMEM;
	}
	join = event->body.join ? container_of(event->body.join, struct ucma_join, cma) : NULL;
	resp = &event->body.resp;
	resp->uid = join ? join->uid : event->id->uid;
	resp->id = join ? join->handle : (request ?: event->id)->handle;
	err = ucma_respond(c, c->get_event.response, resp, sizeof(*resp));
	if (err) {
		if (request)
			remove_id(request);
		return err;
	}

	event->id->events_read++;
	if (join)
		join->events_read++;
	if (request)
		event->id->backlog++;
	event->body.request = NULL;
	free_event(event);
	return 0;
}

int ucma_write_event(struct ucma_call *c)
{
	const struct ucma_write_event *command = &c->write_event;
	struct cma_event event = { .resp = { .event = command->event, .status = command->status } };

	if ((command->event != CMA_USER && command->event != CMA_INTERNAL) || !c->id->uid)
		return -EINVAL;
	memcpy(&event.resp.param, &command->argument, sizeof(command->argument));
	return queue_event(c->id->cma, &event) ? 0 : -ENOMEM;
}

int ucma_join(struct ucma_call *c, const union cma_address *address, u32 flags, u64 uid,
	      u64 response)
{
	struct ucma_join *join;
	int err;

	if (flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return -EINVAL;
	join = calloc(1, sizeof(*join));
	if (!join)
		return -ENOMEM;
	join->handle = handle_add(&join_handles, join);
	if (join->handle == NO_HANDLE) {
		free(join);
		return -ENOMEM;
	}
	join->id = c->id;
	join->uid = uid;
	list_add_tail(&c->id->joins, &join->link);
	err = cma_join(c->id->cma, &join->cma, address,
		       flags == RDMA_MC_JOIN_FLAG_FULLMEMBER ?
			       UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER :
			       UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER,
		       &c->why);
	err = err ?: ucma_respond(c, response, &join->handle, sizeof(join->handle));
	if (err)
		free_join(join);
	return err;
}

int ucma_leave(struct ucma_call *c)
{
	struct ucma_join *join = handle_find(&join_handles, c->destroy.id);
	u32 events_read;

	if (!join)
		return -ENOENT;
	if (join->id->channel != c->channel)
		return -EINVAL;
	if (join->id->cma->state == CMA_REMOVED)
		return -ENXIO;
	events_read = join->events_read;
	free_join(join);
	return ucma_respond(c, c->destroy.response, &events_read, sizeof(events_read));
}
