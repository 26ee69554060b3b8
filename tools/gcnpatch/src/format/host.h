#pragma once

#include "base/rope.h"
#include "elf/image.h"

/*
 * Gives .hip_fatbin new and larger contents, in a rope over a linked host file. What lay at or
 * behind the pivot in the old contents lies behind the growth in the new.
 */
int host_move_section(const struct image *image, const struct section *section,
		      struct rope *contents, size_t pivot, struct rope *out);

struct layer;

/* Adds the code objects and compressed bundles that lie in a section among other data. */
int host_read_embedded(struct layer *layer, const struct section *section);
