/* Writes linear blocks as the various releases of perf did. */
#pragma once

#include "bytes.h"

#define NR_ARRAYS 9
#define BLOCK_HEADER 16

/* Offsets in bpf_prog_info, as numbers, to check the library's table against. */
struct array_format {
	size_t pointer, count, record_size;
	size_t element_size, word_size;
};

extern const struct array_format array_formats[NR_ARRAYS];

/* The arrays whose pointers the kernel zeroes for a caller who may not see addresses. */
#define HIDDEN_ARRAYS 0x99

struct block_style {
	bool packed;	   /* only the total is rounded up */
	bool hidden;	   /* addresses were hidden from the writer */
	uint32_t info_len; /* 0 for 232 */
};

struct fake_block {
	uint32_t id, btf_id;
	uint32_t type; /* 0 for a socket filter */
	uint8_t tag;   /* repeated 8 times */
	const char *name;
	uint64_t present;
	struct bytes arrays[NR_ARRAYS];
};

/* Padding is not zero, as in perf's files. Frees the arrays. */
void put_block(struct bytes *out, struct fake_block *block, struct block_style style);
