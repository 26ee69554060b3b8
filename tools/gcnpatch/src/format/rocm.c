/*
 * ROCm code objects. Up to v2, and inside OpenCL 2.0 files, a kernel is a symbol of its own type
 * that spans a header and the code. From v3 on it is a function NAME with a descriptor NAME.kd.
 * Any other function is one that kernels call.
 */
#include "elf/note.h"
#include "elf/symbols.h"
#include "format/labels.h"
#include "format/metadata.h"
#include "format/opencl.h"
#include "format/relayout.h"

#define NT_AMD_HSA_ISA_VERSION 3

/* A kernel, or anything else that ends the symbol before it. */
struct entry {
	size_t at;
	const struct symbol *symbol;
	const struct symbol *descriptor;
};

struct object {
	struct layer *layer;
	struct image image;
	struct symbol_index descriptors;
	VECTOR(struct entry) entries;
};

static void object_close(struct object *object)
{
	image_close(&object->image);
	free(object->descriptors.slots);
	free(object->entries.at);
}

static unsigned int object_version(const struct image *image)
{
	return image->hdr.e_ident[EI_ABIVERSION] + 2;
}

static const char *feature(const struct image *image, unsigned int shift, const char *off,
			   const char *on)
{
	/* Two bits each from v4 on: unsupported, either, off, on. */
	unsigned int setting =
		object_version(image) >= 4 ? get_bits(image->hdr.e_flags, shift, 2) : 0;

	if (setting < 2)
		return "";
	return setting == 2 ? off : on;
}

static const char *object_target(struct layer *layer, const struct image *image)
{
	const struct chip *chip = chip_by_mach(image->hdr.e_flags & 0xff);
	struct note note;

	if (chip)
		return file_own(layer->file, xasprintf("%s%s%s", chip->name,
						       feature(image, 10, ":sramecc-", ":sramecc+"),
						       feature(image, 8, ":xnack-", ":xnack+")));
	if (note_find(image, "AMD", NT_AMD_HSA_ISA_VERSION, &note) && note.contents.size >= 16) {
		const uint8_t *version = note.contents.data + 4;

		chip = chip_by_version(get32(version), get32(version + 4), get32(version + 8));
	}
	return chip ? chip->name : NULL;
}

static bool is_kernel(const struct entry *entry)
{
	return entry->descriptor ||
	       GELF_ST_TYPE(entry->symbol->sym.st_info) == STT_AMDGPU_HSA_KERNEL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->at != b->at)
		return compare_u64(a->at, b->at);
	/* A kernel goes before its aliases. */
	if (is_kernel(a) != is_kernel(b))
		return is_kernel(b) - is_kernel(a);
	return strcmp(a->symbol->name, b->symbol->name);
}

static int add_entry(struct object *object, const struct symbol *symbol)
{
	unsigned int type = GELF_ST_TYPE(symbol->sym.st_info);
	struct entry entry = { .symbol = symbol };

	/* Only what lies among code can end it. */
	if (type == STT_OBJECT && !section_is_code(symbol->section))
		return 0;
	entry.descriptor = symbols_find(&object->descriptors, span_string(symbol->name));
	if (image_locate(&object->image, symbol, symbol->sym.st_size, &entry.at)) {
		if (is_kernel(&entry) || type == STT_FUNC || type == STT_OBJECT)
			vector_push(&object->entries, entry);
	} else if (is_kernel(&entry)) {
		return fail(EINVAL, "kernel %s runs past the end of its section",
			    file_text(object->layer->file, span_string(symbol->name)));
	}
	return 0;
}

static int find_entries(struct object *object)
{
	const struct image *image = &object->image;
	int err = 0;

	object->descriptors = symbols_index(image, ".kd");
	for (size_t i = 0; i < image->symbols.count && !err; i++) {
		if (image->symbols.at[i].section)
			err = add_entry(object, &image->symbols.at[i]);
	}
	vector_sort(&object->entries, compare_entries);
	return err;
}

