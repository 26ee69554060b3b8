/*
 * The inner (CAL) ELF file of one OpenCL 1.2 kernel. A table lists its encodings, each a range of
 * the file with a note segment and a .text of its own. Early drivers write two: binary IL, then
 * the ISA. So a section's name does not say which it holds.
 */
#include "elf/note.h"
#include "format/relayout.h"

#define PT_CAL_ENCODINGS 0x70000002
#define CAL_MACHINE_IL 25
#define NT_CAL_PROGRAM_INFO 1
#define MAX_ENCODINGS 16

/* An entry of the table: 32 bits each. */
enum {
	ENCODING_MACHINE = 0,
	ENCODING_OFFSET = 8,
	ENCODING_LENGTH = 12,
	ENCODING_SIZE = 20,
};

static int find_encodings(const struct image *image, struct span *table)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		const GElf_Phdr *hdr = &image->segments.at[i].hdr;

		if (hdr->p_type != PT_CAL_ENCODINGS || !hdr->p_filesz)
			continue;
		if (hdr->p_filesz / ENCODING_SIZE > MAX_ENCODINGS)
			return fail(EINVAL, "the CAL file has more than %d encodings",
				    MAX_ENCODINGS);
		*table = span_at(image->bytes.data + hdr->p_offset, hdr->p_filesz);
		return 0;
	}
	return fail(EINVAL, "the CAL file has no table of encodings");
}

static bool encoding_holds(const uint8_t *encoding, uint64_t offset)
{
	return offset - get32(encoding + ENCODING_OFFSET) < get32(encoding + ENCODING_LENGTH);
}

static const struct section *text_of(const struct image *image, const uint8_t *encoding)
{
	for (size_t i = 0; i < image->sections.count; i++) {
		const struct section *section = &image->sections.at[i];

		if (!strcmp(section->name, ".text") && image_contents(image, section).size &&
		    encoding_holds(encoding, section->hdr.sh_offset))
			return section;
	}
	return NULL;
}

static int add_kernel(struct layer *layer, const struct image *image, const uint8_t *encoding,
		      const struct section *text)
{
	struct kernel *kernel;
	struct note note;
	int err = kernel_add(layer, layer->name, text->hdr.sh_offset, text->hdr.sh_size, &kernel);

	if (err)
		return err;
	kernel->reserves_sgprs = true;
	for (size_t i = 0; i < image->segments.count; i++) {
		const GElf_Phdr *hdr = &image->segments.at[i].hdr;

		if (hdr->p_type != PT_NOTE || !hdr->p_filesz ||
		    !encoding_holds(encoding, hdr->p_offset))
			continue;
		if (note_search(span_at(image->bytes.data + hdr->p_offset, hdr->p_filesz),
				"ATI CAL", NT_CAL_PROGRAM_INFO, &note))
			kernel_add_config(kernel, note.contents);
		break;
	}
	return 0;
}

static int cal_read(struct layer *layer)
{
	AUTO_IMAGE image = { 0 };
	struct span table = { 0 };
	int err = image_open(&image, layer->bytes);

	if (!err)
		err = find_encodings(&image, &table);
	if (err)
		return err;
	layer_describe(layer, "CAL ELF");
	for (size_t at = 0; span_holds(table, at, ENCODING_SIZE) && !err; at += ENCODING_SIZE) {
		const uint8_t *encoding = table.data + at;
		const struct section *text = text_of(&image, encoding);

		if (!text)
			continue;
		if (get32(encoding + ENCODING_MACHINE) == CAL_MACHINE_IL)
			layer_add_part(layer, GCNPATCH_IL, "AMD IL", text->hdr.sh_offset,
				       text->hdr.sh_size);
		else
			err = add_kernel(layer, &image, encoding, text);
	}
	return err;
}

static int cal_make_room(const struct edit *edit, size_t growth, struct gcnpatch_buffer *bytes,
			 struct room *room)
{
	const struct kernel *kernel = edit->kernel;
	AUTO_IMAGE image = { 0 };
	struct span table = { 0 };
	int err = relayout_make_room(edit, growth, bytes, room);

	if (!err)
		err = image_snapshot(&image, span_of(bytes));
	if (!err)
		err = find_encodings(&image, &table);
	for (size_t at = 0; !err && span_holds(table, at, ENCODING_SIZE); at += ENCODING_SIZE) {
		uint8_t *encoding = bytes->data + (table.data - image.bytes.data) + at;

		if (encoding_holds(encoding, kernel->at))
			add_le(encoding + ENCODING_LENGTH, 4, room->step);
		else if (get32(encoding + ENCODING_OFFSET) > kernel->at)
			add_le(encoding + ENCODING_OFFSET, 4, room->step);
	}
	return err;
}

const struct format cal_format = {
	.read = cal_read,
	.make_room = cal_make_room,
};
