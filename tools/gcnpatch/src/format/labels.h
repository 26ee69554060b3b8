/* The symbols that name places inside kernels and functions. */
#pragma once

#include "elf/shift.h"
#include "format/kernel.h"

/* Hands them to the kernels and functions that the layer has just added. */
void labels_read(struct layer *layer, const struct image *image);

/*
 * Makes the symbols in the edited kernel, and the relocations that point into it, follow their
 * instructions. "out" has the image's bytes once the shift has been applied.
 */
int labels_follow(const struct edit *edit, const struct shift *shift, uint8_t *out);

/* For what points into the kernel from outside: fails, unless the user trusts it, if in doubt. */
int follow_inbound(const struct edit *edit, uint64_t *offset);
