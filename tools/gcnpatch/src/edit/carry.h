/* Keeping new code tied to the data and functions that the old code reached. */
#pragma once

#include "edit/revision.h"

/*
 * Sets the distances in the new code's PC-relative references. They arrive as if the code lay
 * where the kernel does now; room says how their targets then move.
 */
int carry_references(const struct edit *edit, const struct room *room,
		     const struct revision *revision);

/* Moves the old code's relocations to their literals in the new, in a copy of an ELF layer. */
int carry_relocations(const struct edit *edit, struct span code, struct gcnpatch_buffer *bytes);
