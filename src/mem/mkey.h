/* Memory keys: regions and windows. */
#pragma once

#include "mem/pinned.h"
#include "shm/table.h"

/* Stands for no memory at all: reads give zeros, and writes vanish. */
#define MKEY_NULL 0x700
#define NO_QPN 0xffffff

enum mkey_type {
	MKEY_REGION,
	MKEY_WINDOW_1,
	MKEY_WINDOW_2,
	MKEY_INDIRECT
};

/*
 * The daemon writes a region, and whoever binds or invalidates it a window. Either clears @valid
 * and calls memory_revoke() before changing anything else.
 */
struct mkey {
	u32 number; /* the key, without its low byte */
	u32 node;
	u32 key;
	u32 pd;
	u32 access; /* enum ibv_access_flags */
	u32 space;  /* the process whose memory it is; for a window, whose it last was */
	union {
		u32 parent;		/* of a window: the lkey of its region */
		arena_ref translations; /* of an indirect key (mem/indirect.h) */
	};
	u32 qpn;  /* the one QP that a type 2 window serves; else NO_QPN */
	u64 iova; /* what requests call its first byte */
	u64 length;
	u64 address; /* of that byte, in @space; for a window, in its region's terms */
	u8 type;
	bool valid;
	bool reported; /* as stale, by strict mode */

	struct pins pins; /* a region's */
};
_Static_assert(sizeof(struct mkey) <= MKEY_RECORD_BYTES, "it fits");

static inline struct mkey *mkey_find(u32 node, u32 key)
{
	return record_find_on(objects()->mkeys, MKEY_SLOTS, node, key >> 8, sizeof(struct mkey));
}

static inline bool mkey_is_bound_elsewhere(const struct mkey *key, u32 qpn)
{
	return key->qpn != NO_QPN && key->qpn != qpn;
}
