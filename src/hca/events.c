#include "hca/events.h"

#include "net/change.h"

#include <stdlib.h>

/* A program that never reads its events must not make the daemon grow without end. */
#define MAX_QUEUED_EVENTS 131072

struct queued_event {
	struct list on_queue, on_object;
	struct hca_object *object; /* or NULL */
	struct hca_event event;
};

DECLARE_TABLE(adapter_listeners);

static LIST(open_queues);

static void enqueue(struct hca_event_queue *queue, struct hca_object *object,
		    struct hca_event event)
{
	struct queued_event *queued;

	if (queue->is_dead || queue->count == MAX_QUEUED_EVENTS)
		return;
	queued = malloc(sizeof(*queued));
	if (!queued)
		return;
	*queued = (struct queued_event){ .object = object, .event = event };
	list_add_tail(&queue->events, &queued->on_queue);
	queue->count++;
	if (object)
		list_add_tail(&object->events, &queued->on_object);
	queue->set_readable(queue->reader, true);
}

static void dequeue(struct hca_event_queue *queue, struct queued_event *queued)
{
	if (queued->object)
		list_del(&queued->on_object);
	list_del(&queued->on_queue);
	free(queued);
	if (!--queue->count)
		queue->set_readable(queue->reader, false);
}

static struct hca_event_queue *get_queue(struct hca_event_queue *queue)
{
	if (queue)
		queue->refs++;
	return queue;
}

void hca_events_put(struct hca_event_queue *queue)
{
	if (queue && !--queue->refs)
		free(queue);
}

struct hca_event_queue *hca_events_open(struct hca_context *context,
					void (*set_readable)(void *reader, bool readable),
					void *reader)
{
	struct hca_event_queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return NULL;
	queue->adapter = context->adapter;
	queue->set_readable = set_readable;
	queue->reader = reader;
	list_init(&queue->events);
	list_add_tail(&open_queues, &queue->link);
	if (!context->events)
		context->events = get_queue(queue);
	return get_queue(queue);
}

void hca_events_close(struct hca_event_queue *queue)
{
	list_for_each_safe(struct queued_event, queued, &queue->events, on_queue)
		dequeue(queue, queued);
	queue->is_dead = true;
	list_del(&queue->link);
	hca_events_put(queue);
}

const struct hca_event *hca_events_peek(const struct hca_event_queue *queue)
{
	const struct queued_event *queued =
		list_first(&queue->events, struct queued_event, on_queue);

	return queued ? &queued->event : NULL;
}

void hca_events_pop(struct hca_event_queue *queue)
{
	struct queued_event *queued =
		container_of(queue->events.next, struct queued_event, on_queue);

	if (queued->object)
		queued->object->events_read++;
	dequeue(queue, queued);
}

void hca_events_attach(struct hca_object *object, struct hca_event_target target)
{
	object->user_handle = target.user_handle;
	object->event_queue = get_queue(target.queue ?: object->context->events);
}

void hca_events_detach(struct hca_object *object)
{
	hca_raise(object, EVENT_DESTROYED);
	list_for_each_safe(struct queued_event, queued, &object->events, on_object)
		dequeue(object->event_queue, queued);
	hca_events_put(object->event_queue);
	object->event_queue = NULL;
}

void hca_raise(struct hca_object *object, u32 type)
{
	list_for_each_safe(struct hca_subscriber, subscriber, &object->subscribers, link)
		subscriber->notify(subscriber, object, type);
	if (object->event_queue && !object->is_devx && type < EVENT_COMPLETION)
		enqueue(object->event_queue, object,
			(struct hca_event){ object->user_handle, type });
}

void hca_raise_on_adapter(const struct node *adapter, enum ibv_event_type type, u8 port)
{
	list_for_each(struct hca_event_queue, queue, &open_queues, link) {
		if (queue->adapter != adapter)
			continue;
		enqueue(queue, NULL, (struct hca_event){ port, type });
		queue->is_dead |= type == IBV_EVENT_DEVICE_FATAL;
	}
	for_each_registered(struct adapter_listener, listener, adapter_listeners)
		listener->notify(adapter, type, port);
}

/* mlx5 has no event for a new subnet manager, unless that asks clients to register again. */
static void on_port_change(struct port *port, unsigned int changes)
{
	const struct {
		enum port_change change;
		enum ibv_event_type event;
	} events[] = {
		{ PORT_CHANGED_LID, IBV_EVENT_LID_CHANGE },
		{ PORT_CHANGED_PKEYS, IBV_EVENT_PKEY_CHANGE },
		{ PORT_CHANGED_GIDS, IBV_EVENT_GID_CHANGE },
		{ PORT_CHANGED_REREGISTER, IBV_EVENT_CLIENT_REREGISTER },
		{ PORT_CHANGED_ACTIVE,
		  port->state == PORT_ACTIVE ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR },
	};

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (changes & events[i].change)
			hca_raise_on_adapter(port_node(port), events[i].event, port->num);
}
ON_PORT_CHANGE(on_port_change);
