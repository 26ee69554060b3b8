/* The register counts in a ROCm object's metadata note: MessagePack from v3 on, YAML in v2. */
#pragma once

#include "elf/image.h"
#include "format/kernel.h"

int metadata_read(const struct image *image, struct kernel *const *kernels, size_t count);
int metadata_raise(const struct edit *edit, const struct gcnpatch_registers *counts,
		   struct gcnpatch_buffer *bytes);

/* Raises one kernel's counts in a YAML document. Its header has them too, and is what we read. */
void yaml_raise(struct gcnpatch_buffer *document, struct span kernel,
		const struct gcnpatch_registers *counts);
