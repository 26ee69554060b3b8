/* Memory windows: making and destroying them. Work requests bind them (transport/window.h). */
#include "uapi/uverbs/objects.h"

static int alloc_mw(struct uverbs_call *cmd)
{
	const struct ib_uverbs_alloc_mw *request = cmd->in;
	struct upd *pd = uobject_get(cmd, UOBJECT_PD, request->pd_handle);
	struct umr *window;

	if (!pd)
		return -EINVAL;
	if (request->mw_type != IBV_MW_TYPE_1 && request->mw_type != IBV_MW_TYPE_2)
		return refuse(cmd, -EINVAL, "wrong-window-type",
			      "a window is of type 1 or 2, not %u", request->mw_type);
	window = umr_create(cmd, request->mw_type == IBV_MW_TYPE_1 ? MKEY_WINDOW_1 : MKEY_WINDOW_2,
			    pd);
	if (!window)
		return -ENOMEM;
	*(struct ib_uverbs_alloc_mw_resp *)cmd->out =
		(struct ib_uverbs_alloc_mw_resp){ window->object.handle, window->mkey->key };
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_ALLOC_MW, "ibv_alloc_mw", alloc_mw,
	      sizeof(struct ib_uverbs_alloc_mw), sizeof(struct ib_uverbs_alloc_mw_resp));

static int dealloc_mw_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_dealloc_mw *request = cmd->in;

	return umr_remove(cmd, uobject_get(cmd, UOBJECT_MW, request->mw_handle));
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DEALLOC_MW, "ibv_dealloc_mw", dealloc_mw_by_write,
	      sizeof(struct ib_uverbs_dealloc_mw), 0);

static int dealloc_mw(struct uverbs_call *cmd)
{
	return umr_remove(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_MW_HANDLE));
}
IOCTL_METHOD(UVERBS_OBJECT_MW, UVERBS_METHOD_MW_DESTROY, "ibv_dealloc_mw", dealloc_mw,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_MW_HANDLE, UOBJECT_MW));
