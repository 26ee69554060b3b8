#include "format/layer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

void *file_own(struct gcnpatch_file *file, void *memory)
{
	vector_push(&file->owned, memory);
	return memory;
}

const char *file_text(struct gcnpatch_file *file, struct span text)
{
	return file_own(file, printable(text));
}

void file_release(const struct gcnpatch_file *file, struct span bytes)
{
	size_t at = (uintptr_t)bytes.data - (uintptr_t)file->mapping.data;
	size_t lead = at % getpagesize();

	if (file->mapping.size && span_holds(file->mapping, at, bytes.size))
		madvise((void *)(bytes.data - lead), lead + bytes.size, MADV_DONTNEED);
}

/* Records that all point at the same bytes could otherwise cost any amount of time and memory. */
int layer_claim(struct layer *layer, size_t size)
{
	layer->claimed += size;
	return layer->claimed > layer->contents.size ? fail(EINVAL, "its entries overlap") : 0;
}

int layer_add(struct layer *parent, const struct format *format, uint64_t offset, uint64_t size,
	      struct layer **child)
{
	struct layer *layer;

	if (!span_holds(parent->contents, offset, size))
		return fail(EINVAL,
			    "truncated: an entry takes %" PRIu64 " bytes at offset %" PRIu64
			    ", but its container ends at %zu",
			    size, offset, parent->contents.size);
	layer = file_own(parent->file, xcalloc(1, sizeof(*layer)));
	*layer = (struct layer){
		.format = format,
		.file = parent->file,
		.parent = parent,
		.bytes = span_at(parent->contents.data + offset, size),
		.offset = offset,
		.position = (parent->format->packed ? 0 : parent->position) + offset,
		.compressed = parent->compressed || parent->format->packed,
		.pinned = parent->pinned,
		.depth = parent->depth,
		.target = parent->target,
	};
	layer->contents = layer->bytes;
	*child = layer;
	return layer_claim(parent, size);
}

int layer_read(struct layer *layer)
{
	int err = layer->format->read(layer);

	if (err && layer->offset)
		return fail(-err, "at offset %zu: %s", layer->offset, gcnpatch_error());
	return err;
}

int layer_read_child(struct layer *parent, const struct format *format, uint64_t offset,
		     uint64_t size)
{
	struct layer *child;
	int err = layer_add(parent, format, offset, size, &child);

	return err ? err : layer_read(child);
}

struct gcnpatch_part *layer_add_part(struct layer *layer, enum gcnpatch_form form,
				     const char *description, size_t offset, size_t size)
{
	struct gcnpatch_file *file = layer->file;
	struct gcnpatch_part part = {
		.description = description,
		.depth = layer->depth,
		.form = form,
		.offset = layer->position + offset,
		.size = size,
	};

	layer->holds_ir |= form == GCNPATCH_IR;
	vector_push(&file->parts, part);
	return &file->parts.at[file->parts.count - 1];
}

void layer_describe(struct layer *layer, const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	layer_add_part(layer, 0, file_text(layer->file, span_string(text)), 0, layer->bytes.size);
	layer->depth++;
}
