/*
 * An OpenCL binary's .text holds the kernels in one of three ways: a CAL ELF file each (1.2), a
 * stub and code each (early 2.0), or a single HSA code object (later 2.0). Beside it lies the IR
 * that they came from.
 */
#include "format/opencl.h"

#include "elf/remove.h"
#include "elf/shift.h"
#include "format/kernel.h"

enum {
	EM_OPENCL12_FIRST = 0x3fd,
	EM_OPENCL20_32 = 0xaf5a,
	EM_OPENCL20_64 = 0xaf5b,
};

/* By e_machine, from EM_OPENCL12_FIRST. The gaps are not GCN chips. */
static const char *const targets12[] = {
	"gfx600", "gfx601", "gfx601", NULL,	NULL,	  "gfx602", "gfx704", "gfx700",
	"gfx700", "gfx703", "gfx602", "gfx701", "gfx802", "gfx802", "gfx703", "gfx803",
	"gfx801", "gfx803", "gfx803", NULL,	"gfx801", "gfx803",
};

/* By e_flags. Higher numbers changed meaning between drivers, so the inner object has to tell. */
static const char *const targets20[] = {
	NULL, "gfx700", "gfx700", "gfx703", "gfx703", NULL, "gfx704", "gfx701", "gfx802", "gfx802",
};

static const struct {
	const char *section;
	enum gcnpatch_form form;
	const char *description;
} other_forms[] = {
	{ ".llvmir", GCNPATCH_IR, "LLVM IR (.llvmir)" },
	{ ".spir", GCNPATCH_IR, "SPIR (.spir)" },
	{ ".brig", GCNPATCH_IR, "HSAIL (.brig)" },
	{ ".amdil", GCNPATCH_IL, "AMD IL text (.amdil)" },
};

static bool is_opencl20(unsigned int machine)
{
	return machine == EM_OPENCL20_32 || machine == EM_OPENCL20_64;
}

static const char *target12(unsigned int machine)
{
	machine -= EM_OPENCL12_FIRST;
	return machine < ARRAY_SIZE(targets12) ? targets12[machine] : NULL;
}

bool opencl_knows_machine(unsigned int machine)
{
	return is_opencl20(machine) || target12(machine);
}

bool opencl_kernel_name(const char *symbol, const char *prefix, const char *suffix,
			struct span *name)
{
	size_t length = strlen(symbol), start = strlen(prefix);

	if (length <= start + strlen(suffix) || strncmp(symbol, prefix, start) != 0 ||
	    strcmp(symbol + length - strlen(suffix), suffix) != 0)
		return false;
	*name = span_at(symbol + start, length - start - strlen(suffix));
	return true;
}

static int read_symbol(struct layer *layer, const struct image *image, const struct symbol *symbol)
{
	const struct format *format;
	struct layer *child;
	struct span name;
	size_t at;
	int err;

	if (opencl_kernel_name(symbol->name, "__ISA_&__OpenCL_", "_kernel_binary", &name))
		format = &stub_format;
	else if (opencl_kernel_name(symbol->name, "__OpenCL_", "_kernel", &name) &&
		 !is_opencl20(image->hdr.e_machine))
		format = &cal_format;
	else
		return 0;
	if (!image_locate(image, symbol, symbol->sym.st_size, &at))
		return fail(EINVAL, "kernel %s runs past the end of its section",
			    file_text(layer->file, name));
	err = layer_add(layer, format, at, symbol->sym.st_size, &child);
	if (!err)
		err = layer_claim(layer, name.size);
	if (err)
		return err;
	child->name = span_at(file_own(layer->file, buffer_copy(name).data), name.size);
	return layer_read(child);
}

static void describe(struct layer *layer, const struct image *image)
{
	const GElf_Ehdr *hdr = &image->hdr;

	if (!is_opencl20(hdr->e_machine))
		layer->target = target12(hdr->e_machine);
	else if (hdr->e_flags < ARRAY_SIZE(targets20))
		layer->target = targets20[hdr->e_flags];
	layer_describe(layer, "%s binary, ELF%d",
		       is_opencl20(hdr->e_machine) ? "AMD OpenCL 2.0" : "Catalyst OpenCL 1.2",
		       image->wide ? 64 : 32);
	for (size_t i = 0; i < ARRAY_SIZE(other_forms); i++) {
		const struct section *section = image_section(image, other_forms[i].section);

		if (section)
			layer_add_part(layer, other_forms[i].form, other_forms[i].description,
				       section->hdr.sh_offset, section->hdr.sh_size);
	}
}

static int opencl_read(struct layer *layer)
{
	AUTO_IMAGE image = { 0 };
	const struct section *text;
	int err = image_open(&image, layer->bytes);

	if (!err)
		err = image_load_tables(&image);
	if (err)
		return err;
	describe(layer, &image);
	text = image_section(&image, ".text");
	if (text && is_opencl20(image.hdr.e_machine) &&
	    span_starts_with(image_contents(&image, text), ELFMAG))
		return layer_read_child(layer, &rocm_format, text->hdr.sh_offset,
					text->hdr.sh_size);
	for (size_t i = 0; i < image.symbols.count && !err; i++)
		err = read_symbol(layer, &image, &image.symbols.at[i]);
	return err;
}

static int opencl_replace_child(const struct edit *edit, const struct layer *child,
				struct span contents, struct gcnpatch_buffer *bytes)
{
	AUTO_IMAGE image = { 0 };
	int err = image_snapshot(&image, span_of(bytes));

	(void)edit;
	if (!err)
		err = shift_section(&image,
				    image_section_at(&image, child->offset, child->bytes.size),
				    child->offset + child->bytes.size,
				    contents.size - child->bytes.size, bytes);
	if (!err)
		layer_overwrite(child, contents, bytes);
	return err;
}

static int opencl_strip_ir(struct gcnpatch_buffer *bytes)
{
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(other_forms) && !err; i++) {
		if (other_forms[i].form == GCNPATCH_IR)
			err = remove_section(bytes, other_forms[i].section);
	}
	return err;
}

const struct format opencl_format = {
	.read = opencl_read,
	.replace_child = opencl_replace_child,
	.strip_ir = opencl_strip_ir,
};
