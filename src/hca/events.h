/* Asynchronous events, and the queues in which they wait to be read. */
#pragma once

#include "hca/object.h"
#include "ipc/report.h"

#include <infiniband/verbs.h>

struct hca_event {
	u64 element; /* an object's user handle, or a port's number */
	enum ibv_event_type type;
};

struct hca_event_queue {
	struct list link;
	const struct node *adapter;
	struct list events;
	u32 count;
	u32 refs;
	bool is_dead; /* it is closed, or the adapter's removal was its last event */
	void (*set_readable)(void *reader, bool readable);
	void *reader;
};

/* A context's first queue is also that of objects which name none. NULL means -ENOMEM. */
struct hca_event_queue *hca_events_open(struct hca_context *context,
					void (*set_readable)(void *reader, bool readable),
					void *reader);
/* The reader has gone. Its objects' events are dropped from now on. */
void hca_events_close(struct hca_event_queue *queue);
/* Drops a reference. @queue may be NULL. */
void hca_events_put(struct hca_event_queue *queue);

/* The oldest event, or NULL. */
const struct hca_event *hca_events_peek(const struct hca_event_queue *queue);
/* Takes that event away, and counts it as read. */
void hca_events_pop(struct hca_event_queue *queue);

/* Where a new object's events go, and what they call it. */
struct hca_event_target {
	u64 user_handle;
	struct hca_event_queue *queue; /* or NULL, for the context's */
};

void hca_events_attach(struct hca_object *object, struct hca_event_target target);
/* Drops the object's unread events, so that the count of those read is final. */
void hca_events_detach(struct hca_object *object);

/* The events of an object that DevX has made go to these, and to no queue. */
struct hca_subscriber {
	struct list link; /* on the object's list. It must leave that on EVENT_DESTROYED */
	void (*notify)(struct hca_subscriber *subscriber, const struct hca_object *object,
		       u32 type);
};

/* @type is of enum ibv_event_type, or of enum devx_event_type. */
void hca_raise(struct hca_object *object, u32 type);
/* Tells every context of an adapter. @port is 0 for an event of the whole device. */
void hca_raise_on_adapter(const struct node *adapter, enum ibv_event_type type, u8 port);

/* A decoder that has listeners of its own hears of those too. */
struct adapter_listener {
	void (*notify)(const struct node *adapter, enum ibv_event_type type, u8 port);
};

#define ON_ADAPTER_EVENT(function)                                            \
	static const struct adapter_listener function##_entry = { function }; \
	REGISTER(adapter_listeners, function##_entry)
