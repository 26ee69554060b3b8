#include "mem/pinned.h"

#include "base/arena.h"

/* A region that is being registered anew may show a mixture, which revocation keeps from use. */
const struct pinned_range *pins_ranges(const struct pins *pins, u32 *count)
{
	arena_ref list;

	*count = load_acquire(&pins->count) & ~PINS_FROZEN;
	if (*count <= 1)
		return &pins->only;
	list = load_relaxed(&pins->list);
	if (!list)
		*count = 0;
	return arena_at(list, *count * sizeof(struct pinned_range));
}

const struct pinned_range *pins_next(const struct pins *pins, u64 address)
{
	u32 count, low = 0;
	const struct pinned_range *ranges = pins_ranges(pins, &count);

	for (u32 high = count; low < high;) {
		u32 middle = (low + high) / 2;

		if (ranges[middle].address + ranges[middle].length > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low < count ? &ranges[low] : NULL;
}

u64 pins_bytes(const struct pins *pins, u64 address, u64 length)
{
	u64 bytes = 0;
	u32 count;
	const struct pinned_range *range = pins_ranges(pins, &count);

	for (; count--; range++)
		bytes += min(range->address + range->length, address + length) -
			 max(range->address, address);
	return bytes;
}

const char *unpinned_name(enum unpinned why)
{
	static const char *const names[] = {
		[UNPINNED_SHORT] = "short",
		[UNPINNED_ON_DEMAND] = "on-demand",
		[UNPINNED_STACK] = "stack",
		[UNPINNED_READ_ONLY] = "read-only",
		[UNPINNED_WIPED] = "wiped",
		[UNPINNED_THREADS] = "threads",
		[UNPINNED_OTHER_HOLDER] = "other-holder",
		[UNPINNED_LIMIT] = "limit",
		[UNPINNED_KERNEL] = "kernel",
	};

	return why < ARRAY_SIZE(names) ? names[why] : NULL;
}
