/*
 * Pinned pages, as everyone but their owner sees them (preload/pin/ is the owner's side).
 *
 * A process that registers memory moves the pages onto its pin file, a sparse memfd. That keeps
 * them whatever becomes of their addresses, and any process can map it. Each range that was moved
 * has a slot of the file to itself.
 */
#pragma once

#include "base/util.h"

#define PIN_SLOTS 4096
/* A range can grow by mremap() without meeting the next. */
#define PIN_SLOT_SHIFT 44
#define PIN_FILE_BYTES ((u64)PIN_SLOTS << PIN_SLOT_SHIFT)

/* A view is a mapping of the first 2^order bytes of a slot. */
#define PIN_VIEW(slot, order) ((slot) << 8 | (order))
/* Shared memory cannot be moved. Its owner keeps it by mapping it once more, at another address. */
#define PIN_ALIAS 0

/* Some whole pages of a region. */
struct pinned_range {
	u64 address, length; /* where they were registered */
	u64 offset;	     /* in the view; or the address of the alias */
	u32 view;
};

/* Why a region, or the rest of it, is reached by address. */
enum unpinned {
	UNPINNED_NOTHING,
	UNPINNED_SHORT,
	UNPINNED_ON_DEMAND,
	UNPINNED_STACK,
	UNPINNED_READ_ONLY,
	UNPINNED_WIPED,
	UNPINNED_THREADS,
	UNPINNED_OTHER_HOLDER,
	UNPINNED_LIMIT,
	UNPINNED_KERNEL,
};

/* In @count: the owner is forking, and nobody may touch the pages until it has done. */
#define PINS_FROZEN BIT(31)

/* In a region's record. The daemon clears it, and the owner fills it in. */
struct pins {
	u32 count; /* of ranges, which are in the order of their addresses */
	u32 id;	   /* the owner's number for them; or 0 */
	u32 list;  /* an arena_ref, if there are several */
	u16 room;  /* in that */
	u8 unpinned;
	struct pinned_range only;
};

static inline u64 pin_view_offset(u32 view)
{
	return (u64)(view >> 8) << PIN_SLOT_SHIFT;
}

static inline u64 pin_view_length(u32 view)
{
	return 1ULL << (u8)view;
}

/* Returns the ranges, and sets *@count. */
const struct pinned_range *pins_ranges(const struct pins *pins, u32 *count);

/* The first range that ends after @address; or NULL. */
const struct pinned_range *pins_next(const struct pins *pins, u64 address);

/* How many of these bytes are pinned. */
u64 pins_bytes(const struct pins *pins, u64 address, u64 length);

/* A word for JSON, such as "short"; or NULL. */
const char *unpinned_name(enum unpinned why);
