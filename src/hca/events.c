#include "hca/events.h"

#include "net/change.h"

#include <stdlib.h>

/* A program that never reads its events must not make the daemon grow without end. */
#define MAX_QUEUED_EVENTS 131072

struct event {
	struct list on_file, on_object;
	struct uobject *object; /* or NULL */
	struct ib_uverbs_async_event_desc desc;
};

struct event_file {
	struct list link;
	struct file *file;
	const struct node *adapter;
	struct list events;
	u32 count;
	bool is_dead; /* the device's removal was its last event */
};

static LIST(event_files);

static void enqueue(struct event_file *queue, struct uobject *object, u64 element,
		    enum ibv_event_type type)
{
	struct event *event =
		queue->count < MAX_QUEUED_EVENTS && !queue->is_dead ? malloc(sizeof(*event)) : NULL;

	if (!event)
		return;
	*event = (struct event){ .object = object, .desc = { element, type, 0 } };
	list_add_tail(&queue->events, &event->on_file);
	queue->count++;
	if (object)
		list_add_tail(&object->events, &event->on_object);
	file_set_readable(queue->file, true);
}

static void dequeue(struct event_file *queue, struct event *event)
{
	if (event->object)
		list_del(&event->on_object);
	list_del(&event->on_file);
	free(event);
	file_set_readable(queue->file, --queue->count);
}

static long read_event(struct file *file, struct call *call)
{
	struct event_file *queue = file->private;
	struct event *event = list_first(&queue->events, struct event, on_file);

	if (!event)
		return queue->is_dead ? -EIO : -EAGAIN;
	if (call->request.length < sizeof(event->desc))
		return -EINVAL;
	if (copy_to_caller(call, call->request.address, &event->desc, sizeof(event->desc)))
		return -EFAULT;
	if (event->object)
		event->object->events_read++;
	dequeue(queue, event);
	return sizeof(event->desc);
}

static void release_events(struct file *file)
{
	struct event_file *queue = file->private;

	list_for_each_safe(struct event, event, &queue->events, on_file)
		dequeue(queue, event);
	list_del(&queue->link);
	free(queue);
}

static const struct file_ops event_ops = {
	.kind = FILE_ASYNC_EVENTS,
	.read = read_event,
	.release = release_events,
};

int events_open(struct uverbs_call *cmd, u64 address, size_t size)
{
	struct event_file *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return -ENOMEM;
	queue->file = file_create_for(cmd->call, &event_ops, queue, address, size);
	if (!queue->file) {
		free(queue);
		return -ENFILE;
	}
	queue->adapter = cmd->context->adapter;
	list_init(&queue->events);
	list_add_tail(&event_files, &queue->link);
	if (!cmd->context->event_file)
		cmd->context->event_file = queue->file->id;
	return 0;
}

static int alloc_event_file(struct uverbs_call *cmd)
{
	return events_open(cmd, attr_data_address(cmd, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE),
			   sizeof(u64));
}
IOCTL_METHOD(UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC, "ibv_open_device",
	     alloc_event_file, NEEDS(NEW, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, 0));

u32 events_file_for(struct uverbs_call *cmd, u16 attr)
{
	const struct file *file =
		attr_find(cmd, attr) ? call_get_file(cmd->call, attr_number(cmd, attr)) : NULL;

	return file && file->ops == &event_ops ? file->id : cmd->context->event_file;
}

static struct event_file *queue_of(const struct uobject *object)
{
	const struct file *file = file_find(object->event_file);

	return file ? file->private : NULL;
}

void events_raise(struct uobject *object, enum ibv_event_type type)
{
	struct event_file *queue = queue_of(object);

	if (queue)
		enqueue(queue, object, object->user_handle, type);
}

void events_forget_object(struct uobject *object)
{
	list_for_each_safe(struct event, event, &object->events, on_object)
		dequeue(queue_of(object), event);
}

void events_raise_on_adapter(const struct node *adapter, enum ibv_event_type type, u8 port)
{
	list_for_each(struct event_file, queue, &event_files, link) {
		if (queue->adapter != adapter)
			continue;
		enqueue(queue, NULL, port, type);
		queue->is_dead |= type == IBV_EVENT_DEVICE_FATAL;
	}
}

static void on_port_change(struct port *port, unsigned int changes)
{
	const struct {
		enum port_change change;
		enum ibv_event_type event;
	} events[] = {
		{ PORT_CHANGED_LID, IBV_EVENT_LID_CHANGE },
		{ PORT_CHANGED_SM, IBV_EVENT_SM_CHANGE },
		{ PORT_CHANGED_PKEYS, IBV_EVENT_PKEY_CHANGE },
		{ PORT_CHANGED_GIDS, IBV_EVENT_GID_CHANGE },
		{ PORT_CHANGED_REREGISTER, IBV_EVENT_CLIENT_REREGISTER },
		{ PORT_CHANGED_ACTIVE,
		  port->state == PORT_ACTIVE ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR },
	};

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (changes & events[i].change)
			events_raise_on_adapter(port_node(port), events[i].event, port->num);
}
ON_PORT_CHANGE(on_port_change);
