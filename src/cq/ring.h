/*
 * The ConnectX's completion ring.
 *
 * Entry i lives in slot i & (nent - 1). Its last byte holds an opcode and an owner bit, which
 * flips on each lap, so the consumer needs no producer index. Indices are unsigned and run free.
 *
 * The device half (cq/device.h) posts entries and the resize marker. The driver half
 * (cq/driver.h) polls, and on a resize moves pending entries over. For a program's CQ the driver
 * half is libmlx5.
 */
#pragma once

#include "base/arena.h"

#define CQ_MAX_FRAGMENTS 8
/* An entry has this many, or twice as many. */
#define CQ_ENTRY_BYTES 64

/* The opcodes that the ring itself gives a meaning. */
#define CQ_OPCODE_RESIZE 0x5
#define CQ_OPCODE_INVALID 0xf
#define CQ_OWNER_BIT 1

/* A consumer tells the device only this much of its index. */
#define CQ_INDEX_MASK 0xffffff

struct cq_buffer {
	u32 nent;	   /* a power of two */
	u8 entry_shift;	   /* 6 or 7 */
	u8 fragment_shift; /* each fragment has 1 << fragment_shift entries */
	arena_ref fragments[CQ_MAX_FRAGMENTS];
};

static inline size_t cq_entry_bytes(const struct cq_buffer *buffer)
{
	return (size_t)1 << buffer->entry_shift;
}

static inline size_t cq_fragment_bytes(const struct cq_buffer *buffer)
{
	return cq_entry_bytes(buffer) << buffer->fragment_shift;
}

static inline u8 *cq_entry(const struct cq_buffer *buffer, u32 index)
{
	u32 slot = index & (buffer->nent - 1);
	u8 *fragment = arena_at(buffer->fragments[slot >> buffer->fragment_shift],
				cq_fragment_bytes(buffer));

	return fragment +
	       ((size_t)(slot & (BIT(buffer->fragment_shift) - 1)) << buffer->entry_shift);
}

static inline u8 *cq_op_own(const struct cq_buffer *buffer, u32 index)
{
	return cq_entry(buffer, index) + cq_entry_bytes(buffer) - 1;
}

static inline u8 cq_owner_bit(const struct cq_buffer *buffer, u32 index)
{
	return !!(index & buffer->nent);
}

static inline bool cq_is_published(const struct cq_buffer *buffer, u32 index)
{
	/* Acquire: pairs with cq_publish(), which makes the whole entry visible. */
	u8 op_own = load_acquire(cq_op_own(buffer, index));

	return op_own >> 4 != CQ_OPCODE_INVALID &&
	       (op_own & CQ_OWNER_BIT) == cq_owner_bit(buffer, index);
}
