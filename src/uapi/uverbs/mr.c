/* Memory regions and windows. */
#include "hca/mr.h"
#include "uapi/uverbs/uverbs.h"

#define MAX_ADVICE_SGES (UINT16_MAX / sizeof(struct ibv_sge))

static int reg_mr(struct uverbs_call *cmd)
{
	const struct ib_uverbs_reg_mr *request = cmd->in;
	struct hca_mr_attr attr = { .pd = uobject_get(cmd, HCA_PD, request->pd_handle),
				    .address = request->start,
				    .length = request->length,
				    .iova = request->hca_va,
				    .access = request->access_flags };
	struct hca_mr *mr;
	int err;

	if (!attr.pd)
		return cmd->fault;
	err = hca_reg_mr(&cmd->hca, &attr, &mr);
	if (err)
		return err;
	*(struct ib_uverbs_reg_mr_resp *)cmd->out =
		(struct ib_uverbs_reg_mr_resp){ mr->object.handle, mr->mkey->key, mr->mkey->key };
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_REG_MR, "ibv_reg_mr", reg_mr, sizeof(struct ib_uverbs_reg_mr),
	      sizeof(struct ib_uverbs_reg_mr_resp));

static int rereg_mr(struct uverbs_call *cmd)
{
	const struct ib_uverbs_rereg_mr *request = cmd->in;
	struct hca_mr *mr = uobject_get(cmd, HCA_MR, request->mr_handle);
	struct hca_mr_attr attr = { .address = request->start,
				    .length = request->length,
				    .iova = request->hca_va,
				    .access = request->access_flags };
	int err;

	if (!mr)
		return cmd->fault;
	if (request->flags & IBV_REREG_MR_CHANGE_PD) {
		attr.pd = uobject_get(cmd, HCA_PD, request->pd_handle);
		if (!attr.pd)
			return cmd->fault;
	}
	err = hca_rereg_mr(&cmd->hca, mr, &attr, request->flags);
	if (err)
		return err;
	*(struct ib_uverbs_rereg_mr_resp *)cmd->out =
		(struct ib_uverbs_rereg_mr_resp){ mr->mkey->key, mr->mkey->key };
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_REREG_MR, "ibv_rereg_mr", rereg_mr,
	      sizeof(struct ib_uverbs_rereg_mr), sizeof(struct ib_uverbs_rereg_mr_resp));

static int remove_key(struct uverbs_call *cmd, struct hca_mr *mr)
{
	return mr ? hca_destroy_mr(&cmd->hca, mr) : cmd->fault;
}

static int dereg_mr_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_dereg_mr *request = cmd->in;

	return remove_key(cmd, uobject_get(cmd, HCA_MR, request->mr_handle));
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DEREG_MR, "ibv_dereg_mr", dereg_mr_by_write,
	      sizeof(struct ib_uverbs_dereg_mr), 0);

static int dereg_mr(struct uverbs_call *cmd)
{
	return remove_key(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_MR_HANDLE));
}
IOCTL_METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY, "ibv_dereg_mr", dereg_mr,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_MR_HANDLE, HCA_MR));

static int query_mr(struct uverbs_call *cmd)
{
	const struct hca_mr *mr = attr_object(cmd, UVERBS_ATTR_QUERY_MR_HANDLE);

	attr_put_value(cmd, UVERBS_ATTR_QUERY_MR_RESP_LKEY, u32, mr->mkey->key);
	attr_put_value(cmd, UVERBS_ATTR_QUERY_MR_RESP_RKEY, u32, mr->mkey->key);
	attr_put_value(cmd, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, u64, mr->mkey->length);
	attr_put_value(cmd, UVERBS_ATTR_QUERY_MR_RESP_IOVA, u64, mr->mkey->iova);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR, "ibv_import_mr", query_mr,
	     NEEDS(HANDLE, UVERBS_ATTR_QUERY_MR_HANDLE, HCA_MR),
	     NEEDS(OUT, UVERBS_ATTR_QUERY_MR_RESP_LKEY, sizeof(u32)),
	     NEEDS(OUT, UVERBS_ATTR_QUERY_MR_RESP_RKEY, sizeof(u32)),
	     NEEDS(OUT, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, sizeof(u64)),
	     TAKES(OUT, UVERBS_ATTR_QUERY_MR_RESP_IOVA, sizeof(u64)));

