#include "elf/shift.h"

#include <inttypes.h>

#define MAX_ALIGNMENT (2 << 20)

static bool is_loaded(const struct section *section)
{
	return section->hdr.sh_flags & SHF_ALLOC;
}

static uint64_t file_end(const struct shift *shift)
{
	return shift->section->hdr.sh_offset + shift->section->hdr.sh_size;
}

static bool later_in_memory(const struct shift *shift, uint64_t address)
{
	const struct section *section = shift->section;

	return is_loaded(section) && address >= section->hdr.sh_addr + section->hdr.sh_size;
}

uint64_t shift_offset(const struct shift *shift, uint64_t offset)
{
	return offset >= file_end(shift) ? offset + shift->step : offset;
}

/* For a value that is known to count from the resized section. */
static uint64_t new_inner_value(const struct shift *shift, uint64_t value)
{
	uint64_t pivot = image_base(shift->image, shift->section) + shift->pivot;

	return value >= pivot ? value + shift->delta : value;
}

uint64_t shift_address(const struct shift *shift, const struct section *from, uint64_t address)
{
	if (shift->image->hdr.e_type == ET_REL || !is_loaded(shift->section))
		return from == shift->section ? new_inner_value(shift, address) : address;
	if (later_in_memory(shift, address))
		return address + shift->step;
	return new_inner_value(shift, address);
}

static uint64_t alignment_behind(const struct shift *shift)
{
	const struct image *image = shift->image;
	uint64_t alignment = 1;

	if (MAX(image->hdr.e_shoff, image->hdr.e_phoff) >= file_end(shift))
		alignment = image->wide ? 8 : 4;
	for (size_t i = 0; i < image->sections.count; i++) {
		const GElf_Shdr *hdr = &image->sections.at[i].hdr;

		if (hdr->sh_offset >= file_end(shift) || later_in_memory(shift, hdr->sh_addr))
			alignment = MAX(alignment, hdr->sh_addralign);
	}
	for (size_t i = 0; i < image->segments.count; i++) {
		const GElf_Phdr *hdr = &image->segments.at[i].hdr;

		if (hdr->p_offset >= file_end(shift) || later_in_memory(shift, hdr->p_vaddr))
			alignment = MAX(alignment, hdr->p_align);
	}
	return alignment;
}

int shift_plan(struct shift *shift, const struct image *image, const struct section *section,
	       size_t offset, int64_t delta)
{
	uint64_t alignment;

	*shift = (struct shift){ .image = image, .section = section, .delta = delta };
	shift->pivot = offset - section->hdr.sh_offset;
	alignment = alignment_behind(shift);
	if (!powerof2(alignment) || alignment > MAX_ALIGNMENT)
		return fail(EINVAL,
			    "cannot keep an alignment of %" PRIu64
			    " bytes: the limit is a power of two up to %d",
			    alignment, MAX_ALIGNMENT);
	shift->step = align_up(delta, alignment);
	return 0;
}

static void move_section(const struct shift *shift, const struct section *section, struct rope *out)
{
	const GElf_Shdr *hdr = &section->hdr;
	uint8_t *record = rope_edit(out, section->at, IMAGE_SIZEOF(shift->image, Shdr));

	if (section == shift->section) {
		IMAGE_SET(shift->image, record, Shdr, sh_size, hdr->sh_size + shift->delta);
		return;
	}
	IMAGE_SET(shift->image, record, Shdr, sh_offset, shift_offset(shift, hdr->sh_offset));
	if (is_loaded(section) && later_in_memory(shift, hdr->sh_addr))
		IMAGE_SET(shift->image, record, Shdr, sh_addr, hdr->sh_addr + shift->step);
}

static void move_segment(const struct shift *shift, const struct segment *segment, struct rope *out)
{
	const struct image *image = shift->image;
	const GElf_Phdr *hdr = &segment->hdr;
	uint64_t end = hdr->p_offset + hdr->p_filesz;
	uint8_t *record = rope_edit(out, segment->at, IMAGE_SIZEOF(image, Phdr));

	if (hdr->p_offset <= shift->section->hdr.sh_offset && end >= file_end(shift)) {
		int64_t growth = end == file_end(shift) ? shift->delta : shift->step;

		IMAGE_SET(image, record, Phdr, p_filesz, hdr->p_filesz + growth);
		if (hdr->p_memsz > hdr->p_filesz)
			growth = shift->step;
		if (hdr->p_memsz)
			IMAGE_SET(image, record, Phdr, p_memsz, hdr->p_memsz + growth);
		return;
	}
	IMAGE_SET(image, record, Phdr, p_offset, shift_offset(shift, hdr->p_offset));
	if (later_in_memory(shift, hdr->p_vaddr))
		IMAGE_SET(image, record, Phdr, p_vaddr, hdr->p_vaddr + shift->step);
	if (later_in_memory(shift, hdr->p_paddr))
		IMAGE_SET(image, record, Phdr, p_paddr, hdr->p_paddr + shift->step);
}

static void move_symbol(const struct shift *shift, const struct symbol *symbol, struct rope *out)
{
	const struct image *image = shift->image;
	uint64_t value = symbol->sym.st_value, size = symbol->sym.st_size;

	if (symbol->section == shift->section) {
		uint64_t start = value - image_base(image, shift->section);

		if (start < shift->pivot && start + size >= shift->pivot)
			size += shift->delta - (start + size == shift->pivot ? shift->padding : 0);
		value = new_inner_value(shift, value);
	} else if (symbol->section && is_loaded(symbol->section) && image->hdr.e_type != ET_REL &&
		   later_in_memory(shift, symbol->section->hdr.sh_addr)) {
		value += shift->step;
	}
	ROPE_SET(image, out, symbol->at, Sym, st_value, value);
	ROPE_SET(image, out, symbol->at, Sym, st_size, size);
}

