#include "format/relayout.h"

#include "elf/symbols.h"
#include "format/labels.h"
#include "isa/moves.h"
#include "isa/trace.h"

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
	struct offsets relocated; /* in the file: what a linker fills in */
	size_t skip, skip_end;	  /* the code that is about to be replaced */
	bool moves_apart;	  /* some distance between code and data, or other code, changes */
};

static bool is_padding(struct span bytes)
{
	for (size_t at = 0; span_holds(bytes, at, 4); at += 4) {
		if (get32(bytes.data + at) != S_NOP && get32(bytes.data + at) != S_CODE_END)
			return false;
	}
	return true;
}

static bool is_relocated(const struct rebase *rebase, size_t offset)
{
	return offsets_have(&rebase->relocated, offset);
}

/* Both ends are offsets in the file, as seen from the section. */
static uint64_t new_distance(const struct rebase *rebase, uint64_t from, uint64_t to)
{
	const struct section *section = rebase->section;
	uint64_t bias = image_base(rebase->shift->image, section) - section->hdr.sh_offset;

	return shift_address(rebase->shift, section, to + bias) -
	       shift_address(rebase->shift, section, from + bias);
}

/* The reference counts from "base" in the file. */
static int rebase_reference(const struct rebase *rebase, size_t base,
			    const struct reference *reference, const char *what)
{
	uint64_t origin = base + reference->origin, target = base + reference->target;
	uint64_t inner = target - rebase->skip, distance;
	/* The end of an instruction moves with it, even where that is the end of the section. */
	uint64_t back = reference->chained ? 0 : 1;
	int err = 0;

	if (is_relocated(rebase, base + reference->low.at) && reference->low.kind)
		return 0;
	if (rebase->section == rebase->shift->section && inner &&
	    inner < rebase->skip_end - rebase->skip) {
		err = follow_inbound(rebase->edit, &inner);
		distance = new_distance(rebase, origin - back, rebase->skip) - back + inner;
	} else {
		distance = new_distance(rebase, origin - back, target) - back;
	}
	if (err || reference_set(rebase->out + base, reference, distance))
		return err;
	return fail(ERANGE, "the %s at offset %zu would no longer reach its target", what,
		    rebase->edit->kernel->layer->position + base + reference->at);
}

static int rebase_branch(const struct rebase *rebase, size_t base, const struct insn *insn)
{
	const struct reference reference = reference_of_branch(insn);

	return rebase_reference(rebase, base, &reference, "branch");
}

static int check_escape(const struct rebase *rebase, size_t at)
{
	if (!rebase->moves_apart)
		return 0;
	error_set(
		"code has to move, and the instruction at offset %zu of the file uses the program counter in a way that cannot be followed",
		rebase->edit->kernel->layer->position + at);
	if (!rebase->edit->trust_pc)
		return fail(
			EINVAL,
			"%s: keep the code's size, or add --trust-pc if that instruction reaches nothing beyond the patched code",
			gcnpatch_error());
	warning(rebase->edit->request, "%s", gcnpatch_error());
	return 0;
}

/*
 * What lies between a symbol's end and the next one may be a stripped function, or data. The
 * instructions of a reference are unmistakable there, but a branch is just the float -1.0x.
 */
static int rebase_traced(const struct rebase *rebase, size_t base, struct span code, size_t size)
{
	AUTO_FREE struct program program = program_decode(rebase->edit->kernel->isa.chip, code);
	const struct foreign foreign = { .around = rebase->shift->image->bytes, .at = base };
	AUTO_TRACE trace = trace_program(&program, &foreign);
	int err = 0;

	for (size_t i = 0; i < trace.escapes.count && !err; i++) {
		if (!trace.escapes.at[i].inward)
			err = check_escape(rebase, base + trace.escapes.at[i].at);
	}
	for (size_t i = 0; i < trace.references.count && !err; i++)
		err = rebase_reference(rebase, base, &trace.references.at[i], "reference");
	for (size_t i = 0; i < program.insns.count && !err; i++) {
		const struct insn *insn = &program.insns.at[i];

		if (insn_has_target(insn) &&
		    (insn->at < size ? trace_is_code(&trace, insn) : trace_reaches(&trace, insn)))
			err = rebase_branch(rebase, base, insn);
	}
	return err;
}

