/* Why lines are missing, and what to do about it. */
#pragma once

#include <bpflines.h>

/* NULL if it has some. */
const char *bl_why_program_has_no_lines(const struct bpflines_program *program, bool has_btf);
