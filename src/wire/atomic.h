/* What an atomic does to its word: InfiniBand's two, and the ConnectX's masked forms of them. */
#pragma once

#include "wire/packet.h"

/* What a masked atomic has besides the AtomicETH. Its packet's format is not public. */
struct atomic_masks {
	u8 bytes; /* of the word: 4 or 8. The rest counts only if this is not 0 */
	u64 swap, compare;
	u64 boundaries; /* of a fetch and add: the bits from which no carry goes on */
};

static inline u32 atomic_bytes(const struct atomic_masks *masks)
{
	return masks->bytes ?: sizeof(u64);
}

/* The word's new value. One of 4 bytes is in the low half, and the high half is 0. */
static inline u64 atomic_apply(const struct headers *hdr, const struct atomic_masks *masks, u64 old)
{
	u64 operand = hdr->swap_add, value;

	if (likely(!masks->bytes) && hdr->operation == OPERATION_FETCH_ADD)
		return old + operand;
	if (likely(!masks->bytes))
		return old == hdr->compare ? operand : old;

	if (hdr->operation == OPERATION_FETCH_ADD)
		value = ((old & ~masks->boundaries) + (operand & ~masks->boundaries)) ^
			((old ^ operand) & masks->boundaries);
	else if ((old ^ hdr->compare) & masks->compare)
		value = old;
	else
		value = (old & ~masks->swap) | (operand & masks->swap);
	return masks->bytes == sizeof(u32) ? (u32)value : value;
}
