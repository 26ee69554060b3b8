#include "mem/key_check.h"

#include "mem/indirect.h"

/*
 * A ConnectX's window is a pointer to a region's key, which the bind does not follow. So the region
 * is checked here, at each use, as for a local access.
 */
static enum key_error check_window(const struct key_use *use, const struct mkey *window,
				   struct span *span)
{
	const struct mkey *region = mkey_find(use->node, window->parent);
	bool writes = use->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);

	if (mkey_is_bound_elsewhere(window, use->qpn))
		return KEY_WRONG_QP;
	if (!(use->access & KEY_REMOTE_ACCESS))
		return KEY_WINDOW_IS_REMOTE;
	if (!region || region->type != MKEY_REGION || !load_acquire(&region->valid) ||
	    region->key != window->parent)
		return KEY_REGION_GONE;
	if (region->pd != window->pd)
		return KEY_REGION_WRONG_PD;
	if (writes && !(region->access & IBV_ACCESS_LOCAL_WRITE))
		return KEY_REGION_READ_ONLY;
	if (!range_contains(region->iova, region->length, span->address, span->length))
		return KEY_REGION_TOO_SHORT;
	span->address = region->address + (span->address - region->iova);
	span->space = region->space;
	span->region = region;
	return KEY_OK;
}

/* A ConnectX-5 serves a page fault for some uses alone, which ibv_query_device_ex() lists. */
static bool can_page(const struct key_use *use)
{
	if (use->access & IBV_ACCESS_REMOTE_ATOMIC)
		return false;
	return use->paging == PAGING_ANY || (use->paging == PAGING_TO_SEND && !use->access) ||
	       (use->paging == PAGING_BY_RKEY && use->access & KEY_REMOTE_ACCESS);
}

enum key_error key_check(const struct key_use *use, struct sge sge, struct span *span)
{
	const struct mkey *mkey = mkey_find(use->node, sge.key);
	enum key_error error;

	if (!mkey) {
		*span = (struct span){ 0, sge.length, SPACE_NULL, NULL };
		return sge.key == MKEY_NULL && !(use->access & KEY_REMOTE_ACCESS) ? KEY_OK :
										    KEY_UNKNOWN;
	}
	error = key_check_record(mkey, use->pd, use->access, sge, span);
	if (error || mkey_is_plain(mkey))
		return error;
	if (mkey->type == MKEY_INDIRECT)
		return indirect_check(use, mkey, span, &(struct bad_piece){});
	if (mkey->type != MKEY_REGION)
		return check_window(use, mkey, span);
	return can_page(use) ? KEY_OK : KEY_CANNOT_PAGE;
}
