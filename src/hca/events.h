/* Asynchronous events. */
#pragma once

#include "uapi/uverbs/uverbs.h"

#include <infiniband/verbs.h>

/* Gives the caller an event file, whose descriptor is stored as @size bytes at @address. */
int events_open(struct uverbs_call *cmd, u64 address, size_t size);

/* The event file that an ioctl's attribute names, or else the context's own. */
u32 events_file_for(struct uverbs_call *cmd, u16 attr);

void events_raise(struct uobject *object, enum ibv_event_type type);
/* Tells every context of an adapter. @port is 0 for an event of the whole device. */
void events_raise_on_adapter(const struct node *adapter, enum ibv_event_type type, u8 port);

/* Drops the object's unread events, so that the count of those read is final. */
void events_forget_object(struct uobject *object);
