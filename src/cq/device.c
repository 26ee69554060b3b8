#include "cq/device.h"

void cq_note_consumer(struct cq_device *ring, u32 consumer_index)
{
	u32 pending = (ring->pi - consumer_index) & CQ_INDEX_MASK;

	if (pending < cq_pending(ring))
		store_relaxed(&ring->floor, ring->pi - pending);
}

/* The byte before the opcode is a signature that no consumer reads, so any entry can take this. */
void cq_cancel(const struct cq_device *ring)
{
	__atomic_fetch_add(cq_op_own(&ring->buffer, load_acquire(&ring->pi)) - 1, 1,
			   __ATOMIC_SEQ_CST);
}

void cq_repair(struct cq_device *ring)
{
	if (cq_is_published(&ring->buffer, ring->pi))
		ring->pi++;
}

int cq_resize(struct cq_device *ring, const struct cq_buffer *buffer, u32 consumer_index)
{
	cq_note_consumer(ring, consumer_index);
	if (cq_is_full(ring) || cq_pending(ring) >= buffer->nent)
		return -EINVAL;

	store_release(cq_op_own(&ring->buffer, ring->pi),
		      CQ_OPCODE_RESIZE << 4 | cq_owner_bit(&ring->buffer, ring->pi));
	ring->buffer = *buffer;
	/*
	 * The marker uses up an index, so the driver moves every pending entry, and itself, one
	 * further on. Its index shows that only after its next poll; the floor shows it now.
	 */
	ring->pi++;
	ring->floor++;
	return 0;
}
