#include "mem/key_cache.h"

#include "mem/reach.h"

char *key_cache_fill(struct key_cache *cache, u32 node, u32 pd, u32 access, struct sge sge)
{
	const struct mkey *region = mkey_find(node, sge.key);
	const struct pinned_range *range;
	struct span span;
	u64 start, end;
	char *view;

	if (!region || key_check_record(region, pd, access, sge, &span) || !span_has_pins(&span) ||
	    !mkey_is_plain(region))
		return NULL;
	range = pins_next(&region->pins, span.address);
	view = range ? view_find(span.space, range->view) : NULL;
	if (!view || load_acquire(&region->pins.count) & PINS_FROZEN)
		return NULL;

	start = max(range->address, region->address);
	end = min(range->address + range->length, region->address + region->length);
	*cache = (struct key_cache){
		.key = sge.key,
		.access = region->access,
		.iova = region->iova + (start - region->address),
		.length = end - start,
		.at = view + range->offset + (start - range->address),
		.space = span.space,
	};
	return key_cache_find(cache, access, sge);
}
