/*
 * In unlinked objects and OpenCL 2.0 binaries, a relocation fills in a literal that holds a
 * placeholder until then. The Nth literal with some placeholder in the old code is taken to be
 * the Nth in the new.
 */
#include "edit/carry.h"
#include "elf/image.h"
#include "isa/insn.h"

#define DROPPED SIZE_MAX

struct offsets {
	VECTOR(size_t) list;
};

struct carry {
	struct program old, new;
	uint64_t start; /* the r_offset of the code's first byte */
	const struct section *section;
	size_t dropped;
};

static struct offsets literals_with(const struct program *program, uint32_t value)
{
	struct offsets offsets = { 0 };

	for (size_t i = 0; i < program->insns.count; i++) {
		const struct insn *insn = &program->insns.at[i];
		size_t at = insn->at + insn->size - 4;

		if (insn->literal && get32(program->code.data + at) == value)
			vector_push(&offsets.list, at);
	}
	return offsets;
}

static int follow(const struct carry *carry, size_t *at)
{
	uint32_t value = get32(carry->old.code.data + *at);
	AUTO_FREE struct offsets old = literals_with(&carry->old, value);
	AUTO_FREE struct offsets new = literals_with(&carry->new, value);

	for (size_t i = 0; i < old.list.count; i++) {
		if (old.list.at[i] != *at)
			continue;
		if (new.list.count &&new.list.count != old.list.count)
			return fail(
				EINVAL,
				"relocations fill in literals of value 0x%x, of which the old code has %zu and the new %zu: keep them all, in order, or none",
				value, old.list.count, new.list.count);
		*at = new.list.count ? new.list.at[i] : DROPPED;
		return 0;
	}
	if (value == S_NOP) { /* an earlier patch left it in the padding */
		*at = DROPPED;
		return 0;
	}
	if (span_holds(carry->new.code, *at, 4) && get32(carry->new.code.data + *at) == value)
		return 0;
	return fail(
		EINVAL,
		"a relocation fills in the word at offset 0x%zx, which is no literal: keep it in place",
		*at);
}

/* In the padding a relocation does no harm, and leaving it keeps the bytes outside the kernel. */
static int place(const struct carry *carry, size_t *at)
{
	size_t old = *at;
	int err = follow(carry, at);

	if (*at == DROPPED && old >= carry->new.code.size)
		*at = old;
	return err;
}

static bool is_ours(const struct carry *carry, const struct image *image,
		    const struct relocation *entry)
{
	if (image->hdr.e_type == ET_REL && entry->table->hdr.sh_info != carry->section->index)
		return false;
	return span_holds(carry->old.code, entry->rela.r_offset - carry->start, 4);
}

/* Later entries of a table close the gap that a dropped one leaves. */
static int rewrite_tables(struct carry *carry, const struct image *image, uint8_t *out)
{
	size_t gap = 0;

	for (size_t i = 0; i < image->relocations.count; i++) {
		const struct relocation *entry = &image->relocations.at[i];
		size_t at = entry->rela.r_offset - carry->start;
		bool ours = is_ours(carry, image, entry);
		int err = ours ? place(carry, &at) : 0;

		if (err)
			return err;
		if (entry->at == entry->table->hdr.sh_offset)
			gap = 0;
		if (!ours || at != DROPPED) {
			memcpy(out + entry->at - gap, image->bytes.data + entry->at, entry->size);
			IMAGE_SET(image, out + entry->at - gap, Rel, r_offset, carry->start + at);
			continue;
		}
		if (image->hdr.e_type != ET_REL)
			return fail(EINVAL,
				    "the new code lacks a literal that the loader fills in");
		gap += entry->size;
		carry->dropped++;
		IMAGE_SET(image, out + entry->table->at, Shdr, sh_size,
			  entry->table->hdr.sh_size - gap);
	}
	return 0;
}

int carry_relocations(const struct edit *edit, struct span code, struct gcnpatch_buffer *bytes)
{
	const struct kernel *kernel = edit->kernel;
	struct carry carry = { 0 };
	AUTO_IMAGE image = { 0 };
	int err = image_snapshot(&image, span_of(bytes));

	if (err || !image.relocations.count)
		return err;
	carry.section = image_section_at(&image, kernel->at, code.size);
	if (!carry.section)
		return fail(EINVAL, "no section holds the code");
	carry.start = image_base(&image, carry.section) + kernel->at - carry.section->hdr.sh_offset;
	carry.old = program_decode(kernel->isa.chip, kernel_code(kernel));
	carry.new = program_decode(kernel->isa.chip, code);
	err = rewrite_tables(&carry, &image, bytes->data);
	free(carry.old.insns.at);
	free(carry.new.insns.at);
	if (!err && carry.dropped)
		warning(edit->request,
			"removed %zu relocations whose literals are not in the new code",
			carry.dropped);
	return err;
}
