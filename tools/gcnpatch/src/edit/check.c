#include "edit/check.h"

#include "asm/lines.h"
#include "edit/usage.h"
#include "isa/reference.h"

struct check {
	const struct edit *edit;
	struct program program;
	bool *reached; /* for each instruction */
	bool has_data; /* the code points into itself, so what is not reached may be anything */
};

static void check_free(struct check *check)
{
	free(check->program.insns.at);
	free(check->reached);
}

/* Follows every path from one offset. True if any runs off the end. */
static bool walk(struct check *check, uint64_t start)
{
	const struct program *program = &check->program;
	AUTO_FREE VECTOR(uint64_t) pending = { 0 };
	bool runs_off = false;

	vector_push(&pending, start);
	while (pending.count) {
		const struct insn *insn = program_find(program, pending.at[--pending.count]);

		for (; insn && !check->reached[insn - program->insns.at]; insn++) {
			check->reached[insn - program->insns.at] = true;
			if (insn_has_target(insn))
				vector_push(&pending, insn_target(insn));
			if (insn->flow != FLOW_NEXT && insn->flow != FLOW_BRANCH)
				break;
			if (insn->at + insn->size == program->decoded) {
				runs_off = true;
				break;
			}
		}
	}
	return runs_off;
}

/* A long branch is a reference into the code, with s_setpc_b64 right behind it. */
static bool is_long_branch(const struct program *program, const struct reference *reference)
{
	const struct insn *insn = program_find(program, reference->high.at);
	const struct insn *end = program->insns.at + program->insns.count;

	do
		insn++;
	while (insn < end && insn->encoding == ENC_SOPP && insn->flow == FLOW_NEXT);
	return insn < end && insn->flow == FLOW_INDIRECT;
}

static int check_end(struct check *check)
{
	AUTO_FREE struct references references = references_of(&check->program);
	bool runs_off = walk(check, 0);

	for (size_t i = 0; i < references.list.count; i++) {
		const struct reference *reference = &references.list.at[i];

		if (reference->target >= check->program.code.size || !reference_distance(reference))
			continue;
		if (is_long_branch(&check->program, reference))
			runs_off |= walk(check, reference->target);
		else
			check->has_data = true;
	}
	return runs_off ? fail(EINVAL, "the code runs off its end: finish it with s_endpgm") : 0;
}

/* Dead code counts too, but for the zeros that linkers pad with. */
static bool counts(const struct check *check, const struct insn *insn)
{
	return check->reached[insn - check->program.insns.at] || (insn->word && !check->has_data);
}

static int check_branches(const struct check *check)
{
	const struct program *program = &check->program;

	for (size_t i = 0; i < program->insns.count; i++) {
		const struct insn *insn = &program->insns.at[i];
		uint64_t target = insn_target(insn);

		if (!insn_has_target(insn) || !counts(check, insn) || program_find(program, target))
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

static struct usage measure(const struct check *check)
{
	const struct gcnpatch_request *request = check->edit->request;
	AUTO_LINES lines = { .isa = check->edit->kernel->isa };
	struct usage usage = { 0 };
	bool warned;

	lines_add(&lines, &check->program);
	warned = lines_disassemble(&lines);
	if (warned)
		warning(request, "registers are only partly checked: %s", gcnpatch_error());
	for (size_t i = 0; i < lines.list.count; i++) {
		const struct line *line = &lines.list.at[i];

		if (!counts(check, line->insn))
			continue;
		if (line->text) {
			usage_from_text(line->text, &usage);
			continue;
		}
		if (!warned)
			warning(request,
				"the word 0x%08x at offset 0x%zx starts no known instruction of %s",
				line->insn->word, line->insn->at, lines.isa.chip->name);
		warned = true;
		if (lines.isa.chip->generation >= 8)
			usage_from_fields(&check->program, line->insn, &usage);
	}
	return usage;
}

static int check_count(const char *kind, const char *option, unsigned int needed,
		       unsigned int reserved, unsigned int declared)
{
	if (needed + reserved <= declared)
		return 0;
	error_set("the code needs %u %s", needed + reserved, kind);
	if (reserved)
		error_append(" (%u, and %u for VCC and the like)", needed, reserved);
	error_append(", but the kernel declares %u: add %s %u", declared, option,
		     needed + reserved);
	return -ERANGE;
}

static int check_registers(const struct check *check, const struct gcnpatch_registers *declared)
{
	const struct kernel *kernel = check->edit->kernel;
	struct usage usage = measure(check);
	struct gcnpatch_registers *needed = &usage.numbered;
	unsigned int reserved = 0;
	int err;

	if (kernel->isa.chip->accumulators == ACC_PARALLEL) {
		needed->vgprs = MAX(needed->vgprs, needed->agprs);
		needed->agprs = 0;
	}
	usage.xnack_mask |= !!strstr(kernel->public.target, ":xnack+");
	if (!kernel->reserves_sgprs)
		reserved = usage_reserved_sgprs(kernel->isa.chip, &usage);

	err = check_count("VGPRs", "--vgprs", needed->vgprs, 0, declared->vgprs);
	if (!err)
		err = check_count("AGPRs", "--agprs", needed->agprs, 0, declared->agprs);
	return err ? err :
		     check_count("SGPRs", "--sgprs", needed->sgprs, reserved, declared->sgprs);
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

int check_code(const struct edit *edit, struct span code, const struct gcnpatch_registers *declared)
{
	CLEANUP(check_free) struct check check = { .edit = edit };
	int err = kernel_check_chip(edit->kernel);

	if (!err)
		err = check_form(code);
	if (err)
		return err;
	check.program = program_decode(edit->kernel->isa.chip, code);
	if (check.program.decoded < code.size)
		return fail(
			EINVAL,
			"the code is not whole instructions: its %zu bytes end inside the one at offset 0x%zx",
			code.size, check.program.decoded);
	check.reached = xcalloc(check.program.insns.count, sizeof(*check.reached));

	/* A wild branch often leaves a path without an end, and is the better thing to report. */
	err = check_end(&check);
	if (check_branches(&check))
		return -EINVAL;
	return err ? err : check_registers(&check, declared);
}