/* Hand-written kernels often have no size. They run to the next entry, at this offset. */
static size_t entry_size(const struct entry *entry, size_t next)
{
	const GElf_Shdr *section = &entry->symbol->section->hdr;

	if (entry->symbol->sym.st_size)
		return entry->symbol->sym.st_size;
	return MIN(next, section->sh_offset + section->sh_size) - entry->at;
}

static int add_kernel(struct object *object, const struct entry *entry, size_t size)
{
	struct span name = span_string(entry->symbol->name);
	struct kernel *kernel;
	size_t descriptor;
	int err;

	if (!entry->descriptor) {
		opencl_kernel_name(entry->symbol->name, "&__OpenCL_", "_kernel", &name);
		return kernel_add_with_header(object->layer, name, entry->at, size, &kernel);
	}
	err = kernel_add(object->layer, name, entry->at, size, &kernel);
	if (err)
		return err;
	if (!image_locate(&object->image, entry->descriptor, DESCRIPTOR_SIZE, &descriptor))
		return fail(EINVAL, "the descriptor of %s runs past the end of its section",
			    kernel->public.name);
	kernel_add_descriptor(kernel, descriptor);
	return 0;
}

static bool is_function(const struct entry *entry)
{
	return GELF_ST_TYPE(entry->symbol->sym.st_info) == STT_FUNC &&
	       section_is_code(entry->symbol->section);
}

static int add_kernels(struct object *object)
{
	const struct entry *entries = object->entries.at, *last = NULL;
	size_t count = object->entries.count, next = 0, taken = 0;
	struct kernel *function;
	int err = 0;

	for (size_t i = 0; i < count && !err; i++) {
		const struct entry *entry = &entries[i];
		size_t size;

		/* .symtab and .dynsym each have the symbol. */
		if (last && !compare_entries(last, entry))
			continue;
		last = entry;
		while (next < count && entries[next].at <= entry->at)
			next++;
		size = entry_size(entry, next < count ? entries[next].at : SIZE_MAX);
		if (is_kernel(entry))
			err = add_kernel(object, entry, size);
		else if (is_function(entry) && size && entry->at >= taken)
			err = function_add(object->layer, span_string(entry->symbol->name),
					   entry->at, size, &function);
		else
			continue;
		taken = MAX(taken, entry->at + size);
	}
	return err;
}

/* A function runs in its callers' waves, and an object's kernels agree on their size. */
static void complete_functions(struct gcnpatch_file *file, size_t first_kernel, size_t first)
{
	for (size_t i = first; i < file->functions.count; i++) {
		struct isa *isa = &file->functions.at[i]->isa;

		if (first_kernel < file->kernels.count)
			isa->wave32 = file->kernels.at[first_kernel]->isa.wave32;
		else
			isa->wave32 = isa->chip && isa->chip->generation >= 10;
	}
}

static int rocm_read(struct layer *layer)
{
	CLEANUP(object_close) struct object object = { .layer = layer };
	struct image *image = &object.image;
	size_t first = layer->file->kernels.count, first_function = layer->file->functions.count;
	int err = image_read(image, layer->bytes);

	if (err)
		return err;
	if (!layer->target)
		layer->target = object_target(layer, image);
	if (layer->parent && layer->parent->format == &opencl_format)
		layer_describe(layer, "HSA code object");
	else
		layer_describe(layer, "ROCm code object v%u%s, %s", object_version(image),
			       image->hdr.e_type == ET_REL ? ", unlinked" : "",
			       layer->target ? layer->target : UNKNOWN_TARGET);

	err = find_entries(&object);
	if (!err)
		err = add_kernels(&object);
	if (err)
		return err;
	complete_functions(layer->file, first, first_function);
	labels_read(layer, image);
	if (layer->file->kernels.count == first)
		return 0;
	return metadata_read(image, layer->file->kernels.at + first,
			     layer->file->kernels.count - first);
}

const struct format rocm_format = {
	.read = rocm_read,
	.make_room = relayout_make_room,
};
