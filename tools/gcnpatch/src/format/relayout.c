#include "format/relayout.h"

#include "isa/reference.h"

#define KERNEL_ALIGNMENT 256

/* Where a symbol starts something new in a section of code. */
struct mark {
	size_t at;     /* in the file */
	uint64_t size; /* 0: up to the next mark */
	bool data;
};

struct rebase {
	const struct edit *edit;
	const struct shift *shift;
	const struct section *section;
	uint8_t *out;
	VECTOR(size_t) relocated; /* sorted offsets in the file, which a linker fills in */
	size_t skip;		  /* the offset of code that is about to be replaced */
};

bool is_descriptor(const struct symbol *symbol)
{
	size_t length = strlen(symbol->name);

	return symbol->section && length > 3 && !strcmp(symbol->name + length - 3, ".kd");
}

static int compare_offsets(const void *a, const void *b)
{
	return compare_u64(*(const size_t *)a, *(const size_t *)b);
}

static bool is_relocated(const struct rebase *rebase, size_t offset)
{
	return vector_search(&rebase->relocated, &offset, compare_offsets);
}

/* Both ends are offsets in the file, as seen from the section. */
static uint64_t new_distance(const struct rebase *rebase, uint64_t from, uint64_t to)
{
	const struct section *section = rebase->section;
	uint64_t bias = image_base(rebase->shift->image, section) - section->hdr.sh_offset;

	return shift_address(rebase->shift, section, to + bias) -
	       shift_address(rebase->shift, section, from + bias);
}

static int rebase_getpc(const struct rebase *rebase, struct span code, const struct insn *insn)
{
	struct reference reference;

	if (!reference_decode(rebase->edit->kernel->isa.chip, code, insn, &reference)) {
		warning(rebase->edit->request,
			"cannot follow the s_getpc_b64 at offset %zu: check that it still reaches its data",
			rebase->edit->kernel->layer->position + insn->at);
		return 0;
	}
	if (is_relocated(rebase, reference.low.at + 4) ||
	    reference_set(rebase->out, &reference,
			  new_distance(rebase, reference.origin, reference.target)))
		return 0;
	return fail(ERANGE, "the reference at offset %zu has no room for a longer distance",
		    rebase->edit->kernel->layer->position + insn->at);
}

static int rebase_branch(const struct rebase *rebase, const struct insn *insn)
{
	int64_t words = (int64_t)new_distance(rebase, insn->at, insn_target(insn)) / 4 - 1;

	if (is_relocated(rebase, insn->at))
		return 0;
	if (words < INT16_MIN || words > INT16_MAX)
		return fail(ERANGE, "the branch at offset %zu would no longer reach its target",
			    rebase->edit->kernel->layer->position + insn->at);
	put_le(rebase->out + insn->at, 2, words);
	return 0;
}

/*
 * What lies between a symbol's end and the next one may be a stripped function, or data. The
 * three instructions of a reference are unmistakable there, but a branch is just the float -1.0x.
 */
static int rebase_range(const struct rebase *rebase, const struct mark *mark, size_t end)
{
	const struct kernel *kernel = rebase->edit->kernel;
	struct span code = span_at(rebase->shift->image->bytes.data, end);
	size_t symbol_end = mark->size ? mark->at + MIN(mark->size, end - mark->at) : end;
	size_t at = mark->at + kernel_header_size(span_from(code, mark->at));
	struct insn insn;
	int err = 0;

	if (mark->data)
		at = symbol_end;
	else if (at == rebase->skip)
		at += kernel->public.size;
	for (; !err && insn_decode(kernel->isa.chip, code, at, &insn); at += insn.size) {
		if (insn_is_getpc(kernel->isa.chip, &insn))
			err = rebase_getpc(rebase, code, &insn);
		else if (insn_has_target(&insn) && at < symbol_end)
			err = rebase_branch(rebase, &insn);
	}
	return err;
}

/* Of marks at one offset the last counts, so that is the one which says the most. */
static int compare_marks(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return a->at != b->at ? compare_u64(a->at, b->at) : compare_u64(a->size, b->size);
}

static bool is_code(const struct section *section)
{
	return section && section->hdr.sh_flags & SHF_EXECINSTR;
}

static bool is_label(const struct symbol *symbol)
{
	return GELF_ST_TYPE(symbol->sym.st_info) == STT_SECTION ||
	       symbol->sym.st_info == GELF_ST_INFO(STB_LOCAL, STT_NOTYPE);
}

