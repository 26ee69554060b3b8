/*
 * Listings that assemble to the bytes they came from, and stay right when lines are added.
 *
 * Branches get labels, and so do both ends of a PC-relative reference. An instruction whose text
 * would give other bytes is written as .long, with the text in a comment.
 */
#include "asm/listing.h"
#include "asm/lines.h"
#include "format/kernel.h"
#include "isa/reference.h"

#define COMMENT_COLUMN 56

/* What the listing adds to an instruction. Numbers start at 1. */
struct annotation {
	size_t label;
	size_t origin; /* of this reference: it follows s_getpc_b64 */
	size_t half;   /* of this reference */
};

struct listing {
	const struct program *program;
	struct references references;
	struct annotation *annotations;
	unsigned int flags;
	FILE *out;
};

static struct annotation *annotation_at(const struct listing *listing, uint64_t at)
{
	const struct insn *insn = program_find(listing->program, at);

	return insn ? &listing->annotations[insn - listing->program->insns.at] : NULL;
}

static void mark_label(const struct listing *listing, uint64_t at)
{
	struct annotation *target = annotation_at(listing, at);

	if (target)
		target->label = 1;
}

static void annotate(struct listing *listing)
{
	const struct program *program = listing->program;
	size_t labels = 0;

	for (size_t i = 0; i < listing->references.list.count; i++) {
		const struct reference *reference = &listing->references.list.at[i];

		if (!reference->low.literal)
			continue;
		annotation_at(listing, reference->origin)->origin = i + 1;
		annotation_at(listing, reference->low.at)->half = i + 1;
		if (reference->high.literal)
			annotation_at(listing, reference->high.at)->half = i + 1;
		if (reference_distance(reference))
			mark_label(listing, reference->target);
	}
	for (size_t i = 0; i < program->insns.count; i++) {
		if (insn_has_target(&program->insns.at[i]))
			mark_label(listing, insn_target(&program->insns.at[i]));
	}
	for (size_t i = 0; i < program->insns.count; i++) {
		if (listing->annotations[i].label)
			listing->annotations[i].label = ++labels;
	}
}

/* A difference of labels makes LLVM emit a literal, even where an inline constant would do. */
static int print_half(const struct listing *listing, const struct line *line, size_t number)
{
	const struct reference *reference = &listing->references.list.at[number - 1];
	bool low = line->insn->at == reference->low.at;
	const char *constant = strchr(line->text, ',');

	if ((low ? reference->low : reference->high).source)
		constant = strrchr(line->text, ',');
	return fprintf(listing->out, "%.*s, (.L%s%zu-.L%s%zu)%s%s", (int)(constant - line->text),
		       line->text, reference->subtracts ? "pc" : "to", number,
		       reference->subtracts ? "to" : "pc", number, low ? "&0xffffffff" : ">>32",
		       strchrnul(constant + 1, ','));
}

static int print_words(const struct listing *listing, const struct insn *insn)
{
	int width = 0;

	for (size_t at = 0; at < insn->size; at += 4)
		width += fprintf(listing->out, "%s0x%08x", at ? ", " : ".long ",
				 get32(listing->program->code.data + insn->at + at));
	return width;
}

static void print_line(const struct listing *listing, const struct line *line,
		       const struct annotation *annotation)
{
	const struct insn *insn = line->insn;
	const struct annotation *target = NULL;
	const char *remark = NULL;
	FILE *out = listing->out;
	int width;

	if (annotation->label)
		fprintf(out, ".L%zu:\n", annotation->label);
	if (annotation->origin)
		fprintf(out, ".Lpc%zu:\n", annotation->origin);
	if (insn_has_target(insn) && line->exact && strchr(line->text, ' '))
		target = annotation_at(listing, insn_target(insn));

	fputc('\t', out);
	if (annotation->half && line->text && strchr(line->text, ',')) {
		width = print_half(listing, line, annotation->half);
	} else if (target) {
		width = fprintf(out, "%.*s .L%zu", (int)(strrchr(line->text, ' ') - line->text),
				line->text, target->label);
	} else if (line->exact) {
		width = fprintf(out, "%s", line->text);
	} else {
		width = print_words(listing, insn);
		remark = line->text ? line->text : "not an instruction";
	}

	if (remark || !(listing->flags & GCNPATCH_NO_OFFSETS))
		fprintf(out, "%*s;", MAX(COMMENT_COLUMN - width, 1), "");
	if (!(listing->flags & GCNPATCH_NO_OFFSETS))
		fprintf(out, " %04zx", insn->at);
	fprintf(out, "%s%s\n", remark ? " " : "", remark ? remark : "");
}

