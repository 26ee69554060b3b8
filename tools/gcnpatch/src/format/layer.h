/*
 * A file is a tree of layers, each a container of one format. The leaves hold kernels.
 *
 * Reading goes down the tree. A patch edits a copy of one leaf and then goes up: each parent
 * takes its child's new bytes, and so gets new bytes of its own.
 */
#pragma once

#include "base/error.h"
#include "base/rope.h"

struct chip;
struct kernel;
struct layer;
struct moves;

/* How growing a kernel moved what lies behind it. */
struct room {
	uint64_t delta;	      /* within the kernel's section */
	uint64_t section_end; /* as it was, from the start of the kernel's code */
	uint64_t step;	      /* from there on */
	bool moves_apart;     /* code or data lies behind it */
};

/* A patch under way. */
struct edit {
	const struct kernel *kernel;
	const struct gcnpatch_request *request;
	const struct moves *moves; /* within the kernel */
	bool trust_pc;
};

/* Every function but read() edits "bytes", which starts as a copy of the layer's. */
struct format {
	/* Describes the layer, and adds its children and kernels. */
	int (*read)(struct layer *layer);

	/* Parents. Not called for a child that keeps its size, unless the format is packed. */
	int (*replace_child)(const struct edit *edit, const struct layer *child,
			     struct span contents, struct gcnpatch_buffer *bytes);
	bool packed;
	int (*strip_ir)(struct gcnpatch_buffer *bytes); /* if it can hold any */

	/* The same two for parents that may be too large to copy. The first empties "contents". */
	int (*splice_child)(const struct edit *edit, const struct layer *child,
			    struct rope *contents, struct rope *bytes);
	void (*splice_out_ir)(const struct layer *layer, struct rope *bytes);

	/*
	 * Leaves. Adds at least growth bytes of s_nop behind the kernel, which stays in place, and
	 * makes all that points into the kernel follow the edit's moves. Growth may be 0.
	 */
	int (*make_room)(const struct edit *edit, size_t growth, struct gcnpatch_buffer *bytes,
			 struct room *room);
};

extern const struct format host_format, fatbin_format, ccob_format, bundle_format, rocm_format;
extern const struct format opencl_format, cal_format, stub_format, gallium_format, mesa_format;

struct layer {
	const struct format *format;
	struct gcnpatch_file *file;
	const struct layer *parent;
	struct span bytes;
	struct span contents; /* where the children lie: the same, or unpacked */
	size_t offset;	      /* in the parent's contents */
	size_t position;      /* in the file, or in the unpacked bundle if compressed */
	bool compressed;
	bool holds_ir;
	bool pinned;		 /* host code knows its place and size */
	unsigned int depth;	 /* of the parts that it holds */
	const char *target;	 /* from its parent, unless it knows better; or NULL */
	const struct chip *chip; /* of the target, once a kernel has looked it up */
	struct span name;	 /* of its only kernel, if the parent tells it */
	size_t record;		 /* for the parent: where it describes this child */
	size_t claimed;		 /* by children and names, which never outweigh the contents */
};

struct gcnpatch_file {
	VECTOR(struct kernel *) kernels;
	VECTOR(struct kernel *) functions; /* those that are no kernels */
	VECTOR(struct gcnpatch_part) parts;
	VECTOR(void *) owned;
	struct span mapping;
	uint64_t unpacked; /* so far, against the limit */
};

/* Routines are the kernels, and then the functions. */
static inline size_t file_routines(const struct gcnpatch_file *file)
{
	return file->kernels.count + file->functions.count;
}

static inline struct kernel *file_routine(const struct gcnpatch_file *file, size_t index)
{
	return index < file->kernels.count ? file->kernels.at[index] :
					     file->functions.at[index - file->kernels.count];
}

/* Has gcnpatch_close() free this memory. */
void *file_own(struct gcnpatch_file *file, void *memory);
/* A printable copy that lives as long as the file. */
const char *file_text(struct gcnpatch_file *file, struct span text);

/* Lets go of mapped pages that have been read, so that they do not add up to the whole file. */
void file_release(const struct gcnpatch_file *file, struct span bytes);

/* Adds a child, for the caller to complete and then pass to layer_read(). */
int layer_add(struct layer *parent, const struct format *format, uint64_t offset, uint64_t size,
	      struct layer **child);
int layer_read(struct layer *layer);
/* Both in one call. */
int layer_read_child(struct layer *parent, const struct format *format, uint64_t offset,
		     uint64_t size);
int layer_claim(struct layer *layer, size_t size);

/* Lists the layer itself among the file's parts. */
void layer_describe(struct layer *layer, const char *format, ...) PRINTF(2);
/* Lists a range of the layer's bytes that holds IR, IL or ISA. */
struct gcnpatch_part *layer_add_part(struct layer *layer, enum gcnpatch_form form,
				     const char *description, size_t offset, size_t size);

/* Puts contents in a child's place, where the caller has made it fit. */
static inline void layer_overwrite(const struct layer *child, struct span contents,
				   struct gcnpatch_buffer *bytes)
{
	memcpy(bytes->data + child->offset, contents.data, contents.size);
}
