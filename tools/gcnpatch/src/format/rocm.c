/*
 * ROCm code objects. Up to v2, and inside OpenCL 2.0 files, a kernel is a symbol of its own type
 * that spans a header and the code. From v3 on it is a function NAME with a descriptor NAME.kd.
 */
#include "elf/note.h"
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
	VECTOR(const struct symbol *) by_name;
	VECTOR(struct entry) entries;
};

static void object_close(struct object *object)
{
	image_close(&object->image);
	free(object->by_name.at);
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

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(const struct symbol *const *)a)->name,
		      (*(const struct symbol *const *)b)->name);
}

static const struct symbol *find_symbol(const struct object *object, const char *name)
{
	const struct symbol wanted = { .name = name }, *key = &wanted;
	const struct symbol **found = vector_search(&object->by_name, &key, compare_names);

	return found ? *found : NULL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return a->at != b->at ? compare_u64(a->at, b->at) :
				strcmp(a->symbol->name, b->symbol->name);
}

static bool is_kernel(const struct entry *entry)
{
	return entry->descriptor ||
	       GELF_ST_TYPE(entry->symbol->sym.st_info) == STT_AMDGPU_HSA_KERNEL;
}

static int add_entry(struct object *object, const struct symbol *symbol)
{
	AUTO_FREE char *descriptor = xasprintf("%s.kd", symbol->name);
	struct entry entry = { .symbol = symbol, .descriptor = find_symbol(object, descriptor) };
	unsigned int type = GELF_ST_TYPE(symbol->sym.st_info);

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

	for (size_t i = 0; i < image->symbols.count; i++) {
		if (image->symbols.at[i].section)
			vector_push(&object->by_name, &image->symbols.at[i]);
	}
	vector_sort(&object->by_name, compare_names);
	for (size_t i = 0; i < object->by_name.count && !err; i++)
		err = add_entry(object, object->by_name.at[i]);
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

static int add_kernels(struct object *object)
{
	const struct entry *entries = object->entries.at, *last = NULL;
	size_t count = object->entries.count, next = 0;
	int err = 0;

	for (size_t i = 0; i < count && !err; i++) {
		/* .symtab and .dynsym each have the symbol. */
		if (!is_kernel(&entries[i]) || (last && !compare_entries(last, &entries[i])))
			continue;
		last = &entries[i];
		while (next < count && entries[next].at <= last->at)
			next++;
		err = add_kernel(object, last,
				 entry_size(last, next < count ? entries[next].at : SIZE_MAX));
	}
	return err;
}

static int rocm_read(struct layer *layer)
{
	CLEANUP(object_close) struct object object = { .layer = layer };
	struct image *image = &object.image;
	size_t first = layer->file->kernels.count;
	int err = image_open(image, layer->bytes);

	if (!err)
		err = image_load_tables(image);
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
	if (err || layer->file->kernels.count == first)
		return err;
	return metadata_read(image, layer->file->kernels.at + first,
			     layer->file->kernels.count - first);
}

const struct format rocm_format = {
	.read = rocm_read,
	.make_room = relayout_make_room,
	.raise_metadata = metadata_raise,
};
