/* Removing a section from an ELF file. */
#include "elf/remove.h"

#include "elf/shift.h"

static size_t renumber(size_t index, const struct section *gone)
{
	return index > gone->index && index < SHN_LORESERVE ? index - 1 : index;
}

/* Closes the gaps in one table. What is left over at its end becomes zeros. */
static void remove_symbols(const struct image *image, const struct section *table,
			   const struct section *gone, uint8_t *out)
{
	size_t size = gelf_fsize(image->elf, ELF_T_SYM, 1, EV_CURRENT);
	size_t kept = 0, seen = 0, first_global = table->hdr.sh_info;

	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];
		uint8_t *record;

		if (symbol->table != table)
			continue;
		seen++;
		memset(out + symbol->at, 0, size);
		if (symbol->section == gone) {
			first_global -= seen <= table->hdr.sh_info;
			continue;
		}
		record = out + table->hdr.sh_offset + kept++ * size;
		memcpy(record, image->bytes.data + symbol->at, size);
		IMAGE_SET(image, record, Sym, st_shndx, renumber(symbol->sym.st_shndx, gone));
	}
	IMAGE_SET(image, out + table->at, Shdr, sh_size, kept * size);
	IMAGE_SET(image, out + table->at, Shdr, sh_info, first_global);
}

static void remove_name(const struct image *image, const struct section *gone, uint8_t *out)
{
	size_t length = strlen(gone->name), at;

	if (image->hdr.e_shstrndx >= image->sections.count)
		return;
	for (size_t i = 0; i < image->sections.count; i++) {
		const struct section *other = &image->sections.at[i];
		uint64_t end = (uint64_t)other->hdr.sh_name + strlen(other->name);

		if (other != gone && *other->name && end == gone->hdr.sh_name + length)
			return; /* the two names share their bytes */
	}
	at = image->sections.at[image->hdr.e_shstrndx].hdr.sh_offset + gone->hdr.sh_name;
	if (span_holds(image->bytes, at, length))
		memset(out + at, 0, length);
}

static int remove_header(struct gcnpatch_buffer *file, size_t index)
{
	AUTO_IMAGE image = { 0 };
	const struct section *gone, *last;
	int err = image_snapshot(&image, span_of(file));

	if (err)
		return err;
	if (!index || index >= image.sections.count || image.relocations.count)
		return fail(EINVAL, "cannot remove section %zu from this ELF file", index);
	gone = &image.sections.at[index];
	last = &image.sections.at[image.sections.count - 1];

	for (const struct section *section = image.sections.at; section <= last; section++) {
		IMAGE_SET(&image, file->data + section->at, Shdr, sh_link,
			  renumber(section->hdr.sh_link, gone));
		if (section->hdr.sh_type == SHT_SYMTAB)
			remove_symbols(&image, section, gone, file->data);
	}
	remove_name(&image, gone, file->data);
	memmove(file->data + gone->at, file->data + gone->at + image.hdr.e_shentsize,
		last->at - gone->at);
	memset(file->data + last->at, 0, image.hdr.e_shentsize);
	if (last->at + image.hdr.e_shentsize == file->size)
		file->size = last->at;
	IMAGE_SET(&image, file->data, Ehdr, e_shnum, last->index);
	IMAGE_SET(&image, file->data, Ehdr, e_shstrndx, renumber(image.hdr.e_shstrndx, gone));
	return 0;
}

int remove_section(struct gcnpatch_buffer *file, const char *name)
{
	AUTO_IMAGE image = { 0 };
	const struct section *section;
	int err = image_snapshot(&image, span_of(file));

	if (err)
		return err;
	section = image_section(&image, name);
	if (!section)
		return 0;
	err = shift_section(&image, section, section->hdr.sh_offset + section->hdr.sh_size,
			    -section->hdr.sh_size, file);
	return err ? err : remove_header(file, section->index);
}