/*
 * A PC-relative addend overshoots its target by the distance from the relocated field back to
 * the origin: the end of s_getpc_b64, or the start of a kernel descriptor.
 */
uint64_t relocation_bias(const struct image *image, const struct relocation *entry)
{
	size_t index = entry->table->hdr.sh_info;

	if (image->hdr.e_machine != EM_AMDGPU)
		return 0;
	switch (GELF_R_TYPE(entry->rela.r_info)) {
	case R_AMDGPU_REL32:
	case R_AMDGPU_REL32_LO:
		return 4;
	case R_AMDGPU_REL32_HI:
		return 12;
	case R_AMDGPU_REL64:
		return index < image->sections.count &&
				       section_is_code(&image->sections.at[index]) ?
			       4 :
			       16;
	default:
		return 0;
	}
}

static void move_relocation(const struct shift *shift, const struct relocation *entry,
			    struct rope *out)
{
	const struct image *image = shift->image;
	const struct symbol *symbol = entry->symbol;
	bool inside = entry->table->hdr.sh_info == shift->section->index;
	uint64_t addend = entry->rela.r_addend, bias = relocation_bias(image, entry);

	if (symbol && symbol->section == shift->section &&
	    GELF_ST_TYPE(symbol->sym.st_info) == STT_SECTION) {
		if (addend >= shift->pivot + bias)
			addend += shift->delta;
	} else if (image->hdr.e_machine == EM_AMDGPU &&
		   GELF_R_TYPE(entry->rela.r_info) == R_AMDGPU_RELATIVE64) {
		addend = shift_address(shift, NULL, addend);
	}
	if (entry->addend_size && addend != (uint64_t)entry->rela.r_addend)
		put_le(rope_edit(out, entry->addend_at, entry->addend_size), entry->addend_size,
		       addend);
	ROPE_SET(image, out, entry->at, Rel, r_offset,
		 shift_address(shift, inside ? shift->section : NULL, entry->rela.r_offset));
}

static bool tag_is_address(uint64_t tag)
{
	static const uint32_t tags[] = { DT_PLTGOT, DT_HASH,	   DT_STRTAB,	  DT_SYMTAB,
					 DT_RELA,   DT_INIT,	   DT_FINI,	  DT_REL,
					 DT_JMPREL, DT_INIT_ARRAY, DT_FINI_ARRAY, DT_GNU_HASH,
					 DT_VERSYM, DT_VERDEF,	   DT_VERNEED };

	for (size_t i = 0; i < ARRAY_SIZE(tags); i++) {
		if (tag == tags[i])
			return true;
	}
	return false;
}

static void move_dynamic(const struct shift *shift, const struct section *section, struct rope *out)
{
	struct span table = image_contents(shift->image, section);
	size_t word = shift->image->wide ? 8 : 4;

	for (size_t at = 0; span_holds(table, at, 2 * word); at += 2 * word) {
		uint64_t value = get_le(table.data + at + word, word);

		if (tag_is_address(get_le(table.data + at, word)))
			put_le(rope_edit(out, section->hdr.sh_offset + at + word, word), word,
			       shift_address(shift, NULL, value));
	}
}

static void move_fields(const struct shift *shift, struct rope *out)
{
	const struct image *image = shift->image;
	const GElf_Ehdr *hdr = &image->hdr;

	ROPE_SET(image, out, 0, Ehdr, e_entry, shift_address(shift, NULL, hdr->e_entry));
	ROPE_SET(image, out, 0, Ehdr, e_phoff, shift_offset(shift, hdr->e_phoff));
	ROPE_SET(image, out, 0, Ehdr, e_shoff, shift_offset(shift, hdr->e_shoff));
	for (size_t i = 0; i < image->sections.count; i++) {
		move_section(shift, &image->sections.at[i], out);
		if (image->sections.at[i].hdr.sh_type == SHT_DYNAMIC)
			move_dynamic(shift, &image->sections.at[i], out);
	}
	for (size_t i = 0; i < image->segments.count; i++)
		move_segment(shift, &image->segments.at[i], out);
	for (size_t i = 0; i < image->symbols.count; i++)
		move_symbol(shift, &image->symbols.at[i], out);
	for (size_t i = 0; i < image->relocations.count; i++)
		move_relocation(shift, &image->relocations.at[i], out);
}

void shift_apply(const struct shift *shift, struct gcnpatch_buffer *out)
{
	AUTO_ROPE whole = rope_through(out);

	move_fields(shift, &whole);
	buffer_resize(out, file_end(shift), shift->step - shift->delta);
	buffer_resize(out, shift->section->hdr.sh_offset + shift->pivot, shift->delta);
}

void shift_apply_rope(const struct shift *shift, struct rope *out)
{
	/* A piece for each table, not for each of its entries. */
	for (size_t i = 0; i < shift->image->sections.count; i++) {
		const GElf_Shdr *hdr = &shift->image->sections.at[i].hdr;

		if (hdr->sh_size && (hdr->sh_type == SHT_SYMTAB || hdr->sh_type == SHT_RELA ||
				     hdr->sh_type == SHT_REL))
			rope_edit(out, hdr->sh_offset, hdr->sh_size);
	}
	move_fields(shift, out);
	rope_clear(out, file_end(shift), 0, shift->step - shift->delta);
	rope_clear(out, shift->section->hdr.sh_offset + shift->pivot, 0, shift->delta);
}

int shift_section(const struct image *image, const struct section *section, size_t offset,
		  int64_t delta, struct gcnpatch_buffer *out)
{
	struct shift shift;
	int err = shift_plan(&shift, image, section, offset, delta);

	if (!err)
		shift_apply(&shift, out);
	return err;
}
