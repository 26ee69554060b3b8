/*
 * Changing the size of one section, and moving all that follows it.
 *
 *	| earlier sections | section:  stays  ^  moves by delta | later sections: move by step |
 *	                                    pivot
 *
 * The step is delta rounded up to the strictest alignment behind the section, and is the same in
 * the file and in memory. So later sections keep their distances to each other.
 */
#pragma once

#include "base/rope.h"
#include "elf/image.h"

struct shift {
	const struct image *image;
	const struct section *section;
	uint64_t pivot; /* from the section's start */
	int64_t delta;
	int64_t step;
	uint64_t padding; /* the part of delta that a symbol ending at the pivot does not cover */
};

/* Plans to insert delta bytes at this offset of the file, or to remove the bytes before it. */
int shift_plan(struct shift *shift, const struct image *image, const struct section *section,
	       size_t offset, int64_t delta);

/* What an address, as the given section's contents would write it, becomes. */
uint64_t shift_address(const struct shift *shift, const struct section *from, uint64_t address);

/* Where a byte of another section, or of a table of the file, comes to lie. */
uint64_t shift_offset(const struct shift *shift, uint64_t offset);

/* Carries out the plan on a copy of the image's bytes: headers, symbols, relocations, contents. */
void shift_apply(const struct shift *shift, struct gcnpatch_buffer *out);

/* The same for a file that is too large to copy. It can only grow. */
void shift_apply_rope(const struct shift *shift, struct rope *out);

/* Plans and applies in one call. */
int shift_section(const struct image *image, const struct section *section, size_t offset,
		  int64_t delta, struct gcnpatch_buffer *out);

/* How far a PC-relative relocation's addend overshoots its target. */
uint64_t relocation_bias(const struct image *image, const struct relocation *entry);
