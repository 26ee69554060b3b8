/*
 * Reads a stored block into the aligned form. No flag tells the packed layout from the aligned
 * one, and none is needed: each array is copied from wherever its offset says.
 */
#include "block.h"
#include "cursor.h"

#include <errno.h>
#include <sys/param.h>

/*
 * perf makes offsets by subtracting its buffer's address from each pointer, even from those that
 * the kernel zeroed to hide addresses. So hidden arrays share one negative offset.
 */
static bool is_hidden(const struct bpf_prog_info *info, int array)
{
	return (int64_t)info->jited_ksyms < 0 && info->jited_func_lens == info->jited_ksyms &&
	       *array_pointer(info, array) == info->jited_ksyms;
}

/* On failure, *field is the offset in info of what is wrong. */
static int check_array(const struct bpf_prog_info *info, int array, size_t data_len, size_t *field)
{
	const struct array_fields *fields = &bl_array_fields[array];
	uint64_t offset = *array_pointer(info, array);
	uint32_t stride = array_stride(info, array);

	if (!*array_count(info, array))
		return 0;
	if (fields->record_size && (stride < fields->element_size || stride > data_len))
		*field = fields->record_size;
	else if (offset > data_len)
		*field = fields->pointer;
	else if (array_size(info, array) > data_len - offset)
		*field = fields->count;
	else
		return 0;
	return -EBADMSG;
}

static void copy_arrays(struct bpflines_block *block, const struct bpf_prog_info *stored,
			const struct cursor *data)
{
	for (int array = 0; array < BPFLINES_NR_ARRAYS; array++) {
		if (!(block->arrays & BPFLINES_BIT(array)) || !*array_count(stored, array))
			continue;
		memcpy(array_data(&block->info, array), data->data + *array_pointer(stored, array),
		       array_size(stored, array));
		if (data->swapped)
			bl_swap_array(&block->info, array);
	}
}

int bpflines_block_read(const void *bytes, size_t size, bool swapped, struct bpflines_block **block,
			size_t *offset)
{
	struct cursor in = cursor_over(bytes, size, swapped);
	uint32_t info_len = cursor_u32(&in);
	uint32_t data_len = cursor_u32(&in);
	uint64_t arrays = cursor_u64(&in) & BPFLINES_ALL_ARRAYS;
	struct cursor stored_info = cursor_slice(&in, info_len);
	struct cursor data = cursor_slice(&in, data_len);
	struct bpf_prog_info info = { 0 };
	int err;

	*block = NULL;
	*offset = 0;
	if (in.overrun)
		return -ENODATA;
	if (info_len < offsetof(struct bpf_prog_info, jited_prog_len))
		return -EBADMSG;
	cursor_copy(&stored_info, &info, MIN(info_len, sizeof(info)));
	if (swapped)
		bl_swap_info(&info);

	for (int array = 0; array < BPFLINES_NR_ARRAYS; array++) {
		if (is_hidden(&info, array))
			arrays &= ~BPFLINES_BIT(array);
		if ((arrays & BPFLINES_BIT(array)) && check_array(&info, array, data_len, offset)) {
			*offset += BLOCK_HEADER_SIZE;
			return -EBADMSG;
		}
	}
	err = bl_block_new(&info, arrays, block);
	if (err)
		return err;
	copy_arrays(*block, &info, &data);
	*offset = in.at;
	return 0;
}
