/* Fills a block from the kernel: one call for the sizes, one for the contents. */
#include "block.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>

/* A retry is for an array found hidden, or for a map that was bound between the two calls. */
#define MAX_ATTEMPTS 8

static int get_info(int prog_fd, struct bpf_prog_info *info)
{
	__u32 size = sizeof(*info);

	return bpf_obj_get_info_by_fd(prog_fd, info, &size) ? -errno : 0;
}

/* The kernel fills every array that has a count, so the request names only those with room. */
static struct bpf_prog_info request_for(const struct bpflines_block *block)
{
	struct bpf_prog_info request = { 0 };

	for (int array = 0; array < BPFLINES_NR_ARRAYS; array++) {
		size_t record_size = bl_array_fields[array].record_size;

		if (!(block->arrays & BPFLINES_BIT(array)))
			continue;
		*array_pointer(&request, array) = *array_pointer(&block->info, array);
		*array_count(&request, array) = *array_count(&block->info, array);
		if (record_size)
			*info_u32(&request, record_size) = array_stride(&block->info, array);
	}
	return request;
}

/* Fails with -EAGAIN if the block has the wrong shape, and takes hidden arrays out of *arrays. */
static int fill(int prog_fd, struct bpflines_block *block, uint64_t *arrays)
{
	struct bpf_prog_info reply = request_for(block);
	int err = get_info(prog_fd, &reply);

	if (err)
		return err;
	for (int array = 0; array < BPFLINES_NR_ARRAYS; array++) {
		if (!(block->arrays & BPFLINES_BIT(array)))
			continue;
		/* Hiding is no error to the kernel: it keeps the count and zeroes the pointer. */
		if (!*array_pointer(&reply, array)) {
			*arrays &= ~BPFLINES_BIT(array);
			err = -EAGAIN;
		}
		if (array_size(&reply, array) != array_size(&block->info, array))
			err = -EAGAIN;
	}
	block->info = reply;
	return err;
}

int bpflines_block_fetch(int prog_fd, uint64_t arrays, struct bpflines_block **block)
{
	int err = -EAGAIN;

	*block = NULL;
	if (arrays & ~BPFLINES_ALL_ARRAYS)
		return -EINVAL;
	for (int attempt = 0; err == -EAGAIN && attempt < MAX_ATTEMPTS; attempt++) {
		struct bpf_prog_info sizes = { 0 };

		err = get_info(prog_fd, &sizes);
		if (!err)
			err = bl_block_new(&sizes, arrays, block);
		if (err)
			return err;
		err = fill(prog_fd, *block, &arrays);
		if (err) {
			free(*block);
			*block = NULL;
		}
	}
	return err;
}
