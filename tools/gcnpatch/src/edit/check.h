/* The checks that new code has to pass. */
#pragma once

#include "format/kernel.h"

/* The first of check_code()'s: whether these bytes can be bare instructions at all. */
int check_form(struct span code);
int check_code(const struct edit *edit, struct span code,
	       const struct gcnpatch_registers *declared);
