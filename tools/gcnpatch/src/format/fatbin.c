/* A run of bundles with zeros between them: a .hip_fatbin section, or a file of its own. */
#include "format/bundle.h"

static size_t skip_padding(struct span bytes, size_t at)
{
	while (at < bytes.size && !bytes.data[at])
		at++;
	return at;
}

static int read_bundle(struct layer *layer, size_t at, size_t *size)
{
	struct span rest = span_from(layer->bytes, at);
	bool packed = span_starts_with(rest, CCOB_MAGIC);
	int err = packed ? ccob_size(rest, size) : bundle_size(rest, size);

	if (err)
		return at ? fail(-err, "at offset %zu: %s", at, gcnpatch_error()) : err;
	return layer_read_child(layer, packed ? &ccob_format : &bundle_format, at, *size);
}

static int fatbin_read(struct layer *layer)
{
	size_t size = 0;
	int err = 0;

	if (layer->parent)
		layer_describe(layer, "section .hip_fatbin");
	for (size_t at = skip_padding(layer->bytes, 0); at < layer->bytes.size && !err;
	     at = skip_padding(layer->bytes, at + size))
		err = read_bundle(layer, at, &size);
	return err;
}

/* Something points at each bundle, so later ones move only when they must. */
static int fatbin_splice_child(const struct edit *edit, const struct layer *child,
			       struct rope *contents, struct rope *bytes)
{
	const struct layer *layer = child->parent;
	size_t old_end = child->offset + child->bytes.size, end = child->offset + contents->size;
	size_t next = skip_padding(layer->bytes, old_end);
	int64_t step = end > next ? align_up(end - next, BUNDLE_ALIGNMENT) : 0;

	(void)edit;
	/* The last one takes what it needs. A file shrinks with it; a section cannot. */
	if (next == layer->bytes.size && (step || !layer->parent))
		step = end - old_end;
	rope_clear(bytes, child->offset, child->bytes.size, child->bytes.size + step);
	rope_overwrite(bytes, child->offset, contents);
	return 0;
}

const struct format fatbin_format = {
	.read = fatbin_read,
	.splice_child = fatbin_splice_child,
};
