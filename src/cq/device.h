/* The producer's half of a completion ring. Producers exclude each other by some lock. */
#pragma once

#include "cq/ring.h"

#include <string.h>

struct cq_device {
	u32 pi;	   /* the next entry to post */
	u32 floor; /* the consumer has certainly got this far */
	struct cq_buffer buffer;
};

/* Entries that may be unread. It overestimates until cq_note_consumer() is called. */
static inline u32 cq_pending(const struct cq_device *ring)
{
	return ring->pi - ring->floor;
}

static inline bool cq_is_full(const struct cq_device *ring)
{
	return cq_pending(ring) >= ring->buffer.nent;
}

/* Takes in a consumer index, which may be out of date. */
void cq_note_consumer(struct cq_device *ring, u32 consumer_index);

/*
 * Posting takes two steps, and cq_cancel() in between makes the second fail. That is how a QP is
 * destroyed while a peer sits in a debugger, one instruction short of completing into it.
 */
struct cq_ticket {
	u32 *last_word;
	u32 seen;
};

static inline struct cq_ticket cq_prepare(const struct cq_device *ring)
{
	u32 *last_word = (u32 *)(cq_op_own(&ring->buffer, ring->pi) + 1) - 1;

	return (struct cq_ticket){ last_word, load_acquire(last_word) };
}

/*
 * Writes @size bytes, 64 or 128, at the end of the entry, and sets the owner bit. The ring must
 * not be full.
 */
static inline bool cq_publish(struct cq_device *ring, struct cq_ticket ticket, const void *entry,
			      size_t size)
{
	const u8 *tail = (const u8 *)entry + size - CQ_ENTRY_BYTES;
	u8 *end = (u8 *)(ticket.last_word + 1);
	union {
		u32 word;
		u8 bytes[4];
	} last;

	memcpy(&last, tail + CQ_ENTRY_BYTES - sizeof(last), sizeof(last));
	last.bytes[3] = (last.bytes[3] & ~CQ_OWNER_BIT) | cq_owner_bit(&ring->buffer, ring->pi);
	if (size > CQ_ENTRY_BYTES)
		memcpy(end - size, entry, CQ_ENTRY_BYTES);
	memcpy(end - CQ_ENTRY_BYTES, tail, CQ_ENTRY_BYTES - sizeof(last));

	/* Releases the entry: pairs with the consumer's acquire of the owner bit. */
	if (unlikely(!compare_exchange(ticket.last_word, ticket.seen, last.word)))
		return false;
	store_relaxed(&ring->pi, ring->pi + 1);
	return true;
}

/* Needs no lock. */
void cq_cancel(const struct cq_device *ring);

/* Completes the work of a producer that died between publishing and counting. */
void cq_repair(struct cq_device *ring);

/*
 * Posts the resize marker on the old buffer, and switches to @buffer, whose entries are all
 * invalid. Returns -EINVAL, with nothing changed, if the marker or the pending entries do not fit.
 */
int cq_resize(struct cq_device *ring, const struct cq_buffer *buffer, u32 consumer_index);
