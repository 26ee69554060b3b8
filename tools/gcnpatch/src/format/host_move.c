/*
 * Linked host code cannot shift, so .hip_fatbin moves to a new segment at the end of the file.
 * The segment table needs one more entry, and moves there too:
 *
 *	| the old file, with zeros for the section | segment table | .hip_fatbin |
 *
 * A file that already ends this way has its last segment written again.
 */
#include "format/bundle.h"
#include "format/host.h"

#define MAX_PAGE (2 << 20)
#define MAX_GAP_MIB 1024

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
	bool again;
	size_t segment_count;
	GElf_Phdr segment;
	size_t lead; /* from the segment's start to the section */
};

static const struct segment *find_segment(const struct image *image, uint32_t type)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		if (image->segments.at[i].hdr.p_type == type)
			return &image->segments.at[i];
	}
	return NULL;
}

static int place_new_segment(struct move *move)
{
	const struct image *image = move->image;
	const GElf_Phdr *first = &find_segment(image, PT_LOAD)->hdr, *last = &move->last->hdr;
	GElf_Phdr *segment = &move->segment;

	if (!powerof2(last->p_align) || last->p_align > MAX_PAGE)
		return fail(EINVAL, "damaged ELF file: a segment's alignment is no page size");
	*segment = (GElf_Phdr){ .p_type = PT_LOAD, .p_flags = PF_R };
	segment->p_align = MAX(last->p_align, BUNDLE_ALIGNMENT);
	segment->p_offset = align_up(image->bytes.size, segment->p_align);
	segment->p_vaddr = align_up(last->p_vaddr + last->p_memsz, segment->p_align);

	/* Before Linux 5.18, a program's segment table must lie at its base plus e_phoff. */
	if (find_segment(image, PT_INTERP)) {
		uint64_t base = first->p_vaddr - first->p_offset;

		segment->p_offset = MAX(segment->p_offset, segment->p_vaddr - base);
		segment->p_vaddr = segment->p_offset + base;
		if (segment->p_offset - image->bytes.size > (uint64_t)MAX_GAP_MIB << 20)
			return fail(EFBIG, "cannot add a segment behind more than %d MiB of .bss",
				    MAX_GAP_MIB);
	}
	segment->p_paddr = segment->p_vaddr;
	return 0;
}

static int plan(struct move *move, size_t size)
{
	const struct image *image = move->image;
	const GElf_Shdr *section = &move->section->hdr;
	int err = 0;

	for (size_t i = 0; i < image->segments.count; i++) {
		if (image->segments.at[i].hdr.p_type == PT_LOAD)
			move->last = &image->segments.at[i];
	}
	if (!image->wide || !move->last)
		return fail(ENOTSUP, "can add a segment only to a loadable 64-bit file");
	move->segment = move->last->hdr;
	move->again = move->segment.p_offset == image->hdr.e_phoff &&
		      move->segment.p_offset < section->sh_offset &&
		      image->hdr.e_shoff < move->segment.p_offset &&
		      section->sh_offset + section->sh_size == image->bytes.size;
	move->segment_count = image->segments.count + !move->again;
	move->lead = align_up(move->segment_count * sizeof(Elf64_Phdr), BUNDLE_ALIGNMENT);
	if (!move->again)
		err = place_new_segment(move);
	move->segment.p_filesz = move->segment.p_memsz = move->lead + size;
	return err;
}

static bool moves(const struct move *move, uint64_t address)
{
	return address - move->section->hdr.sh_addr < move->section->hdr.sh_size;
}

static uint64_t new_address(const struct move *move, uint64_t address)
{
	uint64_t offset = address - move->section->hdr.sh_addr;

	return move->segment.p_vaddr + move->lead + offset +
	       (offset >= move->pivot ? move->growth : 0);
}

