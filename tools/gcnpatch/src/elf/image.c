#include "elf/image.h"

#include <inttypes.h>

static int libelf_failure(void)
{
	return fail(EINVAL, "damaged ELF file: %s", elf_errmsg(-1));
}

static int check_extent(const struct image *image, const char *what, uint64_t offset, uint64_t size)
{
	if (!size || span_holds(image->bytes, offset, size))
		return 0;
	return fail(EINVAL,
		    "truncated: %s takes %" PRIu64 " bytes at offset %" PRIu64
		    ", but the ELF file ends at %zu",
		    what, size, offset, image->bytes.size);
}

static size_t record_size(const struct image *image, Elf_Type type)
{
	return gelf_fsize(image->elf, type, 1, EV_CURRENT);
}

static int check_table(const struct image *image, const char *what, uint64_t offset, size_t count,
		       size_t entry_size, Elf_Type type)
{
	if (count && entry_size != record_size(image, type))
		return fail(EINVAL, "damaged ELF file: %s has entries of %zu bytes", what,
			    entry_size);
	return check_extent(image, what, offset, count * entry_size);
}

static int read_sections(struct image *image)
{
	const GElf_Ehdr *hdr = &image->hdr;
	size_t count, names;
	int err;

	if (elf_getshdrnum(image->elf, &count))
		return libelf_failure();
	/* libelf reports no sections at all when their table is cut short. */
	err = check_table(image, "the section table", hdr->e_shoff, MAX(count, hdr->e_shnum),
			  hdr->e_shentsize, ELF_T_SHDR);
	if (err || !count)
		return err;
	if (elf_getshdrstrndx(image->elf, &names))
		return libelf_failure();

	for (size_t i = 0; i < count && !err; i++) {
		struct section section = { .index = i, .at = hdr->e_shoff + i * hdr->e_shentsize };

		if (!gelf_getshdr(elf_getscn(image->elf, i), &section.hdr))
			return libelf_failure();
		section.name = elf_strptr(image->elf, names, section.hdr.sh_name);
		if (!section.name)
			section.name = "";
		if (section.hdr.sh_type != SHT_NOBITS && section.hdr.sh_type != SHT_NULL)
			err = check_extent(image, "a section", section.hdr.sh_offset,
					   section.hdr.sh_size);
		vector_push(&image->sections, section);
	}
	return err;
}

static int read_segments(struct image *image)
{
	const GElf_Ehdr *hdr = &image->hdr;
	int err = check_table(image, "the segment table", hdr->e_phoff, hdr->e_phnum,
			      hdr->e_phentsize, ELF_T_PHDR);

	for (size_t i = 0; i < hdr->e_phnum && !err; i++) {
		struct segment segment = { .at = hdr->e_phoff + i * hdr->e_phentsize };

		if (!gelf_getphdr(image->elf, i, &segment.hdr))
			return libelf_failure();
		err = check_extent(image, "a segment", segment.hdr.p_offset, segment.hdr.p_filesz);
		vector_push(&image->segments, segment);
	}
	return err;
}

int image_open(struct image *image, struct span bytes)
{
	int err;

	image->bytes = bytes;
	if (!span_starts_with(bytes, ELFMAG))
		return fail(EINVAL, "not an ELF file");
	err = check_extent(image, "the header", 0, sizeof(Elf64_Ehdr));
	if (err)
		return err;
	if (bytes.data[EI_DATA] != ELFDATA2LSB)
		return fail(EINVAL, "not a little-endian ELF file");

	elf_version(EV_CURRENT);
	image->elf = elf_memory((char *)bytes.data, bytes.size);
	if (!image->elf || !gelf_getehdr(image->elf, &image->hdr))
		return libelf_failure();
	image->wide = gelf_getclass(image->elf) == ELFCLASS64;
	err = read_sections(image);
	return err ? err : read_segments(image);
}

static int read_symbols(struct image *image, const struct section *table)
{
	Elf_Data *data = elf_getdata(elf_getscn(image->elf, table->index), NULL);
	size_t size = record_size(image, ELF_T_SYM);

	for (size_t i = 0; i < table->hdr.sh_size / size; i++) {
		struct symbol symbol = { .table = table, .at = table->hdr.sh_offset + i * size };
		size_t index;

		if (!gelf_getsym(data, i, &symbol.sym))
			return libelf_failure();
		symbol.name = elf_strptr(image->elf, table->hdr.sh_link, symbol.sym.st_name);
		if (!symbol.name)
			symbol.name = "";
		index = symbol.sym.st_shndx;
		if (index && index < MIN(image->sections.count, SHN_LORESERVE))
			symbol.section = &image->sections.at[index];
		vector_push(&image->symbols, symbol);
	}
	return 0;
}

static bool read_rela(const struct image *image, Elf_Data *data, size_t i, struct relocation *entry)
{
	entry->addend_size = image->wide ? 8 : 4;
	entry->addend_at = entry->at + entry->size - entry->addend_size;
	return gelf_getrela(data, i, &entry->rela);
}

