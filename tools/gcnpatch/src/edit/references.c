#include "edit/carry.h"
#include "isa/reference.h"

/* The old code's references to what lies outside it, sorted in two ways. */
struct outward {
	VECTOR(struct reference) by_target;
	VECTOR(struct reference) by_distance; /* and then by target */
};

static int compare_targets(const void *left, const void *right)
{
	const struct reference *a = left, *b = right;

	return compare_u64(a->target, b->target);
}

static int compare_distances(const void *a, const void *b)
{
	return compare_u64(reference_distance(a), reference_distance(b));
}

static int compare_both(const void *a, const void *b)
{
	int order = compare_distances(a, b);

	return order ? order : compare_targets(a, b);
}

static struct outward outward_references(const struct kernel *kernel)
{
	AUTO_FREE struct program program = program_decode(kernel->isa.chip, kernel_code(kernel));
	AUTO_FREE struct references all = references_of(&program);
	struct outward outward = { 0 };

	for (size_t i = 0; i < all.list.count; i++) {
		if (all.list.at[i].target < kernel->public.size)
			continue;
		vector_push(&outward.by_target, all.list.at[i]);
		vector_push(&outward.by_distance, all.list.at[i]);
	}
	vector_sort(&outward.by_target, compare_targets);
	vector_sort(&outward.by_distance, compare_both);
	return outward;
}

static void outward_free(struct outward *outward)
{
	free(outward->by_target.at);
	free(outward->by_distance.at);
}

static bool has_old_target(const struct outward *old, const struct reference *reference)
{
	return vector_search(&old->by_target, reference, compare_targets);
}

/* Takes an element of by_distance. */
static bool shares_distance(const struct outward *old, const struct reference *reference)
{
	size_t i = reference - old->by_distance.at;

	return (i && !compare_distances(reference - 1, reference)) ||
	       (i + 1 < old->by_distance.count && !compare_distances(reference + 1, reference));
}

/*
 * Someone who adds instructions before a reference, in bytes or in a plain disassembly, leaves its
 * old distance standing. That distance tells which reference it was. But if it now leads to data
 * that the old code reached too, such as the next variable, either may be meant.
 */
static int recover_target(const struct edit *edit, const struct outward *old,
			  struct reference *reference)
{
	const struct reference *match =
		vector_search(&old->by_distance, reference, compare_distances);

	if (!match || vector_search(&old->by_distance, reference, compare_both))
		return 0;
	if (has_old_target(old, reference)) {
		warning(edit->request,
			"the s_getpc_b64 at offset 0x%zx has the distance of the old one at 0x%zx, but reaches another's data, and stays so: unless that is meant, write it with labels, as disasm does",
			reference->origin - 4, match->origin - 4);
		return 0;
	}
	if (shares_distance(old, match))
		return fail(
			EINVAL,
			"the s_getpc_b64 at offset 0x%zx has the distance of several old references: write it with labels, as disasm does",
			reference->origin - 4);
	warning(edit->request,
		"the s_getpc_b64 from offset 0x%zx has moved to 0x%zx: its distance was corrected to reach the same data",
		match->origin - 4, reference->origin - 4);
	reference->target = match->target;
	return 0;
}

static uint64_t moved_target(const struct kernel *kernel, const struct room *room, uint64_t target)
{
	if ((int64_t)target < (int64_t)kernel->public.size)
		return target;
	return target + (target < room->section_end ? room->delta : room->step);
}

static int carry_reference(const struct edit *edit, const struct room *room,
			   const struct outward *old, struct reference *reference,
			   struct gcnpatch_buffer *code)
{
	uint64_t target;
	int err = recover_target(edit, old, reference);

	if (err)
		return err;
	/* Longer code covers what used to follow it. Only the old code can tell which is meant. */
	if (reference->target < code->size && !has_old_target(old, reference))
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
	CLEANUP(outward_free) struct outward old = outward_references(edit->kernel);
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
