/* Receive queues: a QP's own, and shared ones. */
#pragma once

#include "shm/table.h"

/*
 * The ring is the program's memory. Where it can be, it is moved onto the arena so that peers read
 * it in place. The doorbell record never is, since it may share its page with anything.
 */
struct rq {
	/* The daemon's. */
	u64 address, doorbell; /* in the owner's memory */
	arena_ref ring;	       /* or 0, if it must be read from there */
	u32 owner;
	u32 entries; /* a power of two, or 0 */
	u8 stride_shift;
	bool linked; /* an SRQ's entries name their successors */
	bool has_signature;

	/* A recent value of the doorbell record, never behind @taken. */
	u32 posted __cacheline;

	/* Under the lock. A sender holds it as a claim while it fills the next receive. */
	struct lock lock __cacheline;
	u16 posted_seen;
	u16 taken;
	u16 head; /* the slot of the next receive, if linked */
	u32 claims;
	/*
	 * The owner posts into the slots just consumed, which share a cache line with the next.
	 * So that line is copied once, and holds the receives from @taken up to @copied.
	 */
	u16 copied;
	u8 line[CACHE_LINE_BYTES] __cacheline;
};

/* An entry of a tag-matching list. */
struct tag {
	u64 tag, mask;
	u64 address;
	u32 length, lkey;
	u32 order;	/* the earliest entry that matches takes the message */
	bool confirmed; /* the program had seen every unexpected message, at some time since */
	u16 listed;
};

struct srq {
	/* The daemon's. */
	u32 number;
	u32 node;
	u32 pd;
	u32 xrcd; /* of an XRC SRQ; else 0 */
	u32 cq;	  /* of an XRC or tag-matching SRQ; else 0 */
	u32 user_index;
	u32 limit; /* whoever sees the queue fall below it swaps in 0, and reports that */
	u32 num_tags;
	arena_ref tags; /* struct tag[num_tags], for tag matching; else 0 */

	/* Under the queue's lock. */
	u32 next_order;
	u16 next_tag;
	u16 unexpected, unexpected_handled;

	struct rq rq;
};
_Static_assert(sizeof(struct srq) <= SRQ_RECORD_BYTES, "it fits");

static inline struct srq *srq_find(u32 node, u32 number)
{
	return record_find_on(objects()->srqs, SRQ_SLOTS, node, number, sizeof(struct srq));
}