/* Objects for Mesa keep each addend in the word that it applies to. */
static bool read_rel(const struct image *image, Elf_Data *data, size_t i, struct relocation *entry)
{
	size_t index = entry->table->hdr.sh_info;
	GElf_Rel rel;

	if (!gelf_getrel(data, i, &rel))
		return false;
	entry->rela = (GElf_Rela){ rel.r_offset, rel.r_info, 0 };
	if (image->hdr.e_type == ET_REL && index < image->sections.count &&
	    span_holds(image_contents(image, &image->sections.at[index]), rel.r_offset, 4)) {
		entry->addend_size = 4;
		entry->addend_at = image->sections.at[index].hdr.sh_offset + rel.r_offset;
		entry->rela.r_addend = (int32_t)get32(image->bytes.data + entry->addend_at);
	}
	return true;
}

/* first[] gives, for each symbol table, where its symbols start in image->symbols. */
static int read_relocations(struct image *image, const struct section *table, const size_t *first)
{
	Elf_Data *data = elf_getdata(elf_getscn(image->elf, table->index), NULL);
	bool rela = table->hdr.sh_type == SHT_RELA;
	size_t size = record_size(image, rela ? ELF_T_RELA : ELF_T_REL);
	size_t link = table->hdr.sh_link < image->sections.count ? table->hdr.sh_link : 0;

	for (size_t i = 0; i < table->hdr.sh_size / size; i++) {
		struct relocation entry = { .table = table, .size = size };
		size_t index;

		entry.at = table->hdr.sh_offset + i * size;
		if (!(rela ? read_rela : read_rel)(image, data, i, &entry))
			return libelf_failure();
		index = GELF_R_SYM(entry.rela.r_info);
		if (index && index < first[link + 1] - first[link])
			entry.symbol = &image->symbols.at[first[link] + index];
		vector_push(&image->relocations, entry);
	}
	return 0;
}

static bool is_symbol_table(const struct section *section)
{
	return section->hdr.sh_type == SHT_SYMTAB || section->hdr.sh_type == SHT_DYNSYM;
}

int image_load_tables(struct image *image)
{
	AUTO_FREE size_t *first = xcalloc(image->sections.count + 1, sizeof(*first));
	const struct section *sections = image->sections.at;
	size_t total = 0;
	int err = 0;

	for (size_t i = 0; i < image->sections.count; i++)
		total += image_contents(image, &sections[i]).size;
	if (total > image->bytes.size)
		return fail(EINVAL, "damaged ELF file: its sections overlap");

	for (size_t i = 0; i < image->sections.count && !err; i++) {
		if (is_symbol_table(&sections[i]))
			err = read_symbols(image, &sections[i]);
		first[i + 1] = image->symbols.count;
	}
	for (size_t i = 0; i < image->sections.count && !err; i++) {
		if (sections[i].hdr.sh_type == SHT_RELA || sections[i].hdr.sh_type == SHT_REL)
			err = read_relocations(image, &sections[i], first);
	}
	return err;
}

int image_read(struct image *image, struct span bytes)
{
	int err = image_open(image, bytes);

	return err ? err : image_load_tables(image);
}

int image_snapshot(struct image *image, struct span bytes)
{
	image->copy = buffer_copy(bytes).data;
	return image_read(image, span_at(image->copy, bytes.size));
}

void image_close(struct image *image)
{
	elf_end(image->elf);
	free(image->sections.at);
	free(image->segments.at);
	free(image->symbols.at);
	free(image->relocations.at);
	free(image->copy);
}

struct span image_contents(const struct image *image, const struct section *section)
{
	const GElf_Shdr *hdr = &section->hdr;

	if (hdr->sh_type == SHT_NOBITS || hdr->sh_type == SHT_NULL || !hdr->sh_size)
		return span_at(image->bytes.data, 0);
	return span_at(image->bytes.data + hdr->sh_offset, hdr->sh_size);
}

const struct section *image_section(const struct image *image, const char *name)
{
	for (size_t i = 0; i < image->sections.count; i++) {
		const struct section *section = &image->sections.at[i];

		if (!strcmp(section->name, name) && image_contents(image, section).size)
			return section;
	}
	return NULL;
}

const struct section *image_section_at(const struct image *image, size_t offset, size_t size)
{
	for (size_t i = 0; i < image->sections.count; i++) {
		const struct section *section = &image->sections.at[i];
		struct span contents = image_contents(image, section);

		if (contents.size && span_holds(contents, offset - section->hdr.sh_offset, size))
			return section;
	}
	return NULL;
}

bool image_locate(const struct image *image, const struct symbol *symbol, uint64_t size,
		  size_t *offset)
{
	struct span contents;
	uint64_t within;

	if (!symbol->section)
		return false;
	contents = image_contents(image, symbol->section);
	within = symbol->sym.st_value - image_base(image, symbol->section);
	*offset = symbol->section->hdr.sh_offset + within;
	return contents.size && span_holds(contents, within, size);
}
