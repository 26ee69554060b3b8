#include "hca/pins.h"

#include "base/heap.h"
#include "mem/access.h"
#include "shm/retire.h"

#include <infiniband/verbs.h>

/* Moving a page would cost a short registration more than all the rest. Strict mode pays that. */
void hca_pins_take(struct hca_cmd *cmd, struct mkey *region)
{
	if (region->access & IBV_ACCESS_ON_DEMAND)
		region->pins.unpinned = UNPINNED_ON_DEMAND;
	else if (region->length < PAGE_BYTES && !fabric()->options.strict)
		region->pins.unpinned = UNPINNED_SHORT;
	else
		hca_add_effect(cmd, (struct effect){ EFFECT_PIN, 0, 0, region->node, region->key });
}

void hca_pins_release(struct hca_cmd *cmd, const struct mkey *was)
{
	if (was->pins.id && was->space == cmd->process)
		hca_add_effect(
			cmd, (struct effect){ EFFECT_UNPIN, was->pins.id, 0, was->node, was->key });
}

int hca_pins_keep(struct hca_cmd *cmd, u64 address, u64 length, u32 *key)
{
	struct hca_object *queue = cmd->created;
	struct mkey *region = hca_record_alloc(cmd, queue, RECORD_MKEY);

	if (!region)
		return -ENOMEM;
	*key = region->key = region->number << 8;
	region->node = node_id(cmd->context->adapter);
	region->type = MKEY_REGION;
	region->space = cmd->process;
	region->address = address;
	region->length = length;
	record_publish(RECORD_MKEY, region);
	queue->pinned[!!queue->pinned[0]] = region;
	hca_add_effect(cmd, (struct effect){ EFFECT_PIN, 0, 0, region->node, region->key });
	return 0;
}

void hca_pins_drop(struct hca_object *object)
{
	for (size_t i = 0; i < ARRAY_SIZE(object->pinned) && object->pinned[i]; i++) {
		struct mkey *region = object->pinned[i];

		exchange(&region->length, 0);
		memory_revoke(region->space, false);
		hca_pins_clear(region);
		record_remove(RECORD_MKEY, region);
	}
}

void hca_pins_clear(struct mkey *region)
{
	struct pins *pins = &region->pins;
	arena_ref list = pins->list;

	store_release(&pins->count, 0);
	store_relaxed(&pins->list, 0);
	if (list)
		retire(list, pins->room * sizeof(struct pinned_range));
	pins->id = pins->room = pins->unpinned = 0;
}

void hca_pins_pass_on(struct hca_cmd *cmd, struct mkey *from, struct mkey *to)
{
	to->pins = from->pins;
	store_relaxed(&from->pins.list, 0);
	if (to->pins.id)
		hca_add_effect(cmd, (struct effect){ EFFECT_PIN, 0, from->key, to->node, to->key });
}

int hca_pins_make_room(u32 process, u32 node, u32 key, u64 count)
{
	struct mkey *region = mkey_find(node, key);

	if (!region || region->space != process || region->pins.list || count > UINT16_MAX)
		return -EINVAL;
	region->pins.room = count;
	region->pins.list = heap_alloc(count * sizeof(struct pinned_range));
	return region->pins.list ? 0 : -ENOMEM;
}

void hca_pins_forget_process(u32 process)
{
	for (struct mkey *region = NULL; (region = record_next(RECORD_MKEY, region));)
		if (region->space == process)
			store_release(&region->pins.count, 0);
}
