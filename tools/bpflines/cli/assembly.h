/* bpflines annotate --asm: each function's machine code under its source, with shares. */
#pragma once

#include "input.h"

int annotate_assembly(struct input *input);
