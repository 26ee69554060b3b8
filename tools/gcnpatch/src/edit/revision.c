#include "edit/revision.h"

static uint64_t branch_key(const struct insn *insn)
{
	return insn_target(insn) << 16 | insn->word >> 16;
}

/* Without labels, the sign of a branch out of the code is that the old code had the same. */
static void find_foreign_branches(const struct revision *revision)
{
	struct source *source = revision->source;
	AUTO_FREE struct offsets old = { 0 };

	for (size_t i = 0; i < revision->old.insns.count; i++) {
		const struct insn *insn = &revision->old.insns.at[i];

		if (insn_has_target(insn) && insn_target(insn) >= revision->old.code.size &&
		    trace_is_code(&revision->old_trace, insn))
			vector_push(&old, branch_key(insn));
	}
	vector_sort(&old, compare_offsets);
	for (size_t i = 0; i < revision->new.insns.count &&old.count; i++) {
		const struct insn *insn = &revision->new.insns.at[i];

		if (insn_has_target(insn) && offsets_have(&old, branch_key(insn)) &&
		    (!source->from_listing || insn_target(insn) >= source->code.size))
			vector_push(&source->foreign.branches, insn->at);
	}
	vector_sort(&source->foreign.branches, compare_offsets);
}

static void find_foreign_targets(const struct revision *revision)
{
	struct source *source = revision->source;

	for (size_t i = 0; i < revision->old_trace.references.count && !source->inward.count; i++) {
		uint64_t target = revision->old_trace.references.at[i].target;

		if (target >= revision->old.code.size)
			vector_push(&source->foreign.targets, target);
	}
	vector_sort(&source->foreign.targets, compare_offsets);
}

void revision_read(struct revision *revision, const struct kernel *kernel, struct source *source)
{
	const struct foreign around = { .around = kernel->layer->bytes, .at = kernel->at };

	source->foreign.around = around.around;
	source->foreign.at = around.at;
	revision->source = source;
	revision->old = program_decode(kernel->isa.chip, kernel_code(kernel));
	revision->new = program_decode(kernel->isa.chip, span_of(&source->code));
	revision->old_trace = trace_program(&revision->old, &around);
	find_foreign_branches(revision);
	find_foreign_targets(revision);
	revision->new_trace = trace_program(&revision->new, &source->foreign);
	moves_find(&source->moves, &revision->old, &revision->new);
}

void revision_free(struct revision *revision)
{
	free(revision->old.insns.at);
	free(revision->new.insns.at);
	trace_free(&revision->old_trace);
	trace_free(&revision->new_trace);
}
