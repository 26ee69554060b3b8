/* ibv_advise_mr(): prefetching pages of regions that are paged on demand. */
#include "hca/mr.h"

static int check_advice(struct hca_cmd *cmd, const struct hca_pd *pd, const struct ibv_sge *sge,
			bool for_writing)
{
	const struct mkey *mkey = mkey_find(sge->lkey);

	if (!mkey || mkey->key != sge->lkey || mkey->type != MKEY_REGION)
		return hca_refuse(cmd, -ENOENT, "unknown-lkey", "there is no region with lkey %#x",
				  sge->lkey);
	if (mkey->pd != pd->number || (for_writing && !(mkey->access & IBV_ACCESS_LOCAL_WRITE)))
		return hca_refuse(cmd, -EPERM, "access-denied",
				  "the region (lkey %#x) is in another PD, or cannot be written",
				  sge->lkey);
	if (!(mkey->access & IBV_ACCESS_ON_DEMAND))
		return hca_refuse(cmd, -EINVAL, "not-on-demand",
				  "the region (lkey %#x) lacks IBV_ACCESS_ON_DEMAND", sge->lkey);
	if (!range_contains(mkey->iova, mkey->length, sge->addr, sge->length))
		return hca_refuse(cmd, -EFAULT, "out-of-bounds",
				  "the range to prefetch is not within its region (lkey %#x)",
				  sge->lkey);
	return 0;
}

/* Advice is a hint, so it is enough to act on the first few ranges. */
int hca_advise_mr(struct hca_cmd *cmd, const struct hca_pd *pd, enum ibv_advise_mr_advice advice,
		  const struct ibv_sge *sges, size_t count)
{
	bool for_writing = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	int err = 0;

	for (size_t i = 0; !err && i < count; i++)
		err = check_advice(cmd, pd, &sges[i], for_writing);
	if (err || advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return err;

	for (size_t i = 0; i < min(count, REPLY_MAX_EFFECTS); i++) {
		const struct mkey *mkey = mkey_find(sges[i].lkey);
		u64 address = mkey->address + (sges[i].addr - mkey->iova);

		if (mkey->space == cmd->process)
			hca_add_effect(cmd, (struct effect){ EFFECT_PREFETCH, 0, address,
							     sges[i].length, for_writing });
	}
	return 0;
}
