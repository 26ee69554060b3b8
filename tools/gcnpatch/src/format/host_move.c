/*
 * Linked host code cannot shift, so .hip_fatbin moves to the end of the last loaded segment, and
 * the .bss before it is written out as zeros:
 *
 *	| the old segments, with zeros for the section | .bss | .hip_fatbin | what is not loaded |
 *
 * A segment of its own would need a longer segment table, which fits only away from the file's
 * header, and GNU strip damages such a file. A section that already ends the segment grows there.
 */
#include "format/bundle.h"
#include "format/host.h"

#define MAX_PAGE (2 << 20)
/* All that x86-64's default code model can address. */
#define MAX_BSS_GIB 2

/* A record of .hipFatBinSegment, which the host code passes to the runtime. */
enum {
	RECORD_POINTER = 8,
	RECORD_SIZE = 24,
};

struct move {
	const struct image *image;
	const struct section *section;
	size_t pivot, growth;
	const struct segment *last; /* of those that are loaded */
	uint64_t page;		    /* the strictest alignment of any of them */
	size_t start;		    /* of the last segment, in the new file */
	uint64_t lead;		    /* from there to the section */
	size_t split;		    /* where the old file is cut open */
	size_t step;		    /* how far what lies behind that moves */
};

static int find_last_segment(struct move *move)
{
	const struct image *image = move->image;

	move->page = BUNDLE_ALIGNMENT;
	for (size_t i = 0; i < image->segments.count; i++) {
		const GElf_Phdr *hdr = &image->segments.at[i].hdr;

		if (hdr->p_type != PT_LOAD)
			continue;
		if (!powerof2(hdr->p_align) || hdr->p_align > MAX_PAGE ||
		    hdr->p_filesz > hdr->p_memsz)
			return fail(EINVAL, "damaged ELF file: segment %zu cannot be loaded", i);
		move->last = &image->segments.at[i];
		move->page = MAX(move->page, hdr->p_align);
		if (hdr->p_filesz)
			move->split = hdr->p_offset + hdr->p_filesz;
	}
	if (!image->wide || !move->last)
		return fail(ENOTSUP, "can move .hip_fatbin only in a loadable 64-bit file");
	return 0;
}

static int plan(struct move *move, size_t size)
{
	const GElf_Shdr *section = &move->section->hdr;
	const GElf_Phdr *last;
	uint64_t end;
	int err = find_last_segment(move);

	if (err)
		return err;
	last = &move->last->hdr;
	if (last->p_memsz - last->p_filesz > (uint64_t)MAX_BSS_GIB << 30)
		return fail(EFBIG, "cannot move .hip_fatbin behind more than %d GiB of .bss",
			    MAX_BSS_GIB);

	/* A segment that is all .bss has had no place in the file, whatever its offset says. */
	move->start = last->p_filesz ? last->p_offset :
				       move->split + (last->p_vaddr - move->split) % move->page;
	end = last->p_vaddr + last->p_memsz;
	if (section->sh_addr + section->sh_size == end && section->sh_size <= last->p_filesz)
		move->lead = last->p_memsz - section->sh_size;
	else
		move->lead = align_up(end, BUNDLE_ALIGNMENT) - last->p_vaddr;
	move->step = align_up(move->start + move->lead + size - move->split, move->page);
	return 0;
}

static bool moves(const struct move *move, uint64_t address)
{
	return address - move->section->hdr.sh_addr < move->section->hdr.sh_size;
}

static uint64_t new_address(const struct move *move, uint64_t address)
{
	uint64_t offset = address - move->section->hdr.sh_addr;

	return move->last->hdr.p_vaddr + move->lead + offset +
	       (offset >= move->pivot ? move->growth : 0);
}