/* Most code neither reads the program counter nor branches out, and needs no more than a look. */
static bool is_self_contained(const struct chip *chip, struct span code)
{
	struct insn insn;

	for (size_t at = 0; insn_decode(chip, code, at, &insn); at += insn.size) {
		enum pc_use use = insn_pc_use(chip, &insn);

		if (use == PC_GET || use == PC_ADD || use == PC_CALL ||
		    (insn_has_target(&insn) && insn_target(&insn) >= code.size))
			return false;
	}
	return true;
}

/* Three words of it stay, which the last instruction may own. */
static struct span without_padding(struct span code)
{
	size_t end = code.size;

	while (end % 4 == 0 && end && is_padding(span_at(code.data + end - 4, 4)))
		end -= 4;
	return span_at(code.data, MIN(code.size, end + 12));
}

static int rebase_range(const struct rebase *rebase, const struct mark *mark, size_t end)
{
	struct span code = span_at(rebase->shift->image->bytes.data, end);
	size_t symbol_end = mark->size ? mark->at + MIN(mark->size, end - mark->at) : end;
	size_t at = mark->at + kernel_header_size(span_from(code, mark->at));

	if (mark->data)
		at = symbol_end;
	if (at >= rebase->skip && at < rebase->skip_end)
		at = rebase->skip_end;
	if (at >= end)
		return 0;
	code = without_padding(span_from(code, at));
	if (is_self_contained(rebase->edit->kernel->isa.chip, code))
		return 0;
	return rebase_traced(rebase, at, code, symbol_end - MIN(at, symbol_end));
}

/* Of marks at one offset the last counts, so that is the one which says the most. */
static int compare_marks(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return a->at != b->at ? compare_u64(a->at, b->at) : compare_u64(a->size, b->size);
}

/* A kernel may lack a type, but then it is global and aligned. */
static bool is_label(const struct symbol *symbol)
{
	unsigned int type = GELF_ST_TYPE(symbol->sym.st_info);

	return type == STT_SECTION ||
	       (type == STT_NOTYPE && (GELF_ST_BIND(symbol->sym.st_info) == STB_LOCAL ||
				       symbol->sym.st_value % KERNEL_ALIGNMENT));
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
	if (rebase->section == rebase->shift->section && rebase->skip_end)
		vector_push(&marks,
			    (struct mark){ rebase->skip, rebase->skip_end - rebase->skip, false });
	vector_sort(&marks, compare_marks);
	for (size_t i = 0, next; i < marks.count && !err; i = next) {
		while (i + 1 < marks.count && marks.at[i + 1].at == marks.at[i].at)
			i++;
		/* A function with a size is traced whole, whatever symbols lie in it. */
		for (next = i + 1; next < marks.count && !marks.at[next].data; next++) {
			if (marks.at[next].at - marks.at[i].at >= marks.at[i].size)
				break;
		}
		err = rebase_range(rebase, &marks.at[i],
				   next < marks.count ? marks.at[next].at :
							hdr->sh_offset + hdr->sh_size);
	}
	return err;
}

static void rebase_descriptors(struct rebase *rebase)
{
	const struct image *image = rebase->shift->image;

	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];
		size_t at;

		if (!symbol_is_descriptor(symbol) ||
		    !image_locate(image, symbol, DESCRIPTOR_SIZE, &at) ||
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
	return section_is_code(shift->section) ||
	       (shift->image->hdr.e_type != ET_REL && shift->section->hdr.sh_flags & SHF_ALLOC);
}

/* Whether code or data lies on both sides of the pivot. */
static bool moves_apart(const struct shift *shift)
{
	const struct section *resized = shift->section;
	bool before = section_is_code(resized),
	     behind = before && shift->pivot < resized->hdr.sh_size;

	for (size_t i = 0; i < shift->image->sections.count; i++) {
		const struct section *section = &shift->image->sections.at[i];
		const GElf_Shdr *hdr = &section->hdr;

		if (section == resized || shift->image->hdr.e_type == ET_REL || !hdr->sh_size ||
		    !(hdr->sh_flags & SHF_ALLOC) || !strcmp(section->name, ".relro_padding") ||
		    (hdr->sh_type != SHT_PROGBITS && hdr->sh_type != SHT_NOBITS))
			continue;
		before |= hdr->sh_addr < resized->hdr.sh_addr;
		behind |= hdr->sh_addr > resized->hdr.sh_addr;
	}
	return shift->delta && moves_code(shift) && before && behind;
}

