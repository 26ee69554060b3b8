/* A host program, library or object: bundles in .hip_fatbin, and code objects in its data. */
#include "format/host.h"
#include "elf/shift.h"
#include "format/kernel.h"

#define EM_OPENCL_CPU 0x7d4
#define SHT_LLVM_OFFLOADING 0x6fff4c0b

static bool holds_data(const struct section *section)
{
	const GElf_Shdr *hdr = &section->hdr;

	return (hdr->sh_type == SHT_PROGBITS || hdr->sh_type == SHT_LLVM_OFFLOADING) &&
	       !section_is_code(section) &&
	       !span_starts_with(span_string(section->name), ".debug") &&
	       !span_starts_with(span_string(section->name), ".eh_frame");
}

static int host_read(struct layer *layer)
{
	AUTO_IMAGE image = { 0 };
	const struct section *fatbin;
	size_t scanned = 0;
	int err = image_open(&image, layer->bytes);

	if (err)
		return err;
	if (image.hdr.e_machine == EM_OPENCL_CPU)
		return fail(ENOEXEC, "a Catalyst OpenCL binary for the CPU: it holds no GPU code");
	layer_describe(layer, "host ELF %s", image.hdr.e_type == ET_REL ? "object" : "binary");
	fatbin = image_section(&image, ".hip_fatbin");
	for (size_t i = 0; i < image.sections.count && !err; i++) {
		const struct section *section = &image.sections.at[i];

		scanned += image_contents(&image, section).size;
		if (scanned > layer->bytes.size)
			err = fail(EINVAL, "damaged ELF file: its sections overlap");
		else if (section == fatbin)
			err = layer_read_child(layer, &fatbin_format, section->hdr.sh_offset,
					       section->hdr.sh_size);
		else if (holds_data(section) && section->hdr.sh_size)
			err = host_read_embedded(layer, section);
	}
	if (!err && !layer->claimed)
		return fail(
			ENOEXEC,
			"no AMD GPU code: an ELF file for machine %#x, without a .hip_fatbin section or a code object in its data",
			image.hdr.e_machine);
	return err;
}

/* A compressed bundle says how long it is, so it may shrink. */
static int splice_embedded(const struct layer *child, struct rope *contents, struct rope *bytes)
{
	if (child->format != &ccob_format || contents->size > child->bytes.size)
		return fail(
			ENOSPC,
			"its container would have %zu bytes, but lies in the host's data, whose code expects %zu: keep the kernel's size and its counts",
			contents->size, child->bytes.size);
	rope_clear(bytes, child->offset, child->bytes.size, child->bytes.size);
	rope_overwrite(bytes, child->offset, contents);
	return 0;
}

static int host_splice_child(const struct edit *edit, const struct layer *child,
			     struct rope *contents, struct rope *bytes)
{
	const struct layer *bundle = edit->kernel->layer;
	AUTO_IMAGE image = { 0 };
	const struct section *section;
	struct shift shift;
	size_t pivot;
	int err;

	if (child->pinned)
		return splice_embedded(child, contents, bytes);
	err = image_read(&image, child->parent->bytes);
	if (err)
		return err;
	while (bundle->parent != child)
		bundle = bundle->parent;
	pivot = bundle->offset + bundle->bytes.size;
	section = image_section(&image, ".hip_fatbin");

	if (image.hdr.e_type != ET_REL && section->hdr.sh_flags & SHF_ALLOC)
		return host_move_section(&image, section, contents, pivot, bytes);
	err = shift_plan(&shift, &image, section, child->offset + pivot,
			 contents->size - child->bytes.size);
	if (err)
		return err;
	shift_apply_rope(&shift, bytes);
	rope_overwrite(bytes, child->offset, contents);
	return 0;
}

const struct format host_format = {
	.read = host_read,
	.splice_child = host_splice_child,
};
