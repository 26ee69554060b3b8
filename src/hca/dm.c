#include "hca/dm.h"

#include <string.h>

#define BLOCK_BYTES 64

static void mark_blocks(const struct hca_context *context, bool *used)
{
	list_for_each(struct hca_object, object, &context->objects, link) {
		const struct hca_dm *dm = (const struct hca_dm *)object;

		if (object->type == HCA_DM)
			memset(used + dm->offset / BLOCK_BYTES, true,
			       div_round_up(dm->length, BLOCK_BYTES));
	}
}

/* Returns an offset, or -ENOMEM. */
static int find_room(const struct node *adapter, u32 length, u32 alignment)
{
	u32 blocks = div_round_up(length, BLOCK_BYTES);
	bool used[DEVICE_MEMORY_BYTES / BLOCK_BYTES] = {};

	list_for_each(struct hca_context, context, &hca_contexts, link)
		if (context->adapter == adapter && context->device_memory)
			mark_blocks(context, used);
	for (u32 first = 0; first + blocks <= sizeof(used); first += alignment / BLOCK_BYTES)
		if (!memchr(used + first, true, blocks))
			return first * BLOCK_BYTES;
	return -ENOMEM;
}

/* libmlx5 maps the block's length, rounded up, from its first page, so a block must fit in that. */
static u32 alignment_for(u32 length, u32 log_alignment)
{
	return max(max(BIT(log_alignment), BLOCK_BYTES),
		   min(round_up_power_of_2(length), PAGE_BYTES));
}

int hca_alloc_dm(struct hca_cmd *cmd, u64 length, u64 log_alignment, struct hca_dm **created)
{
	struct hca_dm *dm;
	int offset;

	if (!length || length > hca_caps.max_dm_size || log_alignment > 17)
		return hca_refuse(
			cmd, -EINVAL, "bad-length",
			"device memory comes in 1 to %u bytes, aligned to no more than that",
			hca_caps.max_dm_size);
	/* Libraries take device memory until there is none left, so that is no mistake. */
	offset = find_room(cmd->context->adapter, length, alignment_for(length, log_alignment));
	dm = offset < 0 ? NULL : hca_object_alloc(cmd, HCA_DM, sizeof(*dm), NULL);
	if (!dm)
		return -ENOMEM;

	dm->offset = offset;
	dm->length = length;
	memset(u64_to_ptr(hca_dm_address(dm)), 0, align_up(length, BLOCK_BYTES));
	*created = dm;
	return 0;
}
