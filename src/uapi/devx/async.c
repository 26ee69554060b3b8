/* Asynchronous queries. They are answered at once, and the answer waits in a file. */
#include "uapi/devx/messages.h"

#define MAX_BYTES_WAITING BIT(20)

static const struct file_ops answers_ops = { .kind = FILE_OTHER,
					     .read = messages_read,
					     .release = messages_release };

static int open_answers(struct uverbs_call *call)
{
	struct message_file *answers = messages_open(
		call, &answers_ops, MLX5_IB_ATTR_DEVX_ASYNC_CMD_FD_ALLOC_HANDLE, sizeof(*answers));

	if (!answers)
		return -ENFILE;
	answers->short_read = -ENOSPC;
	return 0;
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX_ASYNC_CMD_FD, MLX5_IB_METHOD_DEVX_ASYNC_CMD_FD_ALLOC,
	     "mlx5dv_devx_create_cmd_comp", open_answers,
	     NEEDS(NEW, MLX5_IB_ATTR_DEVX_ASYNC_CMD_FD_ALLOC_HANDLE, 0));

/* A bad status is for whoever reads the answer to find. */
static int query_async(struct uverbs_call *call)
{
	struct message_file *answers =
		messages_find(call, &answers_ops, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_FD);
	u64 size = attr_number(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_OUT_LEN);
	const u8 *out = NULL;
	int err;

	if (!answers)
		return -EBADF;
	if (size > UINT16_MAX)
		return -EINVAL;
	if (answers->bytes + size > MAX_BYTES_WAITING)
		return -EAGAIN;
	err = devx_execute(call, DEVX_QUERY,
			   attr_object(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_HANDLE),
			   MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_CMD_IN, &out, size);
	if (err && err != -EREMOTEIO)
		return err;
	return messages_add(answers, attr_number(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_WR_ID),
			    out, size) ?
		       0 :
		       -ENOMEM;
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_ASYNC_QUERY,
	     "mlx5dv_devx_obj_query_async", query_async,
	     NEEDS(HANDLE, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_HANDLE, ANY_OBJECT),
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_CMD_IN, MAILBOX_HEAD_BYTES),
	     NEEDS(FD, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_FD, 0),
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_WR_ID, sizeof(u64)),
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_OUT_LEN, sizeof(u64)));
