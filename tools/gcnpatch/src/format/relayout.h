/* Resizing a section of an ELF file that holds GPU code, which has addresses of its own inside. */
#pragma once

#include "elf/shift.h"
#include "format/kernel.h"

/* The symbol type of a kernel with a header. */
#define STT_AMDGPU_HSA_KERNEL 10

/* As shift_apply(), and also rebases descriptors, references and branches in other code. */
int relayout(const struct edit *edit, const struct shift *shift, struct gcnpatch_buffer *bytes);

/* make_room() for any leaf that is an ELF file. */
int relayout_make_room(const struct edit *edit, size_t growth, struct gcnpatch_buffer *bytes,
		       struct room *room);
