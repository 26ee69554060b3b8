/* Fetching a block, from a stand-in for the kernel's BPF_OBJ_GET_INFO_BY_FD. */
#include "check_block.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PROGRAM_FD 3

static struct kernel {
	uint32_t length; /* of every array */
	uint64_t hidden;
	int growths; /* how many calls find the arrays longer than the one before */
} kernel;

static int fill_array(uint8_t *info, int array)
{
	const struct array_format *format = &array_formats[array];
	uint64_t *pointer = (uint64_t *)(info + format->pointer);
	uint32_t *count = (uint32_t *)(info + format->count);
	uint32_t room = MIN(*count, kernel.length);
	struct bytes words = { 0 };

	if (format->record_size) {
		uint32_t *record_size = (uint32_t *)(info + format->record_size);

		if (*count && *record_size != format->element_size)
			return EINVAL;
		*record_size = format->element_size;
	}
	*count = kernel.length;
	if (room && !*pointer)
		return EFAULT;
	if (room && (kernel.hidden >> array & 1)) {
		*pointer = 0;
	} else if (room) {
		put_words(&words, array, room);
		for (size_t i = 0; i < words.size; i++)
			((uint8_t *)(uintptr_t)*pointer)[i] = words.data[i];
		bytes_free(&words);
	}
	return 0;
}

int __wrap_bpf_obj_get_info_by_fd(int fd, void *info, const __u32 *size)
{
	errno = fd == PROGRAM_FD && *size == sizeof(struct bpf_prog_info) ? 0 : EBADF;
	for (int array = 0; !errno && array < NR_ARRAYS; array++)
		errno = fill_array(info, array);
	if (kernel.growths-- > 0)
		kernel.length++;
	return -errno;
}

static void expect_block(uint64_t wanted, uint64_t present)
{
	struct bpflines_block *block;

	assert_int_equal(bpflines_block_fetch(PROGRAM_FD, wanted, &block), 0);
	check_block(block, present, kernel.length);
	free(block);
}

TEST(every_array_is_aligned_for_every_subset_and_odd_length)
{
	static const uint32_t lengths[] = { 0, 1, 3, 5, 7, 8, 147 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		kernel = (struct kernel){ .length = lengths[i] };
		for (uint64_t arrays = BPFLINES_ALL_ARRAYS; arrays != UINT64_MAX; arrays--)
			expect_block(arrays, arrays);
	}
}

TEST(a_block_stored_with_offsets_works_at_another_address)
{
	struct bpflines_block *block, *copy;

	kernel = (struct kernel){ .length = 3 };
	assert_int_equal(bpflines_block_fetch(PROGRAM_FD, 0x1f9, &block), 0);
	bpflines_block_to_offsets(block);
	assert_int_equal(block->info.jited_prog_insns, 0);
	assert_int_equal(block->info.xlated_prog_insns, 0);
	assert_int_equal(block->info.jited_ksyms, 8);
	assert_int_equal(block->info.func_info, 8 + 24 + 16);

	copy = malloc(bpflines_block_size(block));
	assert_non_null(copy);
	mempcpy(copy, block, bpflines_block_size(block));
	free(block);
	bpflines_block_to_pointers(copy);
	check_block(copy, 0x1f9, 3);
	free(copy);
}

TEST(hidden_arrays_are_left_out)
{
	kernel = (struct kernel){ .length = 5, .hidden = HIDDEN_ARRAYS };
	expect_block(BPFLINES_ALL_ARRAYS, BPFLINES_ALL_ARRAYS & ~HIDDEN_ARRAYS);
}

TEST(arrays_that_grow_between_the_calls_are_fetched_again)
{
	kernel = (struct kernel){ .length = 1, .growths = 3 };
	expect_block(BPFLINES_ALL_ARRAYS, BPFLINES_ALL_ARRAYS);
	assert_int_equal(kernel.length, 4);
}

TEST(failures_give_their_errno_and_no_block)
{
	struct bpflines_block *block;

	kernel = (struct kernel){ .growths = 1000 };
	assert_int_equal(bpflines_block_fetch(PROGRAM_FD, 1, &block), -EAGAIN);
	assert_null(block);
	assert_int_equal(bpflines_block_fetch(-1, 1, &block), -EBADF);
	assert_int_equal(bpflines_block_fetch(PROGRAM_FD, 1 << NR_ARRAYS, &block), -EINVAL);
	kernel = (struct kernel){ .length = UINT32_MAX };
	assert_int_equal(bpflines_block_fetch(PROGRAM_FD, BPFLINES_ALL_ARRAYS, &block), -E2BIG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_array_is_aligned_for_every_subset_and_odd_length),
		cmocka_unit_test(a_block_stored_with_offsets_works_at_another_address),
		cmocka_unit_test(hidden_arrays_are_left_out),
		cmocka_unit_test(arrays_that_grow_between_the_calls_are_fetched_again),
		cmocka_unit_test(failures_give_their_errno_and_no_block),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
