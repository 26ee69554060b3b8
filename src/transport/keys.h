/* Memory protection: from a key and an address to bytes in some process. */
#pragma once

#include "mem/mkey.h"
#include "transport/request.h"

/* Who presents a key, and what for. */
struct key_use {
	u32 node, pd, qpn;
	u32 access;	  /* enum ibv_access_flags; 0 for a local read */
	const char *what; /* "the write", "the receive buffer" */
};

/* The usual case of key_resolve(), without an explanation: a region that allows all this. */
static inline bool key_in_region(const struct key_use *use, struct sge sge, struct span *span)
{
	const struct mkey *mkey = mkey_find(sge.key);

	if (unlikely(!mkey || mkey->type != MKEY_REGION || !load_acquire(&mkey->valid) ||
		     mkey->key != sge.key || mkey->node != use->node || mkey->pd != use->pd ||
		     use->access & ~mkey->access ||
		     !range_contains(mkey->iova, mkey->length, sge.address, sge.length)))
		return false;
	*span = (struct span){ mkey->address + (sge.address - mkey->iova), sge.length,
			       mkey->space };
	return true;
}

bool key_resolve(const struct key_use *use, struct sge sge, struct span *span, struct cause *cause);

/* Resolves the first @length bytes of a list, after @skip. The result is short if the list is. */
bool keys_resolve(const struct key_use *use, const struct sge *sges, u32 count, u64 skip,
		  u64 length, struct spans *spans, struct cause *cause);
