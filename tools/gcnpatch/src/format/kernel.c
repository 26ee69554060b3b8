#include "format/kernel.h"

enum {
	/* A header alone. */
	HEADER_CHIP_VERSION = 10, /* major, minor, stepping: 16 bits each */
	HEADER_SCRATCH = 60,
	HEADER_LDS = 64,
	HEADER_SGPRS = 84,
	HEADER_VGPRS = 86,
	/* Both. */
	PROPERTY_WAVE32 = 1 << 10,
};

static int add(struct layer *layer, struct span name, size_t at, size_t size,
	       struct kernel **kernel)
{
	struct gcnpatch_file *file = layer->file;
	struct kernel *added = file_own(file, xcalloc(1, sizeof(*added)));
	const char *shown = file_text(file, name);

	added->layer = layer;
	added->at = at;
	added->name = span_at(shown, name.size);
	if (shown[name.size])
		added->name.data = file_own(file, buffer_copy(name).data);
	added->public = (struct gcnpatch_kernel){
		.name = shown,
		.code = layer->bytes.data + at,
		.size = size,
		.offset = layer->position + at,
		.compressed = layer->compressed,
		.target = layer->target ? layer->target : UNKNOWN_TARGET,
	};
	if (layer->target && !layer->chip)
		layer->chip = chip_by_name(layer->target);
	added->isa.chip = layer->chip;
	layer_add_part(layer, GCNPATCH_ISA, added->public.name, at, size)->kernel = &added->public;
	*kernel = added;
	return layer->name.size ? 0 : layer_claim(layer, name.size);
}

int kernel_add(struct layer *layer, struct span name, size_t at, size_t size,
	       struct kernel **kernel)
{
	int err = add(layer, name, at, size, kernel);

	(*kernel)->index = layer->file->kernels.count;
	vector_push(&layer->file->kernels, *kernel);
	return err;
}

int function_add(struct layer *layer, struct span name, size_t at, size_t size,
		 struct kernel **function)
{
	int err = add(layer, name, at, size, function);

	(*function)->public.is_function = true;
	(*function)->index = layer->file->functions.count;
	vector_push(&layer->file->functions, *function);
	return err;
}

void kernel_set_target(struct kernel *kernel, const char *target)
{
	kernel->public.target = target;
	kernel->isa.chip = chip_by_name(target);
}

int kernel_check_chip(const struct kernel *kernel)
{
	if (kernel->isa.chip)
		return 0;
	if (!strcmp(kernel->public.target, UNKNOWN_TARGET))
		return fail(
			EINVAL,
			"the file does not say which chip %s is for: name it with --target, as in --target gfx803",
			kernel->public.name);
	return fail(ENOTSUP, "cannot decode the instructions of %s", kernel->public.target);
}

void kernel_add_field(struct kernel *kernel, enum count_kind kind, size_t at, size_t size)
{
	if (kernel->field_count < ARRAY_SIZE(kernel->fields))
		kernel->fields[kernel->field_count++] = (struct count_field){ at, kind, size };
}

void kernel_add_config(struct kernel *kernel, struct span pairs)
{
	static const struct {
		uint32_t key;
		enum count_kind kind;
	} keys[] = {
		{ 0xb848, COUNT_RSRC1 }, /* COMPUTE_PGM_RSRC1: Mesa counts in bytes */
		{ 0x2e12, COUNT_RSRC1 }, /* and Catalyst in words */
		{ 0x80001041, COUNT_VGPRS },
		{ 0x80001042, COUNT_SGPRS },
		{ 0xb84c, COUNT_RSRC2 },
		{ 0x2e13, COUNT_RSRC2 },
		{ 0x80000082, COUNT_LDS },
		{ 0xb860, COUNT_TMPRING },
		{ 0x80001045, COUNT_SCRATCH_WORDS },
	};
	size_t start = pairs.data - kernel->layer->bytes.data;

	for (size_t at = 0; span_holds(pairs, at, 8); at += 8) {
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
			if (get32(pairs.data + at) == keys[i].key)
				kernel_add_field(kernel, keys[i].kind, start + at + 4, 4);
		}
	}
}

static void add_shared_fields(struct kernel *kernel, size_t at)
{
	kernel_add_field(kernel, COUNT_RSRC1, at + DESCRIPTOR_RSRC1, 4);
	kernel->record_at = at;
	kernel->isa.wave32 =
		get32(kernel->layer->bytes.data + at + DESCRIPTOR_PROPERTIES) & PROPERTY_WAVE32;
}

void kernel_add_descriptor(struct kernel *kernel, size_t at)
{
	kernel->record = RECORD_DESCRIPTOR;
	add_shared_fields(kernel, at);
	kernel_add_field(kernel, COUNT_LDS, at + DESCRIPTOR_LDS, 4);
	kernel_add_field(kernel, COUNT_SCRATCH, at + DESCRIPTOR_SCRATCH, 4);
	/* gfx1250 has no other size of wave. */
	kernel->isa.wave32 |= kernel->isa.chip && kernel->isa.chip->gfx125;
	if (kernel->isa.chip && kernel->isa.chip->accumulators == ACC_UNIFIED)
		kernel_add_field(kernel, COUNT_RSRC3, at + DESCRIPTOR_RSRC3, 4);
}

/* A header starts with its major version, 1. As code, that would be a useless v_cndmask_b32. */
size_t kernel_header_size(struct span bytes)
{
	uint64_t distance;

	if (bytes.size < KERNEL_HEADER_SIZE || get32(bytes.data) != 1)
		return 0;
	distance = get64(bytes.data + ENTRY_DISTANCE);
	return distance >= KERNEL_HEADER_SIZE && distance <= bytes.size ? distance : 0;
}

int kernel_add_with_header(struct layer *layer, struct span name, size_t at, size_t size,
			   struct kernel **kernel)
{
	const uint8_t *header = layer->bytes.data + at;
	size_t skip = kernel_header_size(span_at(header, size));
	const struct chip *chip;
	int err;

	if (!skip)
		return fail(EINVAL, "kernel %s has no valid header at offset %zu",
			    file_text(layer->file, name), at);
	err = kernel_add(layer, name, at + skip, size - skip, kernel);
	if (err)
		return err;
	(*kernel)->record = RECORD_HEADER;
	add_shared_fields(*kernel, at);
	kernel_add_field(*kernel, COUNT_LDS, at + HEADER_LDS, 4);
	kernel_add_field(*kernel, COUNT_SCRATCH, at + HEADER_SCRATCH, 4);
	kernel_add_field(*kernel, COUNT_SGPRS, at + HEADER_SGPRS, 2);
	kernel_add_field(*kernel, COUNT_VGPRS, at + HEADER_VGPRS, 2);

	header += HEADER_CHIP_VERSION;
	chip = chip_by_version(get_le(header, 2), get_le(header + 2, 2), get_le(header + 4, 2));
	if (chip && !layer->target)
		kernel_set_target(*kernel, chip->name);
	return 0;
}
