#include "mem/reach.h"

/* Without a view, as in a process with no descriptor to spare, the addresses are all there is. */
int span_reach(struct span *span)
{
	const struct pins *pins = span_has_pins(span) ? &span->region->pins : NULL;
	const struct pinned_range *found = pins ? pins_next(pins, span->address) : NULL;
	struct pinned_range range = found ? *found : (struct pinned_range){ .address = UINT64_MAX };
	u64 offset = range.offset + (span->address - range.address);
	char *view;
	int err;

	span->region = NULL;
	if (pins && load_acquire(&pins->count) & PINS_FROZEN)
		return -EBUSY;
	if (span->address < range.address) {
		span->length = min(span->length, range.address - span->address);
		return 0;
	}
	span->length = min(span->length, range.address + range.length - span->address);
	if (range.view == PIN_ALIAS) {
		span->address = offset;
		return 0;
	}
	err = view_get(span->space, range.view, &view);
	if (!err) {
		span->address = (uintptr_t)view + offset;
		span->space = SPACE_TRUSTED;
	}
	return err == -EBUSY ? err : 0;
}
