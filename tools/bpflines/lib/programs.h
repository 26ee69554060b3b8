/* A set of programs, and the BTF that they share. */
#pragma once

#include "program.h"

struct shared_btf {
	uint32_t id; /* unique within one file or one boot, so not always within the set */
	bool from_kernel;
	struct btf *btf;
};

struct bpflines_programs {
	struct bpflines_log log;
	struct program **programs;
	size_t count;
	struct shared_btf *btfs;
	size_t nr_btfs;
	bool has_hidden; /* the addresses of some program are hidden */
};

/* These take the BTF or the block, even on failure. */
int bl_programs_add_btf(struct bpflines_programs *set, struct shared_btf btf);
int bl_programs_add_block(struct bpflines_programs *set, struct bpflines_block *block,
			  const struct btf *btf);
