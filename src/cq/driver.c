#include "cq/driver.h"

#include "base/heap.h"

#include <string.h>

int cq_buffer_alloc(struct cq_buffer *buffer, u32 nent, size_t entry_bytes, size_t fragment_bytes)
{
	u32 per_fragment = max(fragment_bytes / entry_bytes, nent / CQ_MAX_FRAGMENTS);

	*buffer = (struct cq_buffer){
		.nent = nent,
		.entry_shift = __builtin_ctz(entry_bytes),
		.fragment_shift = __builtin_ctz(min(per_fragment, nent)),
	};
	for (u32 i = 0; i < nent >> buffer->fragment_shift; i++) {
		buffer->fragments[i] = heap_alloc(cq_fragment_bytes(buffer));
		if (!buffer->fragments[i]) {
			cq_buffer_free(buffer);
			return -ENOMEM;
		}
	}
	for (u32 i = 0; i < nent; i++)
		*cq_op_own(buffer, i) = CQ_OPCODE_INVALID << 4;
	return 0;
}

void cq_buffer_free(const struct cq_buffer *buffer)
{
	for (u32 i = 0; i < CQ_MAX_FRAGMENTS; i++)
		heap_free(buffer->fragments[i], cq_fragment_bytes(buffer));
}

const void *cq_poll(struct cq_driver *ring)
{
	if (!cq_is_published(&ring->buffer, ring->ci))
		return NULL;
	return cq_entry(&ring->buffer, ring->ci++);
}

/* An entry of a later lap has the other owner bit, so the search cannot go round for ever. */
static int find_marker(const struct cq_driver *ring, u32 *marker)
{
	for (u32 i = ring->ci; cq_is_published(&ring->buffer, i); i++) {
		if (*cq_op_own(&ring->buffer, i) >> 4 == CQ_OPCODE_RESIZE) {
			*marker = i;
			return 0;
		}
	}
	return -ENOENT;
}

int cq_follow_resize(struct cq_driver *ring, const struct cq_buffer *buffer)
{
	u32 marker;
	int err;

	err = find_marker(ring, &marker);
	if (err)
		return err;

	for (u32 i = ring->ci; i != marker; i++) {
		u8 *op_own = cq_op_own(buffer, i + 1);

		memcpy(cq_entry(buffer, i + 1), cq_entry(&ring->buffer, i), cq_entry_bytes(buffer));
		*op_own = (*op_own & ~CQ_OWNER_BIT) | cq_owner_bit(buffer, i + 1);
	}
	ring->buffer = *buffer;
	ring->ci++;
	return 0;
}
