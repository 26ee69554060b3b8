/* ibv_advise_mr(): prefetching pages of regions that are paged on demand. */
#include "uapi/uverbs/objects.h"

#define MAX_ADVICE_SGES 2048

static int check_advice(struct uverbs_call *cmd, const struct ib_uverbs_sge *sge, bool for_writing)
{
	const struct upd *pd = attr_object(cmd, UVERBS_ATTR_ADVISE_MR_PD_HANDLE);
	const struct mkey *mkey = mkey_find(sge->lkey);

	if (!mkey || mkey->key != sge->lkey || mkey->type != MKEY_REGION)
		return refuse(cmd, -ENOENT, "unknown-lkey", "there is no region with lkey %#x",
			      sge->lkey);
	if (mkey->pd != pd->number || (for_writing && !(mkey->access & IBV_ACCESS_LOCAL_WRITE)))
		return refuse(cmd, -EPERM, "access-denied",
			      "the region (lkey %#x) is in another PD, or cannot be written",
			      sge->lkey);
	if (!(mkey->access & IBV_ACCESS_ON_DEMAND))
		return refuse(cmd, -EINVAL, "not-on-demand",
			      "the region (lkey %#x) lacks IBV_ACCESS_ON_DEMAND", sge->lkey);
	if (!range_contains(mkey->iova, mkey->length, sge->addr, sge->length))
		return refuse(cmd, -EFAULT, "out-of-bounds",
			      "the range to prefetch is not within its region (lkey %#x)",
			      sge->lkey);
	return 0;
}

/* Advice is a hint, so it is enough to act on the first few ranges. */
static int advise_mr(struct uverbs_call *cmd)
{
	static struct ib_uverbs_sge sges[MAX_ADVICE_SGES];
	size_t count = attr_find(cmd, UVERBS_ATTR_ADVISE_MR_SGE_LIST)->len / sizeof(*sges);
	u64 advice = attr_number(cmd, UVERBS_ATTR_ADVISE_MR_ADVICE);
	bool for_writing = advice == IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	int err;

	if (advice > IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return -EOPNOTSUPP;
	if (count > ARRAY_SIZE(sges) ||
	    attr_number(cmd, UVERBS_ATTR_ADVISE_MR_FLAGS) & ~IB_UVERBS_ADVISE_MR_FLAG_FLUSH)
		return -EINVAL;
	err = attr_copy_in(cmd, UVERBS_ATTR_ADVISE_MR_SGE_LIST, sges, count * sizeof(*sges));
	for (size_t i = 0; !err && i < count; i++)
		err = check_advice(cmd, &sges[i], for_writing);
	if (err || advice == IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return err;

	for (size_t i = 0; i < min(count, REPLY_MAX_EFFECTS); i++) {
		const struct mkey *mkey = mkey_find(sges[i].lkey);
		u64 address = mkey->address + (sges[i].addr - mkey->iova);

		if (mkey->space == cmd->call->client->shared->number)
			call_add_effect(cmd->call, (struct effect){ EFFECT_PREFETCH, 0, address,
								    sges[i].length, for_writing });
	}
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR, "ibv_advise_mr", advise_mr,
	     NEEDS(HANDLE, UVERBS_ATTR_ADVISE_MR_PD_HANDLE, UOBJECT_PD),
	     NEEDS(IN, UVERBS_ATTR_ADVISE_MR_ADVICE, sizeof(u32)),
	     NEEDS(IN, UVERBS_ATTR_ADVISE_MR_FLAGS, sizeof(u32)),
	     NEEDS(IN, UVERBS_ATTR_ADVISE_MR_SGE_LIST, sizeof(struct ib_uverbs_sge)));
