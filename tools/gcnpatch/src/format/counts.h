/* Reading and raising a kernel's register counts, in all their copies. */
#pragma once

#include "format/kernel.h"

/* The least that any copy allows. */
struct gcnpatch_registers counts_declared(const struct kernel *kernel);

/* What the kernel declares once the request is granted. Fails if the chip cannot grant it. */
int counts_plan(const struct kernel *kernel, const struct gcnpatch_registers *request,
		struct gcnpatch_registers *counts);

/*
 * Raises the fields of fixed size, in a copy of the kernel's layer. Returns the counts as
 * metadata writes them, with 0 for one that stays.
 */
struct gcnpatch_registers counts_raise(const struct kernel *kernel,
				       const struct gcnpatch_registers *request, uint8_t *layer);
