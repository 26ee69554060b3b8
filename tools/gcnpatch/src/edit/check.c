/* Whether new code is whole instructions, whose paths all stay inside it and end. */
#include "edit/check.h"

static int check_branches(const struct revision *revision)
{
	const struct program *program = &revision->new;

	for (size_t i = 0; i < program->insns.count; i++) {
		const struct insn *insn = &program->insns.at[i];
		uint64_t target = insn_target(insn);

		if (!insn_has_target(insn) || !is_checked(&revision->new_trace, insn) ||
		    program_find(program, target) ||
		    offsets_have(&revision->source->foreign.branches, insn->at))
			continue;
		if (target >= program->code.size)
			return fail(
				EINVAL,
				"the branch at offset 0x%zx goes to byte %lld, outside the code's %zu bytes",
				insn->at, (long long)target, program->code.size);
		return fail(
			EINVAL,
			"the branch at offset 0x%zx goes to 0x%zx, in the middle of an instruction",
			insn->at, (size_t)target);
	}
	return 0;
}

static bool only_nops(const struct program *program, uint64_t from, uint64_t to)
{
	for (uint64_t at = MIN(from, to); at < MAX(from, to); at += 4) {
		if (!span_holds(program->code, at, 4) || get32(program->code.data + at) != S_NOP)
			return false;
	}
	return true;
}

/* Firmware that preloads the arguments skips the instructions that would load them. */
static int check_preload_entry(const struct edit *edit, const struct revision *revision,
			       const uint8_t *layer)
{
	const struct kernel *kernel = edit->kernel;
	size_t entry = descriptor_preload_entry(kernel, layer);
	uint64_t moved = entry;

	if (!entry)
		return 0;
	if (!program_find(&revision->new, entry))
		return fail(
			EINVAL,
			"the kernel preloads its arguments and may start at offset 0x%zx, where the code has no instruction",
			entry);
	/* A text with a descriptor of its own is a whole kernel. */
	if (revision->source->has_descriptor || !moves_follow(edit->moves, &moved) ||
	    only_nops(&revision->new, entry, moved))
		return 0;
	return fail(
		EINVAL,
		"the kernel preloads its arguments and may start at offset 0x%zx, but the instruction from there is now at 0x%zx: keep the size of what comes before it",
		entry, (size_t)moved);
}

/* No code is all ASCII: whatever ends it has the top bit set. */
static bool is_text(struct span code)
{
	for (size_t i = 0; i < code.size; i++) {
		if (!code.data[i] || code.data[i] > '~')
			return false;
	}
	return true;
}

int check_form(struct span code)
{
	if (!code.size)
		return fail(EINVAL, "the code is empty");
	if (span_starts_with(code, "\177ELF"))
		return fail(
			EINVAL,
			"the code is an ELF file, not bare instructions: take them out with \"gcnpatch extract\" or \"objcopy -O binary -j .text\"");
	if (is_text(code))
		return fail(EINVAL, "the code is text, not machine code: assembly goes with --asm");
	return 0;
}

int check_flow(const struct edit *edit, const struct revision *revision, const uint8_t *layer)
{
	const struct program *program = &revision->new;
	int err;

	if (program->decoded < program->code.size)
		return fail(
			EINVAL,
			"the code is not whole instructions: its %zu bytes end inside the one at offset 0x%zx",
			program->code.size, program->decoded);
	/* A wild branch often leaves a path without an end, and is the better thing to report. */
	err = check_branches(revision);
	if (!err && revision->new_trace.runs_off)
		err = fail(EINVAL, "the code runs off its end: finish it with %s",
			   edit->kernel->public.is_function ? "a return" : "s_endpgm");
	return err ? err : check_preload_entry(edit, revision, layer);
}
