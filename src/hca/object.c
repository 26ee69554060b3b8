/* Objects' handles, limits and dependencies. */
#include "hca/events.h"
#include "hca/explain.h"
#include "uapi/uverbs/objects.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct {
	const char *name;
	u32 limit;
} types[UOBJECT_TYPES] = {
	[UOBJECT_PD] = { "PD", 65536 },
	[UOBJECT_MR] = { "MR", 262144 },
	[UOBJECT_MW] = { "memory window", 65536 },
	[UOBJECT_CQ] = { "CQ", 16384 },
	[UOBJECT_QP] = { "QP", 65536 },
	[UOBJECT_SRQ] = { "SRQ", 16384 },
	[UOBJECT_XRCD] = { "XRC domain", 16384 },
	[UOBJECT_DM] = { "device memory block", 2048 },
	[UOBJECT_UAR] = { "doorbell page", 65536 },
};

static u32 counts[NODE_SLOTS][UOBJECT_TYPES];

/* Handles are unique in the fabric, so that a program finds its queue by the handle alone. */
static struct uobject *by_handle[HANDLE_LIMIT];
static u32 handles_in_use;

u32 uobject_limit(enum uobject_type type)
{
	return types[type].limit;
}

const char *uobject_type_name(enum uobject_type type)
{
	return types[type].name;
}

/*
 * They are handed out in turn, over a range that grows with the need. A thread has thus long
 * finished with a handle that it has destroyed before another is given it.
 */
static int take_handle(void)
{
	static u32 range = 4096, next;

	if (2 * handles_in_use >= range && range < HANDLE_LIMIT)
		range *= 2;
	for (u32 tries = 0; tries < range; tries++) {
		u32 handle = next++ % range;

		if (!by_handle[handle])
			return handle;
	}
	return -ENOMEM;
}

void *uobject_create(struct uverbs_call *cmd, enum uobject_type type, size_t size,
		     void (*destroy)(struct uobject *object))
{
	u32 *count = &counts[node_id(cmd->context->adapter)][type];
	struct uobject *object;
	int handle;

	if (*count == types[type].limit) {
		refuse(cmd, -ENOMEM, "limit", "mlx5_%u already has %u %ss, the most that it can",
		       adapter_index(cmd->context->adapter), *count, types[type].name);
		return NULL;
	}
	handle = take_handle();
	object = handle < 0 ? NULL : calloc(1, size);
	if (!object)
		return NULL;

	object->context = cmd->context;
	object->destroy = destroy;
	object->type = type;
	object->handle = handle;
	list_init(&object->events);
	list_add_tail(&cmd->context->objects, &object->link);
	by_handle[handle] = cmd->created = object;
	handles_in_use++;
	++*count;
	return object;
}

void *uobject_alloc_record(struct uverbs_call *cmd, enum record_type type)
{
	void *record = record_alloc(type);

	if (!record)
		refuse(cmd, -ENOMEM, "limit", "the fabric as a whole has no room for another %s",
		       types[cmd->created->type].name);
	return record;
}

struct uobject *uobject_find(const struct context *context, u64 handle)
{
	struct uobject *object = handle < HANDLE_LIMIT ? by_handle[handle] : NULL;

	return object && object->context == context ? object : NULL;
}

void *uobject_get(struct uverbs_call *cmd, enum uobject_type type, u64 handle)
{
	struct uobject *object = uobject_find(cmd->context, handle);

	if (object && object->type == type)
		return object;
	refuse(cmd, -EINVAL, "bad-handle",
	       "this context has no %s with handle %" PRIu64
	       ": it was destroyed, or is another context's",
	       types[type].name, handle);
	return NULL;
}

void uobject_destroy(struct uobject *object)
{
	events_forget_object(object);
	if (object->destroy)
		object->destroy(object);
	counts[node_id(object->context->adapter)][object->type]--;
	by_handle[object->handle] = NULL;
	handles_in_use--;
	list_del(&object->link);
	free(object);
}

int uobject_check_unused(struct uverbs_call *cmd, const struct uobject *object)
{
	char users[200];

	if (!object->users)
		return 0;
	if (object->type == UOBJECT_QP)
		return refuse(cmd, -EBUSY, "in-use",
			      "the QP is still attached to %u multicast group%s", object->users,
			      object->users == 1 ? "" : "s");
	return refuse(cmd, -EBUSY, "in-use", "the %s is still in use by %s",
		      types[object->type].name, uobject_list_users(object, users, sizeof(users)));
}

int uobject_remove(struct uverbs_call *cmd, struct uobject *object)
{
	int err = object ? uobject_check_unused(cmd, object) : -EINVAL;

	if (!err)
		uobject_destroy(object);
	return err;
}

/* Whatever uses an object is of a type that comes before it here. */
void context_destroy_objects(struct context *context)
{
	static const enum uobject_type order[UOBJECT_TYPES] = {
		UOBJECT_QP, UOBJECT_MW,	  UOBJECT_MR, UOBJECT_SRQ, UOBJECT_CQ,
		UOBJECT_DM, UOBJECT_XRCD, UOBJECT_PD, UOBJECT_UAR,
	};

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that list_del() unlinks. */
		list_for_each_safe(struct uobject, object, &context->objects, link)
			if (object->type == order[i])
				uobject_destroy(object);
}
