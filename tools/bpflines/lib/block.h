/* What the three parts of the linear block share: layout, fetching and reading. */
#pragma once

#include <bpflines.h>

#define BLOCK_HEADER_SIZE offsetof(struct bpflines_block, info)

/* Where bpf_prog_info describes one array. */
struct array_fields {
	size_t pointer;
	size_t count;
	size_t record_size;    /* 0 where the elements have a fixed size */
	uint32_t element_size; /* that size, or the least that a record may have */
	uint32_t word_size;    /* the unit of byte swapping */
};

extern const struct array_fields bl_array_fields[BPFLINES_NR_ARRAYS];

static inline __u32 *info_u32(const struct bpf_prog_info *info, size_t offset)
{
	return (__u32 *)((const char *)info + offset);
}

static inline __u64 *array_pointer(const struct bpf_prog_info *info, int array)
{
	return (__u64 *)((const char *)info + bl_array_fields[array].pointer);
}

static inline __u32 *array_count(const struct bpf_prog_info *info, int array)
{
	return info_u32(info, bl_array_fields[array].count);
}

static inline uint32_t array_stride(const struct bpf_prog_info *info, int array)
{
	const struct array_fields *fields = &bl_array_fields[array];

	return fields->record_size ? *info_u32(info, fields->record_size) : fields->element_size;
}

static inline uint64_t array_size(const struct bpf_prog_info *info, int array)
{
	return (uint64_t)*array_count(info, array) * array_stride(info, array);
}

static inline void *array_data(const struct bpf_prog_info *info, int array)
{
	return (void *)(uintptr_t)*array_pointer(info, array);
}

/* A block with a copy of info, whose pointers lead to zeroed room for the chosen arrays. */
int bl_block_new(const struct bpf_prog_info *info, uint64_t arrays, struct bpflines_block **block);

/* Convert from the other byte order, in place. */
void bl_swap_info(struct bpf_prog_info *info);
void bl_swap_array(const struct bpf_prog_info *info, int array);
