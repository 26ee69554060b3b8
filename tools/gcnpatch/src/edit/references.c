#include "edit/carry.h"
#include "isa/reference.h"

/* The old code's references to what lies outside it. */
static struct references outward_references(const struct kernel *kernel)
{
	AUTO_FREE struct program program = program_decode(kernel->isa.chip, kernel_code(kernel));
	struct references references = references_of(&program);
	size_t kept = 0;

	for (size_t i = 0; i < references.list.count; i++) {
		if (references.list.at[i].target >= kernel->public.size)
			references.list.at[kept++] = references.list.at[i];
	}
	references.list.count = kept;
	return references;
}

static bool reaches(const struct references *references, uint64_t target)
{
	for (size_t i = 0; i < references->list.count; i++) {
		if (references->list.at[i].target == target)
			return true;
	}
	return false;
}

/*
 * Someone who adds instructions before a reference, in bytes or in a plain disassembly, leaves its
 * old distance standing. That distance tells which reference it was.
 */
static int recover_target(const struct edit *edit, const struct references *old,
			  struct reference *reference)
{
	const struct reference *match = NULL;

	for (size_t i = 0; i < old->list.count; i++) {
		if (reference_distance(&old->list.at[i]) != reference_distance(reference))
			continue;
		if (match)
			return fail(
				EINVAL,
				"the s_getpc_b64 at offset 0x%zx has the distance of several old references: write it with labels, as disasm does",
				reference->origin - 4);
		match = &old->list.at[i];
	}
	if (match) {
		warning(edit->request,
			"the s_getpc_b64 from offset 0x%zx has moved to 0x%zx: its distance was corrected to reach the same data",
			match->origin - 4, reference->origin - 4);
		reference->target = match->target;
	}
	return 0;
}

static uint64_t moved_target(const struct kernel *kernel, const struct room *room, uint64_t target)
{
	if ((int64_t)target < (int64_t)kernel->public.size)
		return target;
	return target + (target < room->section_end ? room->delta : room->step);
}

static int carry_reference(const struct edit *edit, const struct room *room,
			   const struct references *old, struct reference *reference,
			   struct gcnpatch_buffer *code)
{
	uint64_t target;
	int err = reaches(old, reference->target) ? 0 : recover_target(edit, old, reference);

	if (err)
		return err;
	/* Longer code covers what used to follow it. Only the old code can tell which is meant. */
	if (reference->target < code->size && !reaches(old, reference->target))
		return 0;
	target = moved_target(edit->kernel, room, reference->target);
	if (reference_set(code->data, reference, target - reference->origin))
		return 0;
	return fail(ERANGE, "the reference at offset 0x%zx has no room for a longer distance",
		    reference->origin - 4);
}

int carry_references(const struct edit *edit, const struct room *room, struct gcnpatch_buffer *code)
{
	const struct chip *chip = edit->kernel->isa.chip;
	AUTO_FREE struct references old = outward_references(edit->kernel);
	AUTO_FREE struct program program = program_decode(chip, span_of(code));
	int err = 0;

	for (size_t i = 0; i < program.insns.count && !err; i++) {
		const struct insn *insn = &program.insns.at[i];
		struct reference reference;

		if (reference_decode(chip, program.code, insn, &reference))
			err = carry_reference(edit, room, &old, &reference, code);
		else if (insn_is_getpc(chip, insn))
			warning(edit->request,
				"cannot follow the s_getpc_b64 at offset 0x%zx of the new code: check that it reaches its data",
				insn->at);
	}
	return err;
}
