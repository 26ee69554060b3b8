/* Opening a context, and its doorbell pages. */
#include "mem/mkey.h"
#include "mlx5/pages.h"
#include "uapi/uverbs/uverbs.h"

#include <rdma/mlx5_user_ioctl_verbs.h>

#define CQE_VERSION 1

/* A library that allocates its doorbell pages itself, by ioctl(), is given none to start with. */
static struct mlx5_ib_alloc_ucontext_resp describe(const struct hca_context *context,
						   bool dynamic_uars)
{
	return (struct mlx5_ib_alloc_ucontext_resp){
		.qp_tab_size = QP_SLOTS,
		.bf_reg_size = hca_caps.bf_reg_size,
		.tot_bfregs = dynamic_uars ? 0 : 2,
		.num_dyn_bfregs = dynamic_uars ? 0 : 1024,
		.cache_line_size = 64,
		.max_sq_desc_sz = hca_caps.max_sq_desc_sz,
		.max_rq_desc_sz = hca_caps.max_rq_desc_sz,
		.max_send_wqebb = hca_caps.max_wqes,
		.max_recv_wr = hca_caps.max_wqes,
		.max_srq_recv_wr = hca_caps.max_wqes,
		.num_ports = context->adapter->num_ports,
		.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET |
			     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_DUMP_FILL_MKEY |
			     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_MKEY_UPDATE_TAG,
		.response_length = sizeof(struct mlx5_ib_alloc_ucontext_resp),
		.cqe_version = CQE_VERSION,
		.cmds_supp_uhw =
			MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.clock_info_versions = BIT(MLX5_IB_CLOCK_INFO_V1),
		.log_uar_size = 12,
		.num_uars_per_page = 1,
		.dump_fill_mkey = MKEY_NULL,
	};
}

static int open_context(struct uverbs_call *cmd)
{
	const struct mlx5_ib_alloc_ucontext_req_v2 *request = cmd->driver_in;
	struct mlx5_ib_alloc_ucontext_resp *response = cmd->driver_out;
	int err;

	if (cmd->file->is_open || cmd->driver_in_size < sizeof(struct mlx5_ib_alloc_ucontext_req))
		return -EINVAL;
	if (request->flags & ~MLX5_IB_ALLOC_UCTX_DEVX || request->comp_mask || request->reserved0 ||
	    request->reserved1 || request->reserved2 || request->max_cqe_version < CQE_VERSION)
		return -EOPNOTSUPP;
	err = clock_publish(cmd->file);
	if (err)
		return err;

	*response = describe(cmd->context, cmd->attrs && request->lib_caps & MLX5_LIB_CAP_DYN_UAR);
	response->response_length = min(sizeof(*response), cmd->driver_out_size);
	cmd->file->is_open = true;
	cmd->file->has_devx = request->flags & MLX5_IB_ALLOC_UCTX_DEVX;
	return 0;
}

static int get_context_by_write(struct uverbs_call *cmd)
{
	struct ib_uverbs_get_context_resp *response = cmd->out;

	response->num_comp_vectors = hca_caps.comp_vectors;
	return open_context(cmd) ?: events_open(cmd, cmd->out_address, sizeof(response->async_fd));
}
WRITE_COMMAND(IB_USER_VERBS_CMD_GET_CONTEXT, "ibv_open_device", get_context_by_write,
	      sizeof(struct ib_uverbs_get_context), sizeof(struct ib_uverbs_get_context_resp));

/* The two methods that call this number their attributes alike. */
static void put_core_support(struct uverbs_call *cmd)
{
	attr_put_value(cmd, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, u32, hca_caps.comp_vectors);
	attr_put_value(cmd, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, u64,
		       IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS);
}

static int get_context(struct uverbs_call *cmd)
{
	put_core_support(cmd);
	return cmd->fault ?: open_context(cmd);
}
IOCTL_METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, "ibv_open_device", get_context,
	     TAKES(OUT, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, sizeof(u32)),
	     TAKES(OUT, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, sizeof(u64)));

static int query_context(struct uverbs_call *cmd)
{
	struct mlx5_ib_alloc_ucontext_resp response = describe(cmd->context, true);

	put_core_support(cmd);
	attr_put(cmd, MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX, &response, sizeof(response));
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT, "ibv_import_device", query_context,
	     TAKES(OUT, UVERBS_ATTR_QUERY_CONTEXT_NUM_COMP_VECTORS, sizeof(u32)),
	     TAKES(OUT, UVERBS_ATTR_QUERY_CONTEXT_CORE_SUPPORT, sizeof(u64)),
	     NEEDS(OUT, MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX, sizeof(u32)));

static int alloc_uar(struct uverbs_call *cmd)
{
	u32 id = cmd->context->uars++ % UAR_PAGES + 1;

	if (attr_number(cmd, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE) > MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC)
		return -EOPNOTSUPP;
	if (!hca_object_alloc(&cmd->hca, HCA_UAR, sizeof(struct hca_object), NULL))
		return -ENOMEM;
	attr_put_value(cmd, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, u64, UAR_OFFSET(id));
	attr_put_value(cmd, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, u32, PAGE_BYTES);
	attr_put_value(cmd, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, u32, id);
	return 0;
}
IOCTL_METHOD(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC, "mlx5dv_devx_alloc_uar", alloc_uar,
	     NEEDS(NEW, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, 0),
	     NEEDS(IN, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE, sizeof(u64)),
	     NEEDS(OUT, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, sizeof(u64)),
	     NEEDS(OUT, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, sizeof(u32)),
	     NEEDS(OUT, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, sizeof(u32)));

static int free_uar(struct uverbs_call *cmd)
{
	return uobject_remove(cmd, attr_object(cmd, MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE));
}
IOCTL_METHOD(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY, "mlx5dv_devx_free_uar", free_uar,
	     NEEDS(HANDLE, MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE, HCA_UAR));
