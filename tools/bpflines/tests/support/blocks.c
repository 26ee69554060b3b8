#include "blocks.h"

#include <string.h>

#define LEFTOVER 0xa5
#define HEAP_ADDRESS UINT64_C(0x55d0c0de0000)

const struct array_format array_formats[NR_ARRAYS] = {
	{ 24, 16, 0, 1, 1 },	  { 32, 20, 0, 1, 1 },	   { 56, 52, 0, 4, 4 },
	{ 112, 104, 0, 8, 8 },	  { 120, 108, 0, 4, 4 },   { 136, 144, 132, 8, 4 },
	{ 152, 148, 172, 16, 4 }, { 160, 168, 176, 8, 8 }, { 184, 180, 0, 8, 1 },
};

static void put_info(struct bytes *info, const struct fake_block *block)
{
	put_fill(info, 0, 232);
	put_fill(info, LEFTOVER, 64);
	set_number(info, 0, block->type ?: 1, 4);
	set_number(info, 4, block->id, 4);
	memset(info->data + 8, block->tag, 8);
	memcpy(info->data + 64, block->name, strnlen(block->name, 15));
	set_number(info, 84, is_big_endian(info) ? 1u << 31 : 1, 4); /* gpl_compatible */
	set_number(info, 128, block->btf_id, 4);
	set_number(info, 200, 0x200, 8); /* run_cnt */
	set_number(info, 208, 0x208, 8); /* recursion_misses */
}

void put_block(struct bytes *out, struct fake_block *block, struct block_style style)
{
	struct bytes info = { .swapped = out->swapped }, data = { 0 };
	uint32_t info_len = style.info_len ?: 232;

	put_info(&info, block);
	for (int i = 0; i < NR_ARRAYS; i++) {
		const struct array_format *format = &array_formats[i];
		bool hidden = style.hidden && (HIDDEN_ARRAYS >> i & 1);

		set_number(&info, format->count, block->arrays[i].size / format->element_size, 4);
		if (format->record_size)
			set_number(&info, format->record_size, format->element_size, 4);
		if (block->present >> i & 1) {
			set_number(&info, format->pointer, hidden ? -HEAP_ADDRESS : data.size, 8);
			put(&data, block->arrays[i].data, block->arrays[i].size);
			put_fill(&data, LEFTOVER, style.packed ? 0 : -data.size % 8);
		}
		bytes_free(&block->arrays[i]);
	}
	put_fill(&data, LEFTOVER, -data.size % 8);

	put_number(out, info_len, 4);
	put_number(out, data.size, 4);
	put_number(out, block->present, 8);
	put(out, info.data, info_len);
	put(out, data.data, data.size);
	bytes_free(&info);
	bytes_free(&data);
}
