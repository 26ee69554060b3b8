#include "edit/carry.h"

struct carry {
	const struct edit *edit;
	const struct room *room;
	const struct revision *revision;
	/* The old code's references to what lies outside it, sorted in two ways. */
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

static void find_outward(struct carry *carry)
{
	const struct trace *old = &carry->revision->old_trace;

	for (size_t i = 0; i < old->references.count; i++) {
		if (old->references.at[i].target < old->program->code.size)
			continue;
		vector_push(&carry->by_target, old->references.at[i]);
		vector_push(&carry->by_distance, old->references.at[i]);
	}
	vector_sort(&carry->by_target, compare_targets);
	vector_sort(&carry->by_distance, compare_both);
}

static void carry_free(struct carry *carry)
{
	free(carry->by_target.at);
	free(carry->by_distance.at);
}

static bool has_old_target(const struct carry *carry, const struct reference *reference)
{
	return vector_search(&carry->by_target, reference, compare_targets);
}

/* Takes an element of by_distance. */
static bool shares_distance(const struct carry *carry, const struct reference *reference)
{
	size_t i = reference - carry->by_distance.at;

	return (i && !compare_distances(reference - 1, reference)) ||
	       (i + 1 < carry->by_distance.count && !compare_distances(reference + 1, reference));
}

/*
 * Someone who adds instructions before a reference, in bytes or in a plain disassembly, leaves its
 * old distance standing. That distance tells which reference it was. But if it now leads to data
 * that the old code reached too, such as the next variable, either may be meant.
 */
static int recover_target(const struct carry *carry, struct reference *reference)
{
	const struct reference *match =
		vector_search(&carry->by_distance, reference, compare_distances);

	if (!match || vector_search(&carry->by_distance, reference, compare_both))
		return 0;
	/* It has moved with the reference that it starts from. */
	if (reference->chained && match->chained) {
		reference->origin = match->origin;
		reference->target = match->target;
	}
	if (reference->chained || match->chained)
		return 0;
	if (has_old_target(carry, reference)) {
		warning(carry->edit->request,
			"the s_getpc_b64 at offset 0x%zx has the distance of the old one at 0x%zx, but reaches another's data, and stays so: unless that is meant, write it with labels, as disasm does",
			(size_t)reference->origin - 4, (size_t)match->origin - 4);
		return 0;
	}
	if (shares_distance(carry, match))
		return fail(
			EINVAL,
			"the s_getpc_b64 at offset 0x%zx has the distance of several old references: write it with labels, as disasm does",
			(size_t)reference->origin - 4);
	warning(carry->edit->request,
		"the s_getpc_b64 from offset 0x%zx has moved to 0x%zx: its distance was corrected to reach the same data",
		(size_t)match->origin - 4, (size_t)reference->origin - 4);
	reference->target = match->target;
	return 0;
}

static uint64_t moved(const struct carry *carry, uint64_t place)
{
	if ((int64_t)place < (int64_t)carry->edit->kernel->public.size)
		return place;
	return place + (place < carry->room->section_end ? carry->room->delta : carry->room->step);
}

static int set_distance(const struct carry *carry, const struct reference *reference,
			uint64_t distance)
{
	if (reference_set(carry->revision->source->code.data, reference, distance))
		return 0;
	return fail(ERANGE, "the instruction at offset 0x%zx would no longer reach its target",
		    reference->at);
}

/* Longer code covers what used to follow it, so an offset alone does not tell which is meant. */
static bool is_outside(const struct carry *carry, uint64_t place)
{
	const struct source *source = carry->revision->source;

	return place >= source->code.size || offsets_have(&source->foreign.targets, place) ||
	       has_old_target(carry, &(struct reference){ .target = place });
}

static int carry_reference(const struct carry *carry, const struct reference *written)
{
	const struct source *source = carry->revision->source;
	bool outward = offsets_have(&source->outward, written->at);
	bool inward = offsets_have(&source->inward, written->at);
	struct reference meant = *written;
	int err = 0;

	if (reference_is_placeholder(written))
		return 0;
	if (!outward && !inward)
		err = recover_target(carry, &meant);
	if (!inward && (outward || is_outside(carry, meant.target)))
		meant.target = moved(carry, meant.target);
	if (meant.chained && (meant.origin >= source->code.size ||
			      offsets_have(&source->foreign.targets, meant.origin)))
		meant.origin = moved(carry, meant.origin);
	return err ? err : set_distance(carry, written, reference_distance(&meant));
}

/* If the new code has this inner distance unchanged, although its ends have moved apart. */
static bool is_stale(const struct moves *moves, const struct reference *old,
		     const struct reference *new, uint64_t *distance)
{
	uint64_t origin = old->chained ? old->origin : new->origin, target = old->target;

	if (reference_distance(new) != reference_distance(old) || target == moves->old_tail ||
	    !moves_follow(moves, &target))
		return false;
	if (old->chained && !moves_follow(moves, &origin))
		return false;
	*distance = target - origin;
	return *distance != reference_distance(new);
}

/* The same for distances within the code, if they were given as numbers. */
static int recover_inward(const struct carry *carry)
{
	const struct revision *revision = carry->revision;
	const struct moves *moves = carry->edit->moves;
	int err = 0;

	for (size_t i = 0; i < revision->old_trace.references.count && !err; i++) {
		const struct reference *old = &revision->old_trace.references.at[i], *new;
		uint64_t at = old->at, distance;

		if (old->target >= revision->old.code.size || reference_is_placeholder(old) ||
		    (old->chained && old->origin >= revision->old.code.size))
			continue;
		moves_follow(moves, &at);
		new = trace_reference_at(&revision->new_trace, at);
		if (!new || offsets_have(&revision->source->inward, at) ||
		    offsets_have(&revision->source->outward, at) ||
		    !is_stale(moves, old, new, &distance))
			continue;
		warning(carry->edit->request,
			"the target of the reference at offset 0x%zx has moved: its distance was corrected",
			new->at);
		err = set_distance(carry, new, distance);
	}
	return err;
}

/* Labels could have put a branch there on purpose, so this is no more than a warning. */
static void warn_of_stale_branches(const struct carry *carry)
{
	const struct revision *revision = carry->revision;

	for (size_t i = 0; i < revision->old.insns.count; i++) {
		const struct insn *old = &revision->old.insns.at[i], *new;
		uint64_t at = old->at, distance;
		struct reference was, is;

		if (!insn_has_target(old) || insn_target(old) >= revision->old.code.size ||
		    !trace_reaches(&revision->old_trace, old) ||
		    !moves_follow(carry->edit->moves, &at))
			continue;
		new = program_find(&revision->new, at);
		if (!new || new->word != old->word)
			continue;
		was = reference_of_branch(old);
		is = reference_of_branch(new);
		if (is_stale(carry->edit->moves, &was, &is, &distance)) {
			warning(carry->edit->request,
				"the branch at offset 0x%zx has its old distance, but its old target has moved: unless that is meant, write it with labels, as disasm does",
				new->at);
			return;
		}
	}
}

static int carry_branches(const struct carry *carry)
{
	const struct offsets *branches = &carry->revision->source->foreign.branches;
	int err = 0;

	for (size_t i = 0; i < branches->count && !err; i++) {
		const struct insn *insn = program_find(&carry->revision->new, branches->at[i]);
		struct reference branch;

		if (!insn)
			continue;
		branch = reference_of_branch(insn);
		err = set_distance(carry, &branch, moved(carry, branch.target) - branch.origin);
	}
	return err;
}

/* Whoever writes such a use anew knows the new code, but not where --grow puts the rest. */
static int check_escape(const struct carry *carry, const struct escape *escape)
{
	const struct edit *edit = carry->edit;
	bool inherited = carry->revision->old_trace.escapes.count;
	bool moves =
		(inherited && !edit->moves->none) || (!escape->inward && carry->room->moves_apart);

	if (!moves && (inherited || escape->inward))
		return 0;
	error_set("the instruction at offset 0x%zx of the new code %s", escape->at,
		  escape->inward ? "jumps to an address that is computed at run time" :
				   "uses the program counter in a way that cannot be followed");
	if (moves && !edit->trust_pc)
		return fail(
			EINVAL,
			"%s, and code moves: keep each instruction in its place or, once you have made sure that it reaches its target, add --trust-pc",
			gcnpatch_error());
	warning(edit->request, "%s: check that it reaches its target", gcnpatch_error());
	return 0;
}

int carry_references(const struct edit *edit, const struct room *room,
		     const struct revision *revision)
{
	CLEANUP(carry_free)
	struct carry carry = { .edit = edit, .room = room, .revision = revision };
	const struct trace *trace = &revision->new_trace;
	int err = 0;

	find_outward(&carry);
	for (size_t i = 0; i < trace->escapes.count && !err; i++)
		err = check_escape(&carry, &trace->escapes.at[i]);
	for (size_t i = 0; i < trace->references.count && !err; i++)
		err = carry_reference(&carry, &trace->references.at[i]);
	if (!err && !edit->moves->none)
		err = recover_inward(&carry);
	if (!err && !edit->moves->none && !revision->source->from_listing)
		warn_of_stale_branches(&carry);
	return err ? err : carry_branches(&carry);
}