/* A pointer is in its record, or in a relative relocation's addend, or both. Counts them. */
static size_t move_pointers(const struct move *move, struct rope *out)
{
	const struct image *image = move->image;
	const struct section *records = image_section(image, ".hipFatBinSegment");
	size_t found = 0;

	for (size_t at = 0; records && at + RECORD_SIZE <= records->hdr.sh_size;
	     at += RECORD_SIZE) {
		uint8_t *pointer = rope_edit(out, records->hdr.sh_offset + at + RECORD_POINTER, 8);

		if (moves(move, get64(pointer))) {
			put_le(pointer, 8, new_address(move, get64(pointer)));
			found++;
		}
	}
	for (size_t i = 0; i < image->relocations.count; i++) {
		const struct relocation *entry = &image->relocations.at[i];

		if (entry->symbol) {
			found += entry->symbol->section == move->section;
		} else if (entry->addend_size && moves(move, entry->rela.r_addend)) {
			put_le(rope_edit(out, entry->addend_at, entry->addend_size),
			       entry->addend_size, new_address(move, entry->rela.r_addend));
			found++;
		}
	}
	return found;
}

static void move_symbols(const struct move *move, struct rope *out)
{
	const struct image *image = move->image;

	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];
		uint64_t start = symbol->sym.st_value - move->section->hdr.sh_addr;

		if (symbol->section != move->section)
			continue;
		ROPE_SET(image, out, symbol->at, Sym, st_value,
			 new_address(move, symbol->sym.st_value));
		if (start < move->pivot && start + symbol->sym.st_size >= move->pivot)
			ROPE_SET(image, out, symbol->at, Sym, st_size,
				 symbol->sym.st_size + move->growth);
	}
}

static uint64_t new_offset(const struct move *move, uint64_t offset)
{
	return offset >= move->split ? offset + move->step : offset;
}

/* What has no bytes in the file, such as .bss, keeps its place in its segment. */
static void move_headers(const struct move *move, size_t size, struct rope *out)
{
	const struct image *image = move->image;
	uint8_t *record;

	ROPE_SET(image, out, 0, Ehdr, e_phoff, new_offset(move, image->hdr.e_phoff));
	ROPE_SET(image, out, 0, Ehdr, e_shoff, new_offset(move, image->hdr.e_shoff));
	for (size_t i = 0; i < image->sections.count; i++) {
		const struct section *section = &image->sections.at[i];

		if (image_contents(image, section).size || !(section->hdr.sh_flags & SHF_ALLOC))
			ROPE_SET(image, out, section->at, Shdr, sh_offset,
				 new_offset(move, section->hdr.sh_offset));
	}
	for (size_t i = 0; i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.at[i];

		if (segment->hdr.p_filesz)
			ROPE_SET(image, out, segment->at, Phdr, p_offset,
				 new_offset(move, segment->hdr.p_offset));
	}

	record = rope_edit(out, move->last->at, sizeof(Elf64_Phdr));
	IMAGE_SET(image, record, Phdr, p_offset, move->start);
	IMAGE_SET(image, record, Phdr, p_filesz, move->lead + size);
	IMAGE_SET(image, record, Phdr, p_memsz, move->lead + size);
	record = rope_edit(out, move->section->at, sizeof(Elf64_Shdr));
	IMAGE_SET(image, record, Shdr, sh_addr, move->last->hdr.p_vaddr + move->lead);
	IMAGE_SET(image, record, Shdr, sh_offset, move->start + move->lead);
	IMAGE_SET(image, record, Shdr, sh_size, size);
}

int host_move_section(const struct image *image, const struct section *section,
		      struct rope *contents, size_t pivot, struct rope *out)
{
	struct move move = { .image = image, .section = section, .pivot = pivot };
	int err = plan(&move, contents->size);

	if (err)
		return err;
	move.growth = contents->size - section->hdr.sh_size;
	if (!move_pointers(&move, out))
		return fail(
			ENOTSUP,
			"the bundle has to move, but no record in .hipFatBinSegment points at it");
	move_symbols(&move, out);
	move_headers(&move, contents->size, out);
	rope_clear(out, section->hdr.sh_offset, section->hdr.sh_size, section->hdr.sh_size);
	rope_clear(out, move.split, 0, move.step);
	if (move.start + move.lead + contents->size > out->size)
		return fail(EINVAL, "damaged ELF file: its last segment lies outside it");
	rope_overwrite(out, move.start + move.lead, contents);
	return 0;
}