/* A pointer is in its record, or in a relative relocation's addend, or both. Counts them. */
static size_t move_pointers(const struct move *move, uint8_t *out)
{
	const struct image *image = move->image;
	const struct section *records = image_section(image, ".hipFatBinSegment");
	size_t found = 0;

	for (size_t at = 0; records && at + RECORD_SIZE <= records->hdr.sh_size;
	     at += RECORD_SIZE) {
		uint8_t *pointer = out + records->hdr.sh_offset + at + RECORD_POINTER;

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
			put_le(out + entry->addend_at, entry->addend_size,
			       new_address(move, entry->rela.r_addend));
			found++;
		}
	}
	return found;
}

static void move_symbols(const struct move *move, uint8_t *out)
{
	const struct image *image = move->image;

	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];
		uint64_t start = symbol->sym.st_value - move->section->hdr.sh_addr;

		if (symbol->section != move->section)
			continue;
		IMAGE_SET(image, out + symbol->at, Sym, st_value,
			  new_address(move, symbol->sym.st_value));
		if (start < move->pivot && start + symbol->sym.st_size >= move->pivot)
			IMAGE_SET(image, out + symbol->at, Sym, st_size,
				  symbol->sym.st_size + move->growth);
	}
}

static void put_segment(const struct image *image, uint8_t *record, const GElf_Phdr *hdr)
{
	IMAGE_SET(image, record, Phdr, p_type, hdr->p_type);
	IMAGE_SET(image, record, Phdr, p_flags, hdr->p_flags);
	IMAGE_SET(image, record, Phdr, p_offset, hdr->p_offset);
	IMAGE_SET(image, record, Phdr, p_vaddr, hdr->p_vaddr);
	IMAGE_SET(image, record, Phdr, p_paddr, hdr->p_paddr);
	IMAGE_SET(image, record, Phdr, p_filesz, hdr->p_filesz);
	IMAGE_SET(image, record, Phdr, p_memsz, hdr->p_memsz);
	IMAGE_SET(image, record, Phdr, p_align, hdr->p_align);
}

static void write_segment_table(const struct move *move, uint8_t *out)
{
	const struct image *image = move->image;
	uint8_t *record = out + move->segment.p_offset;

	for (size_t i = 0; i < image->segments.count; i++, record += sizeof(Elf64_Phdr)) {
		GElf_Phdr hdr = image->segments.at[i].hdr;

		if (hdr.p_type == PT_PHDR) {
			hdr.p_offset = move->segment.p_offset;
			hdr.p_vaddr = hdr.p_paddr = move->segment.p_vaddr;
			hdr.p_filesz = hdr.p_memsz = move->segment_count * sizeof(Elf64_Phdr);
		}
		put_segment(image, record, &hdr);
		if (&image->segments.at[i] == move->last) {
			record += move->again ? 0 : sizeof(Elf64_Phdr);
			put_segment(image, record, &move->segment);
		}
	}
	IMAGE_SET(image, out, Ehdr, e_phoff, move->segment.p_offset);
	IMAGE_SET(image, out, Ehdr, e_phnum, move->segment_count);
}

int host_move_section(const struct image *image, const struct section *section,
		      struct span contents, size_t pivot, struct gcnpatch_buffer *out)
{
	struct move move = { .image = image, .section = section, .pivot = pivot };
	size_t offset;
	int err = plan(&move, contents.size);

	if (err)
		return err;
	move.growth = contents.size - section->hdr.sh_size;
	if (!move_pointers(&move, out->data))
		return fail(
			ENOTSUP,
			"the bundle has to move, but no record in .hipFatBinSegment points at it");
	move_symbols(&move, out->data);

	offset = move.segment.p_offset + move.lead;
	IMAGE_SET(image, out->data + section->at, Shdr, sh_addr, move.segment.p_vaddr + move.lead);
	IMAGE_SET(image, out->data + section->at, Shdr, sh_offset, offset);
	IMAGE_SET(image, out->data + section->at, Shdr, sh_size, contents.size);
	memset(out->data + section->hdr.sh_offset, 0, section->hdr.sh_size);
	buffer_resize(out, out->size, offset + contents.size - out->size);
	write_segment_table(&move, out->data);
	memcpy(out->data + offset, contents.data, contents.size);
	return 0;
}
