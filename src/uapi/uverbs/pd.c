/* Protection domains. */
#include "hca/pd.h"
#include "uapi/uverbs/uverbs.h"

static int alloc_pd(struct uverbs_call *cmd)
{
	struct hca_pd *pd;
	int err = hca_alloc_pd(&cmd->hca, &pd);

	if (err)
		return err;
	((struct ib_uverbs_alloc_pd_resp *)cmd->out)->pd_handle = pd->object.handle;
	((struct mlx5_ib_alloc_pd_resp *)cmd->driver_out)->pdn = pd->number;
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_ALLOC_PD, "ibv_alloc_pd", alloc_pd,
	      sizeof(struct ib_uverbs_alloc_pd), sizeof(struct ib_uverbs_alloc_pd_resp));

static int dealloc_pd_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_dealloc_pd *request = cmd->in;

	return uobject_remove(cmd, uobject_get(cmd, HCA_PD, request->pd_handle));
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DEALLOC_PD, "ibv_dealloc_pd", dealloc_pd_by_write,
	      sizeof(struct ib_uverbs_dealloc_pd), 0);

static int dealloc_pd(struct uverbs_call *cmd)
{
	return uobject_remove(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_PD_HANDLE));
}
IOCTL_METHOD(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY, "ibv_dealloc_pd", dealloc_pd,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_PD_HANDLE, HCA_PD));

static int query_pd(struct uverbs_call *cmd)
{
	const struct hca_pd *pd = attr_object(cmd, MLX5_IB_ATTR_QUERY_PD_HANDLE);

	attr_put_value(cmd, MLX5_IB_ATTR_QUERY_PD_RESP_PDN, u32, pd->number);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_PD, MLX5_IB_METHOD_PD_QUERY, "ibv_import_pd", query_pd,
	     NEEDS(HANDLE, MLX5_IB_ATTR_QUERY_PD_HANDLE, HCA_PD),
	     NEEDS(OUT, MLX5_IB_ATTR_QUERY_PD_RESP_PDN, sizeof(u32)));
