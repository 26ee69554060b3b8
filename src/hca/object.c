#include "hca/object.h"

#include "hca/events.h"
#include "hca/explain.h"
#include "hca/pins.h"
#include "netdev/lanes.h"

#include <stdlib.h>

static const char *const names[HCA_TYPES] = {
	[HCA_PD] = "PD",
	[HCA_MR] = "MR",
	[HCA_MW] = "memory window",
	[HCA_CQ] = "CQ",
	[HCA_QP] = "QP",
	[HCA_SRQ] = "SRQ",
	[HCA_XRCD] = "XRC domain",
	[HCA_DM] = "device memory block",
	[HCA_UAR] = "doorbell page",
	[HCA_AH] = "AH",
	[HCA_UMEM] = "umem",
	[HCA_INDIRECT] = "indirect key",
};

static u32 counts[NODE_SLOTS][HCA_TYPES];

/* Handles are unique in the fabric, so that a program finds its queue by the handle alone. */
static struct hca_object *by_handle[HANDLE_LIMIT];
static u32 handles_in_use;

const char *hca_type_name(enum hca_type type)
{
	return names[type];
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

static void *fabric_is_full(struct hca_cmd *cmd, enum hca_type type)
{
	cause_set(&cmd->cause, "limit", "the fabric as a whole has no room for another %s",
		  names[type]);
	return NULL;
}

void *hca_object_alloc(struct hca_cmd *cmd, enum hca_type type, size_t size,
		       void (*destroy)(struct hca_object *object))
{
	u32 *count = &counts[node_id(cmd->context->adapter)][type];
	struct hca_object *object;
	int handle;

	if (*count == hca_caps.max_objects[type]) {
		cause_set(&cmd->cause, "limit", "%s already has %u %ss, the most that it can",
			  cmd->context->adapter->name, *count, names[type]);
		return NULL;
	}
	handle = take_handle();
	if (handle < 0)
		return fabric_is_full(cmd, type);
	object = calloc(1, size);
	if (!object)
		return NULL;

	object->context = cmd->context;
	object->destroy = destroy;
	object->type = type;
	object->handle = handle;
	object->is_devx = cmd->is_devx;
	list_init(&object->events);
	list_init(&object->subscribers);
	list_add_tail(&cmd->context->objects, &object->link);
	by_handle[handle] = cmd->created = object;
	handles_in_use++;
	++*count;
	return object;
}

void *hca_record_alloc(struct hca_cmd *cmd, const struct hca_object *object, enum record_type type)
{
	u32 node = node_id(object->context->adapter);
	void *record = fabric()->options.netdev ? lanes_alloc_record(type, node, cmd->process) :
						  record_alloc(type, node);

	return record ?: fabric_is_full(cmd, object->type);
}

struct hca_object *hca_object_find(const struct hca_context *context, u64 handle)
{
	struct hca_object *object = handle < HANDLE_LIMIT ? by_handle[handle] : NULL;

	return object && object->context == context ? object : NULL;
}

void hca_object_free(struct hca_object *object)
{
	hca_events_detach(object);
	if (object->destroy)
		object->destroy(object);
	hca_pins_drop(object);
	umem_release(&object->umem);
	umem_put_doorbell(object->doorbell);
	for (size_t i = 0; i < ARRAY_SIZE(object->lies_in); i++)
		hca_unuse(object->lies_in[i]);
	counts[node_id(object->context->adapter)][object->type]--;
	by_handle[object->handle] = NULL;
	handles_in_use--;
	list_del(&object->link);
	free(object);
}

int hca_check_unused(struct hca_cmd *cmd, const struct hca_object *object)
{
	char users[200];

	if (!object->users)
		return 0;
	if (object->type == HCA_QP)
		return hca_refuse(cmd, -EBUSY, "in-use",
				  "the QP is still attached to %u multicast group%s", object->users,
				  object->users == 1 ? "" : "s");
	return hca_refuse(cmd, -EBUSY, "in-use", "the %s is still in use by %s",
			  names[object->type], hca_list_users(object, users, sizeof(users)));
}

int hca_destroy(struct hca_cmd *cmd, struct hca_object *object)
{
	int err = hca_check_unused(cmd, object);

	if (!err)
		hca_object_free(object);
	return err;
}
