/* The checks that new code has to pass. */
#pragma once

#include "format/kernel.h"

int check_code(const struct edit *edit, struct span code,
	       const struct gcnpatch_registers *declared);