/* These go last: a value that LLVM knew in advance could shrink to an inline constant. */
static void print_targets(const struct listing *listing)
{
	for (size_t i = 0; i < listing->references.list.count; i++) {
		const struct reference *reference = &listing->references.list.at[i];
		const struct annotation *target = annotation_at(listing, reference->target);
		bool before = (int64_t)reference->target < 0;

		if (!reference->low.literal)
			continue;
		fprintf(listing->out, ".set .Lto%zu, ", i + 1);
		if (!reference_distance(reference))
			fprintf(listing->out, ".Lpc%zu ; left for the linker\n", i + 1);
		else if (target)
			fprintf(listing->out, ".L%zu\n", target->label);
		else
			fprintf(listing->out, KERNEL_LABEL "%c0x%llx\n", before ? '-' : '+',
				(unsigned long long)(before ? -reference->target :
							      reference->target));
	}
}

static void print_kernel(const struct gcnpatch_kernel *kernel, const struct program *program,
			 const struct lines *lines, size_t first_line, unsigned int flags,
			 FILE *out)
{
	struct listing listing = { program, references_of(program), NULL, flags, out };

	listing.annotations = xcalloc(program->insns.count, sizeof(*listing.annotations));
	annotate(&listing);
	fprintf(out, "; %s for %s, wave%u: %zu bytes, %u VGPRs, %u SGPRs\n" KERNEL_LABEL ":\n",
		kernel->name, kernel->target, kernel->wavefront_size, kernel->size,
		kernel->registers.vgprs, kernel->registers.sgprs);
	for (size_t i = 0; i < program->insns.count; i++)
		print_line(&listing, &lines->list.at[first_line + i], &listing.annotations[i]);
	for (size_t at = program->decoded; at < program->code.size; at++)
		fprintf(out, "\t.byte 0x%02x\n", program->code.data[at]);
	print_targets(&listing);
	free(listing.annotations);
	free(listing.references.list.at);
}

/* For kernels that share an ISA. */
static int print_batch(const struct gcnpatch_kernel *const *kernels, size_t count,
		       unsigned int flags, FILE *out)
{
	AUTO_FREE struct program *programs = xcalloc(count, sizeof(*programs));
	AUTO_LINES lines = { .isa = kernel_of(kernels[0])->isa };
	size_t first_line = 0;
	int err;

	for (size_t i = 0; i < count; i++) {
		programs[i] = program_decode(lines.isa.chip, kernel_code(kernel_of(kernels[i])));
		lines_add(&lines, &programs[i]);
	}
	err = lines_disassemble(&lines);
	if (!err) {
		err = lines_verify(&lines);
		/* Our own disassembler needs no LLVM, and knows when it leaves bits out. */
		if (err == -ENOTSUP)
			err = 0;
	}
	for (size_t i = 0; i < count; i++) {
		if (!err && i)
			fputc('\n', out);
		if (!err)
			print_kernel(kernels[i], &programs[i], &lines, first_line, flags, out);
		first_line += programs[i].insns.count;
		free(programs[i].insns.at);
	}
	return err;
}

static bool same_isa(const struct gcnpatch_kernel *a, const struct gcnpatch_kernel *b)
{
	return kernel_of(a)->isa.chip == kernel_of(b)->isa.chip &&
	       a->wavefront_size == b->wavefront_size;
}

int gcnpatch_disassemble(const struct gcnpatch_kernel *const *kernels, size_t count,
			 unsigned int flags, FILE *out)
{
	const size_t batch_bytes = 4 << 20; /* bounds the memory */
	int err = 0;

	for (size_t first = 0, end; first < count && !err; first = end) {
		size_t bytes = 0;

		for (end = first; end < count && bytes < batch_bytes; end++) {
			if (!same_isa(kernels[first], kernels[end]))
				break;
			bytes += kernels[end]->size;
		}
		if (first)
			fputc('\n', out);
		err = kernel_check_chip(kernel_of(kernels[first]));
		if (!err)
			err = print_batch(kernels + first, end - first, flags, out);
	}
	return err;
}
