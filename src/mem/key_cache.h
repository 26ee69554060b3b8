/* The pinned bytes of a region whose key has passed its check. It holds until the next revocation.
 */
#pragma once

#include "mem/key_check.h"

struct key_cache {
	u32 key, access;
	u64 iova, length; /* which is 0 if there are none */
	char *at;	  /* in a view */
	u32 space;
};

/* Where some bytes are, if the cache has them and the key allows @access; or NULL. */
static inline char *key_cache_find(const struct key_cache *cache, u32 access, struct sge sge)
{
	if (unlikely(sge.key != cache->key || access & ~cache->access ||
		     !range_contains(cache->iova, cache->length, sge.address, sge.length)))
		return NULL;
	return cache->at + (sge.address - cache->iova);
}

/* The same, after filling it for that key. Only a plain region that has a view will do. */
char *key_cache_fill(struct key_cache *cache, u32 node, u32 pd, u32 access, struct sge sge);
