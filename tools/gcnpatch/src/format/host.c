/* A host program, library or object with bundles in its .hip_fatbin section. */
#include "format/host.h"
#include "elf/shift.h"
#include "format/kernel.h"

#define EM_OPENCL_CPU 0x7d4

static int host_read(struct layer *layer)
{
	AUTO_IMAGE image = { 0 };
	const struct section *section;
	int err = image_open(&image, layer->bytes);

	if (err)
		return err;
	if (image.hdr.e_machine == EM_OPENCL_CPU)
		return fail(ENOEXEC, "a Catalyst OpenCL binary for the CPU: it holds no GPU code");
	section = image_section(&image, ".hip_fatbin");
	if (!section)
		return fail(
			ENOEXEC,
			"no AMD GPU code: an ELF file for machine %#x, without a .hip_fatbin section",
			image.hdr.e_machine);
	layer_describe(layer, "host ELF %s", image.hdr.e_type == ET_REL ? "object" : "binary");
	return layer_read_child(layer, &fatbin_format, section->hdr.sh_offset,
				section->hdr.sh_size);
}

static int host_replace_child(const struct edit *edit, const struct layer *child,
			      struct span contents, struct gcnpatch_buffer *bytes)
{
	const struct layer *bundle = edit->kernel->layer;
	AUTO_IMAGE image = { 0 };
	const struct section *section;
	size_t pivot;
	int err = image_open(&image, child->parent->bytes);

	if (!err)
		err = image_load_tables(&image);
	if (err)
		return err;
	while (bundle->parent != child)
		bundle = bundle->parent;
	pivot = bundle->offset + bundle->bytes.size;
	section = image_section(&image, ".hip_fatbin");

	if (image.hdr.e_type != ET_REL && section->hdr.sh_flags & SHF_ALLOC)
		return host_move_section(&image, section, contents, pivot, bytes);
	err = shift_section(&image, section, child->offset + pivot,
			    contents.size - child->bytes.size, bytes);
	if (!err)
		layer_overwrite(child, contents, bytes);
	return err;
}

const struct format host_format = {
	.read = host_read,
	.replace_child = host_replace_child,
};
