/*
 * An ELF file of either class, read through libelf and checked against its own size.
 *
 * An image never changes. To edit, take a copy of its bytes and set fields there with IMAGE_SET:
 * every value then comes from the old file, whatever the order of the writes.
 */
#pragma once

#include <gelf.h>

#include "base/error.h"

enum {
	R_AMDGPU_ABS64 = 3,
	R_AMDGPU_REL32 = 4,
	R_AMDGPU_REL64 = 5,
	R_AMDGPU_GOTPCREL = 7,
	R_AMDGPU_GOTPCREL32_LO = 8,
	R_AMDGPU_GOTPCREL32_HI = 9,
	R_AMDGPU_REL32_LO = 10,
	R_AMDGPU_REL32_HI = 11,
	R_AMDGPU_RELATIVE64 = 13,
};

/* In each of these, "at" is the offset of the record itself in the file. */
struct section {
	GElf_Shdr hdr;
	const char *name;
	size_t index;
	size_t at;
};

struct segment {
	GElf_Phdr hdr;
	size_t at;
};

struct symbol {
	GElf_Sym sym;
	const char *name;
	const struct section *section; /* NULL if undefined or absolute */
	const struct section *table;
	size_t at;
};

struct relocation {
	GElf_Rela rela;
	const struct symbol *symbol; /* or NULL */
	const struct section *table;
	size_t at;
	size_t size;
	size_t addend_at;   /* in the record or, for SHT_REL, in the word that it applies to */
	size_t addend_size; /* 0 if we know of none */
};

struct image {
	Elf *elf;
	struct span bytes;
	uint8_t *copy;
	GElf_Ehdr hdr;
	bool wide; /* ELF64 */
	VECTOR(struct section) sections;
	VECTOR(struct segment) segments;
	VECTOR(struct symbol) symbols; /* of .symtab and .dynsym together */
	VECTOR(struct relocation) relocations;
};

#define AUTO_IMAGE CLEANUP(image_close) struct image

/* Reads the headers alone; image_load_tables() adds symbols and relocations. */
int image_open(struct image *image, struct span bytes);
int image_load_tables(struct image *image);
/* Both steps. The caller may change fields in place, but must not then read them from the image. */
int image_read(struct image *image, struct span bytes);
/* Both steps on a private copy, for bytes that are about to change. */
int image_snapshot(struct image *image, struct span bytes);
void image_close(struct image *image);

const struct section *image_section(const struct image *image, const char *name);
/* The section with contents that holds this range of the file, or NULL. */
const struct section *image_section_at(const struct image *image, size_t offset, size_t size);
struct span image_contents(const struct image *image, const struct section *section);

/* What a symbol at the section's first byte has for a value. */
static inline uint64_t image_base(const struct image *image, const struct section *section)
{
	return image->hdr.e_type == ET_REL ? 0 : section->hdr.sh_addr;
}

static inline bool section_is_code(const struct section *section)
{
	return section && section->hdr.sh_flags & SHF_EXECINSTR;
}

/* What a symbol at this offset of the file, which the section holds, has for a value. */
static inline uint64_t image_address(const struct image *image, const struct section *section,
				     uint64_t offset)
{
	return image_base(image, section) + offset - section->hdr.sh_offset;
}

/* Where a symbol lies in the file. False unless its section holds size bytes there. */
bool image_locate(const struct image *image, const struct symbol *symbol, uint64_t size,
		  size_t *offset);

#define IMAGE_SIZEOF(image, type) ((image)->wide ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

/* Sets a field of the record at the pointer, such as IMAGE_SET(image, p, Shdr, sh_size, 4). */
#define IMAGE_SET(image, record, type, field, value)                            \
	((image)->wide ? put_le((record) + offsetof(Elf64_##type, field),       \
				sizeof(((Elf64_##type *)NULL)->field), value) : \
			 put_le((record) + offsetof(Elf32_##type, field),       \
				sizeof(((Elf32_##type *)NULL)->field), value))

/* The same for the record at this offset of a rope. */
#define ROPE_SET(image, rope, at, type, field, value) \
	IMAGE_SET(image, rope_edit(rope, at, IMAGE_SIZEOF(image, type)), type, field, value)
