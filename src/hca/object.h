/* What all objects have: a handle, a context, users, and a limit on their number. */
#pragma once

#include "hca/caps.h"
#include "hca/cmd.h"
#include "hca/context.h"
#include "hca/umem.h"
#include "shm/table.h"

/* The start of every object. */
struct hca_object {
	struct list link;
	struct hca_context *context;
	/* Frees what is particular to the type. The object's memory is freed for it. */
	void (*destroy)(struct hca_object *object);
	enum hca_type type;
	u32 handle;
	u32 users;	  /* objects that depend on it */
	struct umem umem; /* a region's pages, or a queue's */
	struct doorbell_page *doorbell;
	/* One that DevX has made lies in umems instead: its buffer, and its doorbell record. */
	bool is_devx;
	struct hca_object *lies_in[2];
	struct mkey *pinned[2]; /* what hca_pins_keep() has pinned of those */

	/* Asynchronous events (hca/events.h). */
	u64 user_handle;
	struct hca_event_queue *event_queue;
	u32 events_read;
	struct list events; /* the unread ones */
	struct list subscribers;
};

const char *hca_type_name(enum hca_type type);

/* NULL unless the context has an object with this handle. */
struct hca_object *hca_object_find(const struct hca_context *context, u64 handle);

/* Destroys an object that is no queue and no key; or returns -EBUSY if it is in use. */
int hca_destroy(struct hca_cmd *cmd, struct hca_object *object);

/* A zeroed object of @size bytes, which is also cmd->created; or NULL, for -ENOMEM. */
void *hca_object_alloc(struct hca_cmd *cmd, enum hca_type type, size_t size,
		       void (*destroy)(struct hca_object *object));
/* A shared record for the object; or NULL, for -ENOMEM. */
void *hca_record_alloc(struct hca_cmd *cmd, const struct hca_object *object, enum record_type type);
/* Refuses with -EBUSY if others depend on the object. */
int hca_check_unused(struct hca_cmd *cmd, const struct hca_object *object);
/* Destroys any object that is not in use, and tells no program. */
void hca_object_free(struct hca_object *object);

/* These take and drop a dependency. @object may be NULL. */
static inline void *hca_use(void *object)
{
	if (object)
		((struct hca_object *)object)->users++;
	return object;
}

static inline void hca_unuse(void *object)
{
	if (object)
		((struct hca_object *)object)->users--;
}
