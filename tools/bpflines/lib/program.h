/* One program: its block joined with its BTF into functions and lines. */
#pragma once

#include <bpflines.h>

struct btf;

struct program {
	struct bpflines_program public;
	struct bpflines_block *block;
	struct bpflines_function *functions;
	struct bpflines_line *lines;
	uint32_t *offsets;
	char short_name[BPF_OBJ_NAME_LEN + 1];
};

/* Takes the block, even on failure. The BTF may be NULL, and must outlive the program. */
int bl_program_new(struct bpflines_block *block, const struct btf *btf, struct program **program);
void bl_program_free(struct program *program);

#define TAG_LENGTH (2 * BPF_TAG_SIZE)

void bl_format_tag(char text[TAG_LENGTH + 1], const uint8_t tag[BPF_TAG_SIZE]);
