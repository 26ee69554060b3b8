/* Reading and raising a kernel's register counts, in all their copies. */
#pragma once

#include "format/kernel.h"

/* What a wave gets. */
struct allocation {
	unsigned int vgprs;	 /* with the AGPRs, where they share a file */
	unsigned int first_agpr; /* in that file; else the same as vgprs */
	unsigned int sgprs;
};

/* Sets the public counts, each to the least that any copy allows, and the sizes. */
void counts_publish(struct kernel *kernel);
/* From a copy of the kernel's layer. Metadata only describes, so it has no say here. */
struct allocation counts_allocated(const struct kernel *kernel, const uint8_t *layer);
struct gcnpatch_registers allocation_registers(struct allocation counts);
/* The most work-items that can run together if each has so many vector registers. */
unsigned int counts_largest_workgroup(const struct kernel *kernel, const uint8_t *layer,
				      unsigned int vgprs);

/* Fails unless the chip can grant the request, and that raises the present counts. */
int counts_check(const struct kernel *kernel, const struct gcnpatch_registers *request,
		 struct gcnpatch_registers counts);

/*
 * Raises the fields of fixed size, in a copy of the kernel's layer. Returns the counts as
 * metadata writes them, with 0 for one that stays.
 */
struct gcnpatch_registers counts_raise(const struct kernel *kernel,
				       const struct gcnpatch_registers *request,
				       struct gcnpatch_registers counts, uint8_t *layer);
