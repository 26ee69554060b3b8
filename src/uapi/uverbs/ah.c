/* Address handles. libmlx5 makes its own, and on Ethernet asks here for the MAC that goes in one.
 */
#include "hca/ah.h"
#include "uapi/uverbs/uverbs.h"

#include <string.h>

static int create_ah(struct uverbs_call *cmd)
{
	const struct ib_uverbs_create_ah *request = cmd->in;
	const struct ib_uverbs_ah_attr *in = &request->attr;
	struct hca_pd *pd = uobject_get(cmd, HCA_PD, request->pd_handle);
	struct mlx5_ib_create_ah_resp *driver = cmd->driver_out;
	struct ibv_ah_attr attr = {
		.grh.flow_label = in->grh.flow_label,
		.grh.sgid_index = in->grh.sgid_index,
		.grh.hop_limit = in->grh.hop_limit,
		.grh.traffic_class = in->grh.traffic_class,
		.dlid = in->dlid,
		.sl = in->sl,
		.src_path_bits = in->src_path_bits,
		.static_rate = in->static_rate,
		.is_global = in->is_global,
		.port_num = in->port_num,
	};
	struct hca_ah *ah;
	int err;

	if (!pd)
		return cmd->fault;
	memcpy(&attr.grh.dgid, in->grh.dgid, sizeof(attr.grh.dgid));
	err = hca_create_ah(&cmd->hca, pd, &attr, &ah);
	if (err)
		return err;
	((struct ib_uverbs_create_ah_resp *)cmd->out)->ah_handle = ah->object.handle;
	driver->response_length = offsetofend(struct mlx5_ib_create_ah_resp, dmac);
	memcpy(driver->dmac, ah->av.dmac, sizeof(driver->dmac));
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_AH, "ibv_create_ah", create_ah,
	      sizeof(struct ib_uverbs_create_ah), sizeof(struct ib_uverbs_create_ah_resp));

static int destroy_ah_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_destroy_ah *request = cmd->in;

	return uobject_remove(cmd, uobject_get(cmd, HCA_AH, request->ah_handle));
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DESTROY_AH, "ibv_destroy_ah", destroy_ah_by_write,
	      sizeof(struct ib_uverbs_destroy_ah), 0);

static int destroy_ah(struct uverbs_call *cmd)
{
	return uobject_remove(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_AH_HANDLE));
}
IOCTL_METHOD(UVERBS_OBJECT_AH, UVERBS_METHOD_AH_DESTROY, "ibv_destroy_ah", destroy_ah,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_AH_HANDLE, HCA_AH));
