/* Device memory. All contexts of an adapter draw on the same hca_caps.max_dm_size bytes. */
#pragma once

#include "hca/object.h"

struct hca_dm {
	struct hca_object object;
	u32 offset, length;
};

/* The context must have its @device_memory. */
int hca_alloc_dm(struct hca_cmd *cmd, u64 length, u64 log_alignment, struct hca_dm **created);

/* Where the block is in the daemon's own memory, which is what a region over it names. */
static inline u64 hca_dm_address(const struct hca_dm *dm)
{
	return (uintptr_t)dm->object.context->device_memory + dm->offset;
}
