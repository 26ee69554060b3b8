/*
 * In unlinked objects and OpenCL 2.0 binaries, a relocation fills in a literal that holds a
 * placeholder until then. The Nth literal with some placeholder in the old code is taken to be
 * the Nth in the new.
 */
#include "edit/carry.h"
#include "elf/image.h"
#include "isa/insn.h"

#define DROPPED SIZE_MAX

struct literal {
	uint32_t value;
	size_t at;
	size_t rank, peers; /* it is the Nth, from 0, of so many with this value */
};

struct literals {
	VECTOR(struct literal) list; /* by value, then by offset */
};

struct carry {
	struct span old_code, new_code;
	struct literals old_literals, new_literals;
	uint64_t start; /* the r_offset of the code's first byte */
	const struct section *section;
	size_t dropped;
};

static int compare_values(const void *a, const void *b)
{
	return compare_u64(((const struct literal *)a)->value, ((const struct literal *)b)->value);
}

static int compare_literals(const void *left, const void *right)
{
	const struct literal *a = left, *b = right;

	return a->value != b->value ? compare_values(a, b) : compare_u64(a->at, b->at);
}

static struct literals literals_of(const struct chip *chip, struct span code)
{
	struct literals literals = { 0 };
	struct literal *list;
	struct insn insn;

	for (size_t at = 0; insn_decode(chip, code, at, &insn); at += insn.size) {
		size_t last = at + insn.size - insn.literal;

		if (insn.literal)
			vector_push(
				&literals.list,
				(struct literal){ .value = get32(code.data + last), .at = last });
	}
	vector_sort(&literals.list, compare_literals);
	list = literals.list.at;
	for (size_t first = 0, end = 0; first < literals.list.count; first = end) {
		while (end < literals.list.count && list[end].value == list[first].value)
			end++;
		for (size_t i = first; i < end; i++)
			list[i] = (struct literal){ list[i].value, list[i].at, i - first,
						    end - first };
	}
	return literals;
}

static int follow_literal(const struct carry *carry, const struct literal *old, size_t *at)
{
	const struct literal *peer = vector_search(&carry->new_literals.list, old, compare_values);

	if (peer && peer->peers != old->peers)
		return fail(
			EINVAL,
			"relocations fill in literals of value 0x%x, of which the old code has %zu and the new %zu: keep them all, in order, or none",
			old->value, old->peers, peer->peers);
	*at = peer ? (peer - peer->rank + old->rank)->at : DROPPED;
	return 0;
}

static int follow(const struct carry *carry, size_t *at)
{
	const struct literal key = { .value = get32(carry->old_code.data + *at), .at = *at };
	const struct literal *old =
		vector_search(&carry->old_literals.list, &key, compare_literals);

	if (old)
		return follow_literal(carry, old, at);
	if (key.value == S_NOP) { /* an earlier patch left it in the padding */
		*at = DROPPED;
		return 0;
	}
	if (span_holds(carry->new_code, *at, 4) && get32(carry->new_code.data + *at) == key.value)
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

	if (*at == DROPPED && old >= carry->new_code.size)
		*at = old;
	return err;
}

static bool is_ours(const struct carry *carry, const struct image *image,
		    const struct relocation *entry)
{
	if (image->hdr.e_type == ET_REL && entry->table->hdr.sh_info != carry->section->index)
		return false;
	return span_holds(carry->old_code, entry->rela.r_offset - carry->start, 4);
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
			memmove(out + entry->at - gap, image->bytes.data + entry->at, entry->size);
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

static bool has_relocations(const struct image *image)
{
	for (size_t i = 0; i < image->sections.count; i++) {
		unsigned int type = image->sections.at[i].hdr.sh_type;

		if (type == SHT_RELA || type == SHT_REL)
			return true;
	}
	return false;
}

int carry_relocations(const struct edit *edit, struct span code, struct gcnpatch_buffer *bytes)
{
	const struct kernel *kernel = edit->kernel;
	struct carry carry = { .old_code = kernel_code(kernel), .new_code = code };
	AUTO_IMAGE image = { 0 };
	int err = image_open(&image, span_of(bytes));

	if (!err && has_relocations(&image))
		err = image_load_tables(&image);
	if (err || !image.relocations.count)
		return err;
	carry.section = image_section_at(&image, kernel->at, code.size);
	if (!carry.section)
		return fail(EINVAL, "no section holds the code");
	carry.start = image_address(&image, carry.section, kernel->at);
	carry.old_literals = literals_of(kernel->isa.chip, carry.old_code);
	carry.new_literals = literals_of(kernel->isa.chip, carry.new_code);
	err = rewrite_tables(&carry, &image, bytes->data);
	free(carry.old_literals.list.at);
	free(carry.new_literals.list.at);
	if (!err && carry.dropped)
		warning(edit->request,
			"removed %zu relocations whose literals are not in the new code",
			carry.dropped);
	return err;
}
