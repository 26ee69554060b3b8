/* Device memory. It lives in the context's file, which the program and the daemon both map. */
#include "hca/dm.h"
#include "mlx5/pages.h"
#include "uapi/uverbs/uverbs.h"

#include <rdma/mlx5_user_ioctl_verbs.h>
#include <sys/mman.h>

static int map_device_memory(struct uverbs_file *uverbs)
{
	void *memory = uverbs->context.device_memory ?:
			       mmap(NULL, hca_caps.max_dm_size, PROT_READ | PROT_WRITE, MAP_SHARED,
				    uverbs->file->fd, DEVICE_MEMORY_OFFSET);

	if (memory == MAP_FAILED)
		return -ENOMEM;
	uverbs->context.device_memory = memory;
	return 0;
}

static int alloc_dm(struct uverbs_call *cmd)
{
	u64 length = attr_number(cmd, UVERBS_ATTR_ALLOC_DM_LENGTH);
	u64 log_alignment = attr_number(cmd, UVERBS_ATTR_ALLOC_DM_ALIGNMENT);
	struct hca_dm *dm;
	int err;

	if (attr_number(cmd, MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE) != MLX5_IB_UAPI_DM_TYPE_MEMIC)
		return -EOPNOTSUPP;
	err = map_device_memory(cmd->file) ?: hca_alloc_dm(&cmd->hca, length, log_alignment, &dm);
	if (err)
		return err;
	attr_put_value(cmd, MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, u64, dm->offset % PAGE_BYTES);
	attr_put_value(cmd, MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX, u16, dm->offset / PAGE_BYTES);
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
	     NEEDS(HANDLE, UVERBS_ATTR_FREE_DM_HANDLE, HCA_DM));

static int query_dm(struct uverbs_call *cmd)
{
	const struct hca_dm *dm = attr_object(cmd, MLX5_IB_ATTR_QUERY_DM_REQ_HANDLE);

	attr_put_value(cmd, MLX5_IB_ATTR_QUERY_DM_RESP_START_OFFSET, u64, dm->offset % PAGE_BYTES);
	attr_put_value(cmd, MLX5_IB_ATTR_QUERY_DM_RESP_PAGE_INDEX, u16, dm->offset / PAGE_BYTES);
	attr_put_value(cmd, MLX5_IB_ATTR_QUERY_DM_RESP_LENGTH, u64, dm->length);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_DM, MLX5_IB_METHOD_DM_QUERY, "ibv_import_dm", query_dm,
	     NEEDS(HANDLE, MLX5_IB_ATTR_QUERY_DM_REQ_HANDLE, HCA_DM),
	     NEEDS(OUT, MLX5_IB_ATTR_QUERY_DM_RESP_START_OFFSET, sizeof(u64)),
	     NEEDS(OUT, MLX5_IB_ATTR_QUERY_DM_RESP_PAGE_INDEX, sizeof(u16)),
	     NEEDS(OUT, MLX5_IB_ATTR_QUERY_DM_RESP_LENGTH, sizeof(u64)));
