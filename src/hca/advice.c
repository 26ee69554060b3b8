/* ibv_advise_mr(): prefetching pages of regions that are paged on demand. */
#include "hca/mr.h"

/* Linux looks only among the keys that can fault: those of such regions, and of windows. */
static int check_key(struct hca_cmd *cmd, const struct hca_pd *pd, u32 lkey, bool for_writing)
{
	const struct mkey *mkey = mkey_find(node_id(cmd->context->adapter), lkey);

	if (!mkey || mkey->key != lkey)
		return hca_refuse(cmd, -ENOENT, "unknown-lkey", "there is no region with lkey %#x",
				  lkey);
	if (mkey->type != MKEY_REGION)
		return hca_refuse(cmd, -EINVAL, "unknown-lkey", "%#x is a window's key", lkey);
	if (!(mkey->access & IBV_ACCESS_ON_DEMAND))
		return hca_refuse(cmd, -ENOENT, "not-on-demand",
				  "the region (lkey %#x) lacks IBV_ACCESS_ON_DEMAND", lkey);
	if (mkey->pd != pd->number ||
	    (for_writing && !(mkey->access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND))))
		return hca_refuse(cmd, -EPERM, "access-denied",
				  "the region (lkey %#x) is in another PD, or cannot be written",
				  lkey);
	return 0;
}

/* Advice is a hint, so it is enough to act on the first few ranges. */
static int prefetch(struct hca_cmd *cmd, const struct ibv_sge *sge,
		    enum ibv_advise_mr_advice advice, bool flush)
{
	const struct mkey *mkey = mkey_find(node_id(cmd->context->adapter), sge->lkey);
	struct effect effect = { EFFECT_PREFETCH, flush, mkey->address + (sge->addr - mkey->iova),
				 sge->length, advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE };

	if (!range_contains(mkey->iova, mkey->length, sge->addr, sge->length))
		return flush ? hca_refuse(
				       cmd, -EFAULT, "out-of-bounds",
				       "the range to prefetch is not within its region (lkey %#x)",
				       sge->lkey) :
			       0;
	if (advice != IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT && mkey->space == cmd->process &&
	    cmd->num_effects < ARRAY_SIZE(cmd->effects))
		hca_add_effect(cmd, effect);
	return 0;
}

int hca_advise_mr(struct hca_cmd *cmd, const struct hca_pd *pd, enum ibv_advise_mr_advice advice,
		  bool flush, const struct ibv_sge *sges, size_t count)
{
	bool for_writing = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	int err = 0;

	for (size_t i = 0; !err && i < count; i++)
		err = check_key(cmd, pd, sges[i].lkey, for_writing) ?:
			      prefetch(cmd, &sges[i], advice, flush);
	return err;
}
