#pragma once

#include "elf/image.h"

/*
 * Gives .hip_fatbin new and larger contents, in a copy of a linked host file. What lay at or
 * behind the pivot in the old contents lies behind the growth in the new.
 */
int host_move_section(const struct image *image, const struct section *section,
		      struct span contents, size_t pivot, struct gcnpatch_buffer *out);