int relayout(const struct edit *edit, const struct shift *shift, struct gcnpatch_buffer *bytes)
{
	const struct image *image = shift->image;
	struct rebase rebase = { .edit = edit, .shift = shift, .out = bytes->data };
	int err = 0;

	/* A note is resized when the new code is in place, and that then counts like any other. */
	if (shift->section->hdr.sh_type != SHT_NOTE) {
		rebase.skip = edit->kernel->at;
		rebase.skip_end = rebase.skip + edit->kernel->public.size;
	}
	rebase.moves_apart = moves_apart(shift);
	find_relocated(&rebase);
	rebase_descriptors(&rebase);
	for (size_t i = 0; i < image->sections.count && !err; i++) {
		rebase.section = &image->sections.at[i];
		/* Without addresses, code in other sections has no distance to this one. */
		if (image->hdr.e_type == ET_REL && rebase.section != shift->section)
			continue;
		if (section_is_code(rebase.section) && image_contents(image, rebase.section).size)
			err = rebase_section(&rebase);
	}
	free(rebase.relocated.at);
	if (err)
		return err;
	if (shift->delta && moves_code(shift) &&
	    (image_section(image, ".debug_line") || image_section(image, ".eh_frame")))
		warning(edit->request,
			"code has moved, but its debug and unwind information has not");
	shift_apply(shift, bytes);
	return 0;
}

/* Whether the next symbol lies so far behind the kernel, with only padding on the way. */
static bool has_slack(const struct image *image, const struct section *section, size_t end,
		      size_t growth)
{
	size_t next = SIZE_MAX, at;

	for (size_t i = 0; i < image->symbols.count; i++) {
		if (image->symbols.at[i].section == section &&
		    image_locate(image, &image->symbols.at[i], 0, &at) && at >= end)
			next = MIN(next, at);
	}
	return next != SIZE_MAX && next - end >= growth &&
	       is_padding(span_at(image->bytes.data + end, growth));
}

static void take_slack(const struct shift *shift, size_t growth, uint8_t *out)
{
	const struct image *image = shift->image;
	uint64_t end = image_base(image, shift->section) + shift->pivot;

	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i];

		if (symbol->section == shift->section && symbol->sym.st_size &&
		    symbol->sym.st_value + symbol->sym.st_size == end)
			IMAGE_SET(image, out + symbol->at, Sym, st_size,
				  symbol->sym.st_size + growth);
	}
}

int relayout_make_room(const struct edit *edit, size_t growth, struct gcnpatch_buffer *bytes,
		       struct room *room)
{
	const struct kernel *kernel = edit->kernel;
	size_t end = kernel->at + kernel->public.size;
	AUTO_IMAGE image = { 0 };
	const struct section *section;
	struct shift shift;
	int err = image_read(&image, kernel->layer->bytes);

	if (err)
		return err;
	section = image_section_at(&image, kernel->at, kernel->public.size);
	if (!section)
		return fail(EINVAL, "no section holds the code");
	room->section_end = section->hdr.sh_offset + section->hdr.sh_size - kernel->at;
	room->delta = room->section_end > kernel->public.size ? align_up(growth, KERNEL_ALIGNMENT) :
								growth;
	/* The padding behind the code is all the room that such an object has. */
	if (kernel->layer->pinned && has_slack(&image, section, end, growth))
		room->delta = 0;
	err = shift_plan(&shift, &image, section, end, room->delta);
	if (err)
		return err;
	shift.padding = room->delta - MIN(growth, room->delta);
	room->step = shift.step;
	room->moves_apart = moves_apart(&shift);
	err = relayout(edit, &shift, bytes);
	if (err)
		return err;
	if (growth > room->delta)
		take_slack(&shift, growth, bytes->data);
	fill_with_nops(bytes->data + end, room->delta);
	return edit->moves->none ? 0 : labels_follow(edit, &shift, bytes->data);
}