static int reg_dm_mr(struct uverbs_call *cmd)
{
	struct hca_dm *dm = attr_object(cmd, UVERBS_ATTR_REG_DM_MR_DM_HANDLE);
	struct hca_mr_attr attr = {
		.pd = attr_object(cmd, UVERBS_ATTR_REG_DM_MR_PD_HANDLE),
		.address = attr_number(cmd, UVERBS_ATTR_REG_DM_MR_OFFSET),
		.length = attr_number(cmd, UVERBS_ATTR_REG_DM_MR_LENGTH),
		.access = attr_number(cmd, UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS),
	};
	struct hca_mr *mr;
	int err = hca_reg_dm_mr(&cmd->hca, dm, &attr, &mr);

	if (err)
		return err;
	attr_put_value(cmd, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, u32, mr->mkey->key);
	attr_put_value(cmd, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, u32, mr->mkey->key);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, "ibv_reg_dm_mr", reg_dm_mr,
	     NEEDS(NEW, UVERBS_ATTR_REG_DM_MR_HANDLE, 0),
	     NEEDS(IN, UVERBS_ATTR_REG_DM_MR_OFFSET, sizeof(u64)),
	     NEEDS(IN, UVERBS_ATTR_REG_DM_MR_LENGTH, sizeof(u64)),
	     NEEDS(HANDLE, UVERBS_ATTR_REG_DM_MR_PD_HANDLE, HCA_PD),
	     NEEDS(IN, UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS, sizeof(u32)),
	     NEEDS(HANDLE, UVERBS_ATTR_REG_DM_MR_DM_HANDLE, HCA_DM),
	     NEEDS(OUT, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, sizeof(u32)),
	     NEEDS(OUT, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, sizeof(u32)));

static int advise_mr(struct uverbs_call *cmd)
{
	static struct ibv_sge sges[MAX_ADVICE_SGES];
	const struct hca_pd *pd = attr_object(cmd, UVERBS_ATTR_ADVISE_MR_PD_HANDLE);
	size_t size = attr_find(cmd, UVERBS_ATTR_ADVISE_MR_SGE_LIST)->len;
	u64 flags = attr_number(cmd, UVERBS_ATTR_ADVISE_MR_FLAGS);
	u64 advice = attr_number(cmd, UVERBS_ATTR_ADVISE_MR_ADVICE);

	if (advice > IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return -EOPNOTSUPP;
	if (size % sizeof(*sges) || flags & ~IB_UVERBS_ADVISE_MR_FLAG_FLUSH)
		return -EINVAL;
	return attr_copy_in(cmd, UVERBS_ATTR_ADVISE_MR_SGE_LIST, sges, size) ?:
		       hca_advise_mr(&cmd->hca, pd, advice, flags, sges, size / sizeof(*sges));
}
IOCTL_METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR, "ibv_advise_mr", advise_mr,
	     NEEDS(HANDLE, UVERBS_ATTR_ADVISE_MR_PD_HANDLE, HCA_PD),
	     NEEDS(IN, UVERBS_ATTR_ADVISE_MR_ADVICE, sizeof(u32)),
	     NEEDS(IN, UVERBS_ATTR_ADVISE_MR_FLAGS, sizeof(u32)),
	     NEEDS(IN, UVERBS_ATTR_ADVISE_MR_SGE_LIST, sizeof(struct ib_uverbs_sge)));

static int alloc_mw(struct uverbs_call *cmd)
{
	const struct ib_uverbs_alloc_mw *request = cmd->in;
	struct hca_pd *pd = uobject_get(cmd, HCA_PD, request->pd_handle);
	struct hca_mr *window;
	int err;

	if (!pd)
		return cmd->fault;
	err = hca_alloc_mw(&cmd->hca, pd, request->mw_type, &window);
	if (err)
		return err;
	*(struct ib_uverbs_alloc_mw_resp *)cmd->out =
		(struct ib_uverbs_alloc_mw_resp){ window->object.handle, window->mkey->key };
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_ALLOC_MW, "ibv_alloc_mw", alloc_mw,
	      sizeof(struct ib_uverbs_alloc_mw), sizeof(struct ib_uverbs_alloc_mw_resp));

static int dealloc_mw_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_dealloc_mw *request = cmd->in;

	return remove_key(cmd, uobject_get(cmd, HCA_MW, request->mw_handle));
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DEALLOC_MW, "ibv_dealloc_mw", dealloc_mw_by_write,
	      sizeof(struct ib_uverbs_dealloc_mw), 0);

static int dealloc_mw(struct uverbs_call *cmd)
{
	return remove_key(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_MW_HANDLE));
}
IOCTL_METHOD(UVERBS_OBJECT_MW, UVERBS_METHOD_MW_DESTROY, "ibv_dealloc_mw", dealloc_mw,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_MW_HANDLE, HCA_MW));
