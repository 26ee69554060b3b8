/* A kernel of early OpenCL 2.0 drivers: a stub that starts with its length, a header, the code. */
#include "format/kernel.h"

#define STUB_MIN_SIZE 0x9f0

/* The stub's fields are 32 bits each. These are lengths that take in the code. */
static const size_t lengths[] = { 0x9ac, 0x9c0, 0x9d0 };

static const struct {
	enum count_kind kind;
	size_t at;
} counts[] = {
	{ COUNT_VGPRS, 0x008 }, { COUNT_VGPRS, 0x9d8 }, { COUNT_VGPRS, 0x9e8 },
	{ COUNT_SGPRS, 0x03c }, { COUNT_SGPRS, 0x9dc }, { COUNT_SGPRS_BUT_VCC, 0x9ec },
};

static int stub_read(struct layer *layer)
{
	size_t size = layer->bytes.size < 4 ? 0 : get32(layer->bytes.data);
	struct kernel *kernel;
	int err;

	if (size < STUB_MIN_SIZE || size > layer->bytes.size)
		return fail(EINVAL, "a kernel of %zu bytes cannot have a stub of %zu",
			    layer->bytes.size, size);
	layer_describe(layer, "stub, kernel header and code");
	err = kernel_add_with_header(layer, layer->name, size, layer->bytes.size - size, &kernel);
	for (size_t i = 0; i < ARRAY_SIZE(counts) && !err; i++)
		kernel_add_field(kernel, counts[i].kind, counts[i].at, 4);
	return err;
}

/* The code comes last, so nothing moves. */
static int stub_make_room(const struct edit *edit, size_t growth, struct gcnpatch_buffer *bytes,
			  struct room *room)
{
	*room = (struct room){ .section_end = edit->kernel->public.size };
	buffer_resize(bytes, bytes->size, growth);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		add_le(bytes->data + lengths[i], 4, growth);
	return 0;
}

const struct format stub_format = {
	.read = stub_read,
	.make_room = stub_make_room,
};
