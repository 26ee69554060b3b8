/* The contents that the tests of the linear block put in arrays, and the check of its layout. */
#pragma once

#include "blocks.h"
#include "unit.h"

#include <bpflines.h>

/* Each word differs from its neighbours in every byte, and no byte is zero. */
static inline uint64_t word_value(int array, size_t index)
{
	return UINT64_C(0x8877665544332211) + UINT64_C(0x0101010101010101) * (array + index % 64);
}

/* Reads a word as a program would, in place, so that UBSan sees it if it is misaligned. */
static inline void check_word(const void *words, size_t word_size, size_t index, uint64_t value)
{
	if (word_size == 8)
		assert_int_equal(((const uint64_t *)words)[index], value);
	else if (word_size == 4)
		assert_int_equal(((const uint32_t *)words)[index], (uint32_t)value);
	else
		assert_int_equal(((const uint8_t *)words)[index], (uint8_t)value);
}

static inline void check_contents(const struct bpflines_block *block, int array, uint32_t length)
{
	const struct array_format *format = &array_formats[array];
	uint32_t count;
	const void *data = bpflines_block_array(block, array, &count);

	assert_int_equal(data != NULL, block->arrays >> array & 1);
	assert_int_equal(count, data ? length : 0);
	for (size_t i = 0; data && i < count * format->element_size / format->word_size; i++)
		check_word(data, format->word_size, i, word_value(array, i));
}

/* Each array is whole, aligned and in its turn, with only zeros between it and the next. */
static inline void check_block(const struct bpflines_block *block, uint64_t arrays, uint32_t length)
{
	const uint8_t *next = (const uint8_t *)(block + 1);
	uint32_t count;

	assert_int_equal(block->arrays, arrays);
	assert_int_equal(block->info_len, sizeof(block->info));
	for (int array = 0; array < NR_ARRAYS; array++)
		check_contents(block, array, length);
	for (int array = 0; array < NR_ARRAYS; array++) {
		if (!(arrays >> array & 1))
			continue;
		assert_ptr_equal(bpflines_block_array(block, array, &count), next);
		for (next += count * array_formats[array].element_size; (uintptr_t)next % 8; next++)
			assert_int_equal(*next, 0);
	}
	assert_ptr_equal(next, (const uint8_t *)block + bpflines_block_size(block));
}

static inline void put_words(struct bytes *out, int array, uint32_t length)
{
	const struct array_format *format = &array_formats[array];

	for (size_t i = 0; i < length * format->element_size / format->word_size; i++)
		put_number(out, word_value(array, i), format->word_size);
}
