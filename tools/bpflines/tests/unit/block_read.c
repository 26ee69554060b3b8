/* Reading stored blocks into the aligned form. */
#include "check_block.h"

#include <errno.h>
#include <stdlib.h>

static void put_test_block(struct bytes *out, uint64_t arrays, uint32_t length,
			   struct block_style style)
{
	struct fake_block block = { .id = 7, .btf_id = 9, .name = "demo", .present = arrays };

	for (int array = 0; array < NR_ARRAYS; array++) {
		block.arrays[array].swapped = out->swapped;
		put_words(&block.arrays[array], array, length);
	}
	put_block(out, &block, style);
}

/* Frees the bytes. */
static struct bpflines_block *read_block(struct bytes *stored, size_t start)
{
	struct bpflines_block *block;
	size_t size;

	assert_int_equal(bpflines_block_read(stored->data + start, stored->size - start,
					     stored->swapped, &block, &size),
			 0);
	assert_int_equal(size, stored->size - start);
	bytes_free(stored);
	return block;
}

static void expect_round_trip(uint64_t arrays, uint32_t length, size_t start, bool swapped,
			      struct block_style style)
{
	struct bytes stored = { .swapped = swapped };
	struct bpflines_block *block;

	put_fill(&stored, 0xff, start);
	put_test_block(&stored, arrays, length, style);
	block = read_block(&stored, start);
	check_block(block, arrays & ~(style.hidden ? HIDDEN_ARRAYS : 0), length);
	assert_int_equal(block->info.id, 7);
	assert_int_equal(block->info.btf_id, 9);
	assert_string_equal(block->info.name, "demo");
	assert_true(block->info.gpl_compatible);
	assert_int_equal(block->info.run_cnt, 0x200);
	assert_int_equal(block->info.recursion_misses, style.info_len == 208 ? 0 : 0x208);
	free(block);
}

TEST(every_subset_is_aligned_from_any_layout_offset_and_byte_order)
{
	static const uint32_t info_lens[] = { 208, 232, 256 };

	for (uint64_t arrays = 0; arrays <= BPFLINES_ALL_ARRAYS; arrays++) {
		for (uint32_t i = 0; i < 12; i++) {
			const struct block_style style = { .packed = i % 2,
							   .info_len = info_lens[i / 4] };

			expect_round_trip(arrays, 1 + 2 * random_below(4), random_below(8),
					  i / 2 % 2, style);
		}
	}
}

TEST(hidden_addresses_leave_the_other_arrays_usable)
{
	expect_round_trip(0x1f9, 3, 0, false, (struct block_style){ .hidden = true });
}

TEST(instructions_are_converted_from_the_other_byte_order)
{
	struct fake_block fake = { .name = "", .present = BPFLINES_BIT(BPFLINES_XLATED_INSNS) };
	struct bytes stored = { .swapped = true }, *code = &fake.arrays[BPFLINES_XLATED_INSNS];
	const struct bpf_insn *insn;
	struct bpflines_block *block;
	uint32_t size;

	code->swapped = true;
	put_number(code, 0x61, 1);
	put_number(code, is_big_endian(code) ? 0x12 : 0x21, 1);
	put_number(code, -4, 2);
	put_number(code, 1000, 4);
	put_block(&stored, &fake, (struct block_style){ 0 });
	block = read_block(&stored, 0);
	insn = bpflines_block_array(block, BPFLINES_XLATED_INSNS, &size);
	assert_int_equal(insn->code, 0x61);
	assert_int_equal(insn->dst_reg, 1);
	assert_int_equal(insn->src_reg, 2);
	assert_int_equal(insn->off, -4);
	assert_int_equal(insn->imm, 1000);
	free(block);
}

static void expect_refusal(size_t field, uint64_t value, size_t size, int err, size_t blamed)
{
	struct bytes stored = { 0 };
	struct bpflines_block *block;
	size_t offset;

	put_test_block(&stored, BPFLINES_ALL_ARRAYS, 3, (struct block_style){ 0 });
	set_number(&stored, field, value, size);
	assert_int_equal(bpflines_block_read(stored.data, stored.size, false, &block, &offset),
			 err);
	assert_int_equal(offset, blamed);
	assert_null(block);
	bytes_free(&stored);
}

static void expect_blame(size_t field, uint64_t value, size_t size)
{
	expect_refusal(BLOCK_HEADER + field, value, size, -EBADMSG, BLOCK_HEADER + field);
}

TEST(a_wild_field_is_refused_by_its_offset)
{
	expect_refusal(0, UINT32_MAX, 4, -ENODATA, 0);
	expect_refusal(0, 0, 4, -EBADMSG, 0);
	expect_refusal(4, UINT32_MAX, 4, -ENODATA, 0);
	for (int array = 0; array < NR_ARRAYS; array++) {
		const struct array_format *format = &array_formats[array];

		expect_blame(format->pointer, UINT64_MAX, 8);
		expect_blame(format->pointer, UINT64_C(1) << 32, 8);
		/* Times any element size above 1, this is 0 in 32 bits. */
		expect_blame(format->count, 1u << 31, 4);
		if (format->record_size) {
			expect_blame(format->record_size, 0, 4);
			expect_blame(format->record_size, UINT32_MAX, 4);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_subset_is_aligned_from_any_layout_offset_and_byte_order),
		cmocka_unit_test(hidden_addresses_leave_the_other_arrays_usable),
		cmocka_unit_test(instructions_are_converted_from_the_other_byte_order),
		cmocka_unit_test(a_wild_field_is_refused_by_its_offset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
