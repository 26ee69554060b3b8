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
	PAGING_BY_RKEY,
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
	/* Of indirect keys. */
	KEY_UNTRANSLATED,
	KEY_TOO_DEEP,
	KEY_BAD_PIECE,
	KEY_SPLIT_ATOMIC,
};

/* What every key must pass: it is live, of this PD, and allows the access to these bytes. */
static inline enum key_error key_check_record(const struct mkey *mkey, u32 pd, u32 access,
					      struct sge sge, struct span *span)
{
	if (unlikely(!load_acquire(&mkey->valid)))
		return mkey->type == MKEY_REGION ? KEY_UNKNOWN : KEY_UNBOUND;
	if (unlikely(mkey->key != sge.key))
		return mkey->type == MKEY_REGION ? KEY_UNKNOWN : KEY_REBOUND;
	if (unlikely(mkey->pd != pd))
		return KEY_WRONG_PD;
	if (unlikely((mkey->access & access) != access))
		return KEY_ACCESS_DENIED;
	if (unlikely(!range_contains(mkey->iova, mkey->length, sge.address, sge.length)))
		return KEY_OUT_OF_BOUNDS;
	*span = (struct span){ mkey->address + (sge.address - mkey->iova), sge.length, mkey->space,
			       mkey };
	return KEY_OK;
}

/* Whether that is all: windows, and regions that are paged on demand, have more rules. */
static inline bool mkey_is_plain(const struct mkey *mkey)
{
	return mkey->type == MKEY_REGION && !(mkey->access & IBV_ACCESS_ON_DEMAND);
}

/* All the rules, for any key of the adapter. */
enum key_error key_check(const struct key_use *use, struct sge sge, struct span *span);