static int rebase_section(struct rebase *rebase)
{
	const struct image *image = rebase->shift->image;
	const GElf_Shdr *hdr = &rebase->section->hdr;
	AUTO_FREE VECTOR(struct mark) marks = { 0 };
	int err = 0;

	vector_push(&marks, (struct mark){ .at = hdr->sh_offset });
	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];
		struct mark mark = { .size = symbol->sym.st_size };

		mark.data = GELF_ST_TYPE(symbol->sym.st_info) == STT_OBJECT;
		if (symbol->section == rebase->section && !is_label(symbol) &&
		    image_locate(image, symbol, 0, &mark.at))
			vector_push(&marks, mark);
	}
	vector_sort(&marks, compare_marks);
	for (size_t i = 0; i < marks.count && !err; i++)
		err = rebase_range(rebase, &marks.at[i],
				   i + 1 < marks.count ? marks.at[i + 1].at :
							 hdr->sh_offset + hdr->sh_size);
	return err;
}

static void rebase_descriptors(struct rebase *rebase)
{
	const struct image *image = rebase->shift->image;

	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];
		size_t at;

		if (!is_descriptor(symbol) || !image_locate(image, symbol, DESCRIPTOR_SIZE, &at) ||
		    is_relocated(rebase, at + ENTRY_DISTANCE))
			continue;
		rebase->section = symbol->section;
		put_le(rebase->out + at + ENTRY_DISTANCE, 8,
		       new_distance(rebase, at,
				    at + get64(image->bytes.data + at + ENTRY_DISTANCE)));
	}
}

static void find_relocated(struct rebase *rebase)
{
	const struct image *image = rebase->shift->image;

	for (size_t i = 0; i < image->relocations.count && image->hdr.e_type == ET_REL; i++) {
		const struct relocation *entry = &image->relocations.at[i];
		size_t index = entry->table->hdr.sh_info;

		if (index < image->sections.count)
			vector_push(&rebase->relocated,
				    image->sections.at[index].hdr.sh_offset + entry->rela.r_offset);
	}
	vector_sort(&rebase->relocated, compare_offsets);
}

static bool moves_code(const struct shift *shift)
{
	return is_code(shift->section) ||
	       (shift->image->hdr.e_type != ET_REL && shift->section->hdr.sh_flags & SHF_ALLOC);
}

int relayout(const struct edit *edit, const struct shift *shift, struct gcnpatch_buffer *bytes)
{
	const struct image *image = shift->image;
	struct rebase rebase = { .edit = edit, .shift = shift, .out = bytes->data };
	int err = 0;

	rebase.skip = is_code(shift->section) ? edit->kernel->at : SIZE_MAX;
	find_relocated(&rebase);
	rebase_descriptors(&rebase);
	for (size_t i = 0; i < image->sections.count && !err; i++) {
		rebase.section = &image->sections.at[i];
		/* Without addresses, code in other sections has no distance to this one. */
		if (image->hdr.e_type == ET_REL && rebase.section != shift->section)
			continue;
		if (is_code(rebase.section) && image_contents(image, rebase.section).size)
			err = rebase_section(&rebase);
	}
	free(rebase.relocated.at);
	if (err)
		return err;
	if (moves_code(shift) &&
	    (image_section(image, ".debug_line") || image_section(image, ".eh_frame")))
		warning(edit->request,
			"code has moved, but its debug and unwind information has not");
	shift_apply(shift, bytes);
	return 0;
}

int relayout_make_room(const struct edit *edit, size_t growth, struct gcnpatch_buffer *bytes,
		       struct room *room)
{
	const struct kernel *kernel = edit->kernel;
	size_t end = kernel->at + kernel->public.size;
	AUTO_IMAGE image = { 0 };
	const struct section *section;
	struct shift shift;
	int err = image_snapshot(&image, span_of(bytes));

	if (err)
		return err;
	section = image_section_at(&image, kernel->at, kernel->public.size);
	if (!section)
		return fail(EINVAL, "no section holds the code");
	room->section_end = section->hdr.sh_offset + section->hdr.sh_size - kernel->at;
	room->delta = room->section_end > kernel->public.size ? align_up(growth, KERNEL_ALIGNMENT) :
								growth;
	err = shift_plan(&shift, &image, section, end, room->delta);
	if (err)
		return err;
	shift.padding = room->delta - growth;
	room->step = shift.step;
	err = relayout(edit, &shift, bytes);
	if (!err)
		fill_with_nops(bytes->data + end, room->delta);
	return err;
}
