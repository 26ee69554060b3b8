/* What a kernel asks of the chip: registers, LDS, scratch, and the rest of its descriptor. */
#pragma once

#include "asm/source.h"
#include "format/counts.h"
#include "format/metadata.h"

struct resources {
	struct allocation before, after;
	unsigned int workgroup; /* the largest that the kernel allows, or 0 if it does not say */
	bool workgroup_is_required;
	struct metadata_change metadata; /* still to be written */
};

/* Applies the text's directives and then the options, in a copy of the kernel's layer. */
int resources_apply(const struct kernel *kernel, const struct gcnpatch_change *change,
		    const struct source *source, uint8_t *layer, struct resources *resources);
/* Those of a kernel that stays as it is. */
int resources_read(const struct kernel *kernel, struct resources *resources);

/* If so many vector registers leave no room for the kernel's work-groups: how large one can be. */
bool resources_crowd_out(const struct kernel *kernel, const uint8_t *layer,
			 const struct resources *resources, unsigned int vgprs, unsigned int *fits);
