#include "mlx5/umr.h"

#include "base/endian.h"

#include <infiniband/mlx5dv.h>

/* Where a list has its first key. No key has this value. */
#define REPEAT_BLOCK 0x400

static bool set_interleaved(struct translations *list,
			    const struct mlx5_wqe_umr_repeat_block_seg *block, u32 octwords)
{
	u32 count = be16_to_cpu(block->num_ent), bytes = 0;

	if (count >= octwords)
		return false;
	for (u32 i = 0; i < count; i++)
		bytes += be16_to_cpu(block->entries[i].byte_count);
	if (bytes != be32_to_cpu(block->byte_count))
		return false;

	for (u32 i = 0; i < count; i++)
		list->entries[i] = (struct translation){
			.address = be64_to_cpu(block->entries[i].va),
			.key = be32_to_cpu(block->entries[i].memkey),
			.length = be16_to_cpu(block->entries[i].byte_count),
			.stride = be16_to_cpu(block->entries[i].stride),
		};
	translations_seal(list, count, be32_to_cpu(block->repeat_count));
	return true;
}

bool umr_set_translations(struct translations *list, u64 first, const void *given, u32 octwords)
{
	const struct mlx5_wqe_umr_klm_seg *klm = given;

	if (!range_contains(0, list->capacity, first, octwords))
		return false;
	if (octwords && be32_to_cpu(klm->mkey) == REPEAT_BLOCK)
		return !first && !list->is_fixed_size && set_interleaved(list, given, octwords);

	for (u32 i = 0; i < octwords; i++)
		list->entries[first + i] = (struct translation){
			.address = be64_to_cpu(klm[i].address),
			.key = be32_to_cpu(klm[i].mkey),
			.length = be32_to_cpu(klm[i].byte_count),
		};
	/* What lies behind an update of the middle stays. */
	translations_seal(list, max(first + octwords, min(list->count, list->capacity)), 1);
	return true;
}
