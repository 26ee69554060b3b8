/* The layout of the linear block. */
#include "block.h"

#include <errno.h>
#include <stdlib.h>

#define ARRAY_ALIGNMENT 8
#define AT(field) offsetof(struct bpf_prog_info, field)

_Static_assert(BLOCK_HEADER_SIZE == 16, "perf's header is u32, u32, u64");
_Static_assert(sizeof(struct bpflines_block) % ARRAY_ALIGNMENT == 0, "the first array is aligned");

const struct array_fields bl_array_fields[BPFLINES_NR_ARRAYS] = {
	[BPFLINES_JITED_INSNS] = { AT(jited_prog_insns), AT(jited_prog_len), 0, 1, 1 },
	[BPFLINES_XLATED_INSNS] = { AT(xlated_prog_insns), AT(xlated_prog_len), 0, 1, 1 },
	[BPFLINES_MAP_IDS] = { AT(map_ids), AT(nr_map_ids), 0, 4, 4 },
	[BPFLINES_JITED_KSYMS] = { AT(jited_ksyms), AT(nr_jited_ksyms), 0, 8, 8 },
	[BPFLINES_JITED_FUNC_LENS] = { AT(jited_func_lens), AT(nr_jited_func_lens), 0, 4, 4 },
	[BPFLINES_FUNC_INFO] = { AT(func_info), AT(nr_func_info), AT(func_info_rec_size), 8, 4 },
	[BPFLINES_LINE_INFO] = { AT(line_info), AT(nr_line_info), AT(line_info_rec_size), 16, 4 },
	[BPFLINES_JITED_LINE_INFO] = { AT(jited_line_info), AT(nr_jited_line_info),
				       AT(jited_line_info_rec_size), 8, 8 },
	[BPFLINES_PROG_TAGS] = { AT(prog_tags), AT(nr_prog_tags), 0, BPF_TAG_SIZE, 1 },
};

/*
 * Every array is rounded up, not just their sum: machine code has any length, and the table of
 * 64-bit addresses that follows it is read in place.
 */
static uint64_t padded_size(const struct bpf_prog_info *info, int array)
{
	return (array_size(info, array) + ARRAY_ALIGNMENT - 1) / ARRAY_ALIGNMENT * ARRAY_ALIGNMENT;
}

/* Adds a distance to the pointer of each array present. */
static void move_pointers(struct bpflines_block *block, uint64_t distance)
{
	for (int array = 0; array < BPFLINES_NR_ARRAYS; array++)
		if (block->arrays & BPFLINES_BIT(array))
			*array_pointer(&block->info, array) += distance;
}

static uint64_t first_array_address(const struct bpflines_block *block)
{
	return (uintptr_t)&block->info + block->info_len;
}

void bpflines_block_to_offsets(struct bpflines_block *block)
{
	move_pointers(block, -first_array_address(block));
}

void bpflines_block_to_pointers(struct bpflines_block *block)
{
	move_pointers(block, first_array_address(block));
}

int bl_block_new(const struct bpf_prog_info *info, uint64_t arrays, struct bpflines_block **block)
{
	struct bpflines_block head = { .info_len = sizeof(*info), .arrays = arrays, .info = *info };
	uint64_t data_len = 0;

	for (int array = 0; array < BPFLINES_NR_ARRAYS; array++) {
		*array_pointer(&head.info, array) = 0;
		if (!(arrays & BPFLINES_BIT(array)))
			continue;
		*array_pointer(&head.info, array) = data_len;
		data_len += padded_size(info, array);
		if (data_len > INT32_MAX)
			return -E2BIG;
	}
	head.data_len = data_len;

	*block = calloc(1, bpflines_block_size(&head));
	if (!*block)
		return -ENOMEM;
	**block = head;
	bpflines_block_to_pointers(*block);
	return 0;
}

size_t bpflines_block_size(const struct bpflines_block *block)
{
	return BLOCK_HEADER_SIZE + block->info_len + block->data_len;
}

const void *bpflines_block_array(const struct bpflines_block *block, enum bpflines_array array,
				 uint32_t *count)
{
	bool present = array < BPFLINES_NR_ARRAYS && (block->arrays & BPFLINES_BIT(array));

	*count = present ? *array_count(&block->info, array) : 0;
	return present ? array_data(&block->info, array) : NULL;
}
