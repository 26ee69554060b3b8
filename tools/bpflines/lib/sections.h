/* The two sections that hold programs. Recordings and snapshots lay them out alike. */
#pragma once

#include "source.h"

struct program_sections {
	struct extent blocks; /* u32 count, then linear blocks */
	struct extent btfs;   /* u32 count, then u32 id, u32 size and raw BTF for each */
};

int bl_sections_read(struct source *source, const struct program_sections *sections,
		     struct bpflines_programs *set);
