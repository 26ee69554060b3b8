/* What a ROCm object's metadata note says of a kernel: MessagePack from v3 on, YAML in v2. */
#pragma once

#include "elf/image.h"
#include "format/kernel.h"

enum metadata_key {
	META_VGPRS,
	META_SGPRS,
	META_AGPRS,
	META_LDS,
	META_SCRATCH,
	META_KERNARG,
	META_DYNAMIC_STACK,
	META_WORKGROUP, /* the largest that the kernel may be launched with */
	META_KEYS,
};

struct metadata {
	unsigned int value[META_KEYS];
	uint64_t present;		 /* a set of keys */
	unsigned int required_workgroup; /* the only size allowed, or 0 */
};

/* In this order: take over a kernel's entry in another object, set values, and raise them. */
struct metadata_change {
	struct span object, name;
	struct metadata set, raise;
};

static inline void metadata_set(struct metadata *metadata, enum metadata_key key,
				unsigned int value)
{
	metadata->value[key] = value;
	metadata->present |= BIT(key);
}

static inline uint64_t metadata_changed(const struct metadata_change *change, enum metadata_key key,
					uint64_t value)
{
	return MAX(in_set(change->set.present, key) ? change->set.value[key] : value,
		   change->raise.value[key]);
}

/* Gives the kernels their register counts. */
int metadata_read(const struct image *image, struct kernel *const *kernels, size_t count);
/* Finds nothing if the object has no note, or that does not describe the kernel. */
int metadata_lookup(struct span object, struct span name, struct metadata *metadata);
/* Changes the values that the note has, in a copy of the layer. This may move the kernel. */
int metadata_write(const struct edit *edit, const struct metadata_change *change,
		   struct gcnpatch_buffer *bytes);

/* The same two for a YAML document. */
void yaml_lookup(const struct gcnpatch_buffer *document, struct span kernel,
		 struct metadata *metadata);
void yaml_change(struct gcnpatch_buffer *document, struct span kernel,
		 const struct metadata_change *change);
