/* Memory protection: from a key and an address to bytes in some process. */
#pragma once

#include "mem/mkey.h"
#include "mem/spans.h"

#include <infiniband/verbs.h>

#define KEY_REMOTE_ACCESS \
	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

struct sge {
	u64 address;
	u32 length;
	u32 key;
};

/* What a QP's type lets it do with a region that is paged on demand. Atomics never may. */
enum paging {
	PAGING_ANY,
	PAGING_TO_SEND,
	PAGING_NONE
};

/* Who presents a key, and what for. */
struct key_use {
	u32 node, pd, qpn;
	u32 access;	  /* enum ibv_access_flags; 0 for a local read */
	const char *what; /* "the write", "the receive buffer" */
	u8 paging;
};

enum key_error {
	KEY_OK,
	KEY_UNKNOWN,
	KEY_UNBOUND,
	KEY_REBOUND,
	KEY_WRONG_PD,
	KEY_ACCESS_DENIED,
	KEY_OUT_OF_BOUNDS,
	KEY_CANNOT_PAGE,
	/* Of windows. */
	KEY_WRONG_QP,
	KEY_WINDOW_IS_REMOTE,
	KEY_REGION_GONE,
	KEY_REGION_WRONG_PD,
	KEY_REGION_READ_ONLY,
	KEY_REGION_TOO_SHORT,
};

/* The rest of key_check(), for a window or a region that is paged on demand. */
enum key_error key_check_indirect(const struct key_use *use, const struct mkey *mkey,
				  struct span *span);

/* The key must name a live region or window of this adapter and PD that allows the access. */
static inline enum key_error key_check(const struct key_use *use, struct sge sge, struct span *span)
{
	const struct mkey *mkey = mkey_find(use->node, sge.key);

	if (unlikely(!mkey)) {
		*span = (struct span){ 0, sge.length, SPACE_NULL };
		return sge.key == MKEY_NULL && !(use->access & KEY_REMOTE_ACCESS) ? KEY_OK :
										    KEY_UNKNOWN;
	}
	if (unlikely(!load_acquire(&mkey->valid)))
		return mkey->type == MKEY_REGION ? KEY_UNKNOWN : KEY_UNBOUND;
	if (unlikely(mkey->key != sge.key))
		return mkey->type == MKEY_REGION ? KEY_UNKNOWN : KEY_REBOUND;
	if (unlikely(mkey->pd != use->pd))
		return KEY_WRONG_PD;
	if (unlikely(use->access & ~mkey->access))
		return KEY_ACCESS_DENIED;
	if (unlikely(!range_contains(mkey->iova, mkey->length, sge.address, sge.length)))
		return KEY_OUT_OF_BOUNDS;

	*span = (struct span){ mkey->address + (sge.address - mkey->iova), sge.length,
			       mkey->space };
	if (likely(mkey->type == MKEY_REGION && !(mkey->access & IBV_ACCESS_ON_DEMAND)))
		return KEY_OK;
	return key_check_indirect(use, mkey, span);
}
