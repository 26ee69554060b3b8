/* Device memory. It lives in the context's file, which the program and the daemon both map. */
#include "mlx5/pages.h"
#include "uapi/uverbs/objects.h"

#include <rdma/mlx5_user_ioctl_verbs.h>
#include <string.h>
#include <sys/mman.h>

#define BLOCK_BYTES 64
#define BLOCKS (MAX_DEVICE_MEMORY / BLOCK_BYTES)

u64 udm_address(const struct udm *dm)
{
	return (uintptr_t)dm->object.context->device_memory + dm->offset;
}

static void mark_blocks(const struct context *context, bool used[BLOCKS])
{
	list_for_each(struct uobject, object, &context->objects, link) {
		const struct udm *dm = (const struct udm *)object;

		if (object->type == UOBJECT_DM)
			memset(used + dm->offset / BLOCK_BYTES, true,
			       div_round_up(dm->length, BLOCK_BYTES));
	}
}

/* All contexts of an adapter draw on the same memory. Returns an offset, or -ENOMEM. */
static int find_room(const struct node *adapter, u32 length, u32 alignment)
{
	u32 blocks = div_round_up(length, BLOCK_BYTES);
	bool used[BLOCKS] = {};

	list_for_each(struct context, context, &contexts, link)
		if (context->adapter == adapter && context->device_memory)
			mark_blocks(context, used);
	for (u32 first = 0; first + blocks <= BLOCKS; first += alignment / BLOCK_BYTES)
		if (!memchr(used + first, true, blocks))
			return first * BLOCK_BYTES;
	return -ENOMEM;
}

static int map_device_memory(struct context *context)
{
	void *memory = context->device_memory ?:
			       mmap(NULL, MAX_DEVICE_MEMORY, PROT_READ | PROT_WRITE, MAP_SHARED,
				    context->file->fd, DEVICE_MEMORY_OFFSET);

	if (memory == MAP_FAILED)
		return -ENOMEM;
	context->device_memory = memory;
	return 0;
}

/* libmlx5 maps the block's length, rounded up, from its first page, so a block must fit in that. */
static u32 alignment_for(u32 length, u32 log_alignment)
{
	return max(max(BIT(log_alignment), BLOCK_BYTES),
		   min(round_up_power_of_2(length), PAGE_BYTES));
}

static int alloc_dm(struct uverbs_call *cmd)
{
	u64 length = attr_number(cmd, UVERBS_ATTR_ALLOC_DM_LENGTH);
	u64 log_alignment = attr_number(cmd, UVERBS_ATTR_ALLOC_DM_ALIGNMENT);
	struct udm *dm;
	int offset;

	if (attr_number(cmd, MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE) != MLX5_IB_UAPI_DM_TYPE_MEMIC)
		return -EOPNOTSUPP;
	if (!length || length > MAX_DEVICE_MEMORY || log_alignment > 17)
		return refuse(cmd, -EINVAL, "bad-length",
			      "device memory comes in 1 to %u bytes, aligned to no more than that",
			      MAX_DEVICE_MEMORY);
	/* Libraries take device memory until there is none left, so that is no mistake. */
	offset = map_device_memory(cmd->context) ?:
						   find_room(cmd->context->adapter, length,
							     alignment_for(length, log_alignment));
	dm = offset < 0 ? NULL : uobject_create(cmd, UOBJECT_DM, sizeof(*dm), NULL);
	if (!dm)
		return -ENOMEM;

	dm->offset = offset;
	dm->length = length;
	memset(u64_to_ptr(udm_address(dm)), 0, align_up(length, BLOCK_BYTES));
	attr_put_value(cmd, MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, u64, offset % PAGE_BYTES);
	attr_put_value(cmd, MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX, u16, offset / PAGE_BYTES);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, "ibv_alloc_dm", alloc_dm,
	     NEEDS(NEW, UVERBS_ATTR_ALLOC_DM_HANDLE, 0),
	     NEEDS(IN, UVERBS_ATTR_ALLOC_DM_LENGTH, sizeof(u64)),
	     NEEDS(IN, UVERBS_ATTR_ALLOC_DM_ALIGNMENT, sizeof(u32)),
	     TAKES(IN, MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE, sizeof(u64)),
	     NEEDS(OUT, MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, sizeof(u64)),
	     TAKES(OUT, MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX, sizeof(u16)));

static int free_dm(struct uverbs_call *cmd)
{
	return uobject_remove(cmd, attr_object(cmd, UVERBS_ATTR_FREE_DM_HANDLE));
}
IOCTL_METHOD(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE, "ibv_free_dm", free_dm,
	     NEEDS(HANDLE, UVERBS_ATTR_FREE_DM_HANDLE, UOBJECT_DM));

static int query_dm(struct uverbs_call *cmd)
{
	const struct udm *dm = attr_object(cmd, MLX5_IB_ATTR_QUERY_DM_REQ_HANDLE);

	attr_put_value(cmd, MLX5_IB_ATTR_QUERY_DM_RESP_START_OFFSET, u64, dm->offset % PAGE_BYTES);
	attr_put_value(cmd, MLX5_IB_ATTR_QUERY_DM_RESP_PAGE_INDEX, u16, dm->offset / PAGE_BYTES);
	attr_put_value(cmd, MLX5_IB_ATTR_QUERY_DM_RESP_LENGTH, u64, dm->length);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_DM, MLX5_IB_METHOD_DM_QUERY, "ibv_import_dm", query_dm,
	     NEEDS(HANDLE, MLX5_IB_ATTR_QUERY_DM_REQ_HANDLE, UOBJECT_DM),
	     NEEDS(OUT, MLX5_IB_ATTR_QUERY_DM_RESP_START_OFFSET, sizeof(u64)),
	     NEEDS(OUT, MLX5_IB_ATTR_QUERY_DM_RESP_PAGE_INDEX, sizeof(u16)),
	     NEEDS(OUT, MLX5_IB_ATTR_QUERY_DM_RESP_LENGTH, sizeof(u64)));
