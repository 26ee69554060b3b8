/* Telling a change in a kernel's code from a mere move of what it refers to. */
#include "format/kernel.h"
#include "isa/trace.h"

static struct gcnpatch_buffer without_distances(const struct kernel *kernel)
{
	AUTO_FREE struct program program = program_decode(kernel->isa.chip, kernel_code(kernel));
	AUTO_TRACE trace = trace_program(&program, NULL);
	struct gcnpatch_buffer code = buffer_copy(program.code);

	for (size_t i = 0; i < trace.references.count; i++) {
		const struct reference *reference = &trace.references.at[i];

		if (reference->target >= code.size)
			reference_set(code.data, reference,
				      (int64_t)reference_distance(reference) < 0 ? -4 : 4);
	}
	for (size_t i = 0; i < program.insns.count; i++) {
		const struct insn *insn = &program.insns.at[i];

		if (insn_has_target(insn) && insn_target(insn) >= code.size &&
		    trace_is_code(&trace, insn))
			put_le(code.data + insn->at, 2, 0);
	}
	return code;
}

enum gcnpatch_difference gcnpatch_compare(const struct gcnpatch_kernel *a,
					  const struct gcnpatch_kernel *b)
{
	AUTO_FREE struct gcnpatch_buffer left = { 0 }, right = { 0 };

	if (span_equal(kernel_code(kernel_of(a)), kernel_code(kernel_of(b))))
		return GCNPATCH_SAME;
	if (!kernel_of(a)->isa.chip || !kernel_of(b)->isa.chip)
		return GCNPATCH_CHANGED;
	left = without_distances(kernel_of(a));
	right = without_distances(kernel_of(b));
	return span_equal(span_of(&left), span_of(&right)) ? GCNPATCH_REBASED : GCNPATCH_CHANGED;
}
