/*
 * A program of Mesa's Gallium OpenCL (Clover). Every field has 32 bits:
 *
 *	count, and for each kernel:  length, NAME, section id, offset, count, 24 bytes an argument
 *	count, and for each section: id, type, size, size + 4, size, AN ELF FILE
 *
 * A kernel runs from its offset in that file's .text to the next kernel. From LLVM 4 on it starts
 * with a header.
 */
#include "format/gallium.h"

#include "format/labels.h"
#include "format/relayout.h"

#define ARGUMENT_SIZE 24
#define MAX_NAME 65536

struct entry {
	struct span name;
	uint32_t section;
	uint32_t offset;
	size_t offset_field;
};

struct table {
	VECTOR(struct entry) entries; /* by offset */
	size_t end;
};

static bool next32(struct span bytes, size_t *at, uint32_t *value)
{
	if (!span_holds(bytes, *at, 4))
		return false;
	*value = get32(bytes.data + *at);
	*at += 4;
	return true;
}

static bool read_entry(struct span bytes, size_t *at, struct entry *entry)
{
	uint32_t length, arguments;

	if (!next32(bytes, at, &length) || !length || length > MAX_NAME ||
	    !span_holds(bytes, *at, length) || memchr(bytes.data + *at, 0, length))
		return false;
	entry->name = span_at(bytes.data + *at, length);
	*at += length;
	entry->offset_field = *at + 4;
	if (!next32(bytes, at, &entry->section) || !next32(bytes, at, &entry->offset) ||
	    !next32(bytes, at, &arguments))
		return false;
	*at += (size_t)arguments * ARGUMENT_SIZE;
	return true;
}

static int compare_entries(const void *a, const void *b)
{
	return compare_u64(((const struct entry *)a)->offset, ((const struct entry *)b)->offset);
}

static bool read_table(struct span bytes, struct table *table)
{
	struct entry entry;
	uint32_t count;

	if (!next32(bytes, &table->end, &count) || !count)
		return false;
	while (count--) {
		if (!read_entry(bytes, &table->end, &entry))
			return false;
		vector_push(&table->entries, entry);
	}
	vector_sort(&table->entries, compare_entries);
	return true;
}

bool gallium_recognises(struct span bytes)
{
	AUTO_FREE struct table table = { 0 };

	return read_table(bytes, &table);
}

/* Finds the ELF file of the section with this id. */
static int find_object(struct span bytes, size_t at, uint32_t id, size_t *offset, size_t *size)
{
	uint32_t count = 0, fields[4];

	next32(bytes, &at, &count);
	for (; count; count--) {
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
			if (!next32(bytes, &at, &fields[i]))
				return fail(EINVAL,
					    "truncated: the file ends in its list of sections");
		}
		if (fields[0] == id && fields[3] == fields[2] + 4) {
			*offset = at + 4;
			*size = fields[2];
			return 0;
		}
		at += fields[3];
	}
	return fail(EINVAL, "truncated, or not from Mesa: section %u with the kernels is missing",
		    id);
}

static int add_kernel(struct layer *object, const struct entry *entry, size_t at, size_t size,
		      struct span config)
{
	struct kernel *kernel;
	int err;

	if (kernel_header_size(span_at(object->bytes.data + at, size)))
		err = kernel_add_with_header(object, entry->name, at, size, &kernel);
	else
		err = kernel_add(object, entry->name, at, size, &kernel);
	if (!err)
		kernel_add_config(kernel, config);
	return err;
}

static int add_kernels(struct layer *object, const struct image *image, const struct table *table)
{
	const struct section *text = image_section(image, ".text");
	const struct section *configs = image_section(image, ".AMDGPU.config");
	struct span config =
		configs ? image_contents(image, configs) : span_at(image->bytes.data, 0);
	const struct entry *entries = table->entries.at;
	size_t count = table->entries.count;
	int err = 0;

	/* Each kernel has an equal share of the section, in the order of the code. */
	config.size /= MAX(count, 1);
	for (size_t i = 0; i < count && !err; i++, config.data += config.size) {
		uint64_t end = text ? text->hdr.sh_size : 0;

		if (i + 1 < count)
			end = MIN(end, entries[i + 1].offset);
		if (!text || entries[i].offset > end || entries[i].section != entries[0].section)
			return fail(EINVAL, "kernel %s lies outside the code",
				    file_text(object->file, entries[i].name));
		err = add_kernel(object, &entries[i], text->hdr.sh_offset + entries[i].offset,
				 end - entries[i].offset, config);
	}
	return err;
}

static int mesa_read(struct layer *layer)
{
	AUTO_FREE struct table table = { 0 };
	AUTO_IMAGE image = { 0 };
	const struct chip *chip;
	int err = image_read(&image, layer->bytes);

	if (err)
		return err;
	chip = image.hdr.e_machine == EM_AMDGPU ? chip_by_mach(image.hdr.e_flags & 0xff) : NULL;
	layer->target = chip ? chip->name : NULL;
	layer_describe(layer, "ELF%d object", image.wide ? 64 : 32);
	read_table(layer->parent->bytes, &table);
	err = add_kernels(layer, &image, &table);
	if (!err)
		labels_read(layer, &image);
	return err;
}

const struct format mesa_format = {
	.read = mesa_read,
	.make_room = relayout_make_room,
};

static int gallium_read(struct layer *layer)
{
	AUTO_FREE struct table table = { 0 };
	size_t offset, size;
	int err;

	if (!read_table(layer->bytes, &table) || !table.entries.at)
		return fail(EINVAL, "no table of kernels");
	layer_describe(layer, "Mesa Gallium program");
	err = find_object(layer->bytes, table.end, table.entries.at->section, &offset, &size);
	return err ? err : layer_read_child(layer, &mesa_format, offset, size);
}

static int text_extent(struct span object, uint64_t *offset, uint64_t *size)
{
	AUTO_IMAGE image = { 0 };
	const struct section *text;
	int err = image_open(&image, object);

	if (err)
		return err;
	text = image_section(&image, ".text");
	if (!text)
		return fail(EINVAL, "the object has no code");
	*offset = text->hdr.sh_offset;
	*size = text->hdr.sh_size;
	return 0;
}

static int gallium_replace_child(const struct edit *edit, const struct layer *child,
				 struct span contents, struct gcnpatch_buffer *bytes)
{
	int64_t growth = contents.size - child->bytes.size;
	AUTO_FREE struct table table = { 0 };
	uint64_t text, old_size, new_size;
	int err = text_extent(child->bytes, &text, &old_size);

	if (!err)
		err = text_extent(contents, &text, &new_size);
	if (err)
		return err;
	read_table(child->parent->bytes, &table);
	for (size_t i = 0; i < table.entries.count; i++) {
		if (text + table.entries.at[i].offset > edit->kernel->at)
			add_le(bytes->data + table.entries.at[i].offset_field, 4,
			       new_size - old_size);
	}
	for (size_t size_field = 1; size_field <= 3; size_field++)
		add_le(bytes->data + child->offset - 4 * size_field, 4, growth);
	buffer_resize(bytes, child->offset + child->bytes.size, growth);
	layer_overwrite(child, contents, bytes);
	return 0;
}

const struct format gallium_format = {
	.read = gallium_read,
	.replace_child = gallium_replace_child,
};
