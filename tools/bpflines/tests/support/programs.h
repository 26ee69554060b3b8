/* Made-up programs, and the blocks and BTF that describe them. */
#pragma once

#include "blocks.h"

#define MAX_FUNCTIONS 2
#define MAX_LINES 64

struct fake_line {
	uint32_t offset;
	const char *file; /* NULL ends the list */
	uint32_t number;
	const char *text;
};

struct fake_function {
	const char *name; /* NULL ends the list */
	uint8_t tag;
	uint64_t address;
	uint32_t size;
	struct fake_line lines[MAX_LINES + 1];
	struct bytes code; /* what it starts with; the rest is 0x90 */
};

struct fake_program {
	uint32_t id;
	uint8_t tag;
	uint32_t type; /* 0 for a socket filter */
	bool no_btf;
	struct fake_function functions[MAX_FUNCTIONS + 1];
};

/* The entries of the two sections. A program has BTF of its own, under its own id. */
struct fake_sections {
	struct bytes blocks, btfs;
	uint32_t nr_blocks, nr_btfs;
};

void sections_add(struct fake_sections *sections, const struct fake_program *program,
		  struct block_style style);

struct bytes make_snapshot(const struct fake_program *programs, size_t count, bool swapped);
