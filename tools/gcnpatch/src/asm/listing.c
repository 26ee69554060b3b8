/*
 * Listings that assemble to the bytes they came from, and stay right when lines are added.
 *
 * Branches get labels, and so do both ends of a PC-relative reference. A label that belongs to an
 * instruction, not to a place, stands on its line, where nothing can come between them. An
 * instruction whose text would give other bytes is written as .long, with the text in a comment.
 */
#include "asm/listing.h"

#include "asm/lines.h"
#include "asm/names.h"
#include "asm/spare.h"
#include "isa/trace.h"

#define COMMENT_COLUMN 56
#define TAB_WIDTH 8

/* What the listing adds to an instruction. Numbers start at 1. */
struct annotation {
	const struct label *names; /* the first of the file's labels here */
	size_t label;		   /* if there is none of those */
	size_t getpc;		   /* it ends at the origin of references */
	size_t half;		   /* its literal is part of this link's distance */
	size_t link;		   /* it has this link's REFERENCE_LABEL */
};

struct listing {
	const struct kernel *kernel;
	const struct program *program;
	const struct line *lines;
	struct trace trace;
	VECTOR(struct reference) links; /* the references, and then the branches out of the code */
	struct annotation *annotations; /* one more, for what follows the last instruction */
	bool *listed;			/* for each of the kernel's labels */
	unsigned int flags;
	FILE *out;
};

static int print_label(const struct listing *listing, const struct annotation *annotation)
{
	if (annotation->names)
		return print_name(listing->out, annotation->names->name);
	return fprintf(listing->out, ".L%zu", annotation->label);
}

static int is_past(const void *at, const void *item)
{
	const struct insn *insn = item;

	return *(const uint64_t *)at >= insn->at + insn->size;
}

/* The instruction that holds this byte of the code, by its index. */
static size_t index_around(const struct program *program, uint64_t at)
{
	return vector_bound(&program->insns, &at, is_past);
}

static struct annotation *annotation_at(const struct listing *listing, uint64_t at)
{
	return &listing->annotations[index_around(listing->program, at)];
}

static bool is_inside(const struct listing *listing, uint64_t at)
{
	return at < listing->program->code.size;
}

static void place_names(struct listing *listing)
{
	const struct kernel *kernel = listing->kernel;

	listing->listed = labels_listed(kernel);
	for (size_t i = kernel->label_count; i--;) {
		size_t at = kernel->labels[i].at - kernel->at;

		if (listing->listed[i] && program_find(listing->program, at))
			annotation_at(listing, at)->names = &kernel->labels[i];
	}
}

static void mark_place(const struct listing *listing, uint64_t at)
{
	if (is_inside(listing, at))
		annotation_at(listing, at)->label = 1;
}

static bool takes_expression(const struct listing *listing, const struct field *field)
{
	const struct line *line = &listing->lines[index_around(listing->program, field->insn)];

	return field->kind == FIELD_LITERAL && line->text && strchr(line->text, ' ');
}

static void add_reference(struct listing *listing, const struct reference *reference)
{
	size_t number = listing->links.count + 1;

	vector_push(&listing->links, *reference);
	if (reference->chained)
		mark_place(listing, reference->origin);
	else
		annotation_at(listing, reference->origin - 1)->getpc = 1;
	if (!reference_is_placeholder(reference))
		mark_place(listing, reference->target);
	annotation_at(listing, reference->at)->link = number;
	if (!takes_expression(listing, &reference->low))
		return;
	annotation_at(listing, reference->at)->half = number;
	if (takes_expression(listing, &reference->high))
		annotation_at(listing, reference->high.insn)->half = number;
}

static bool is_named_branch(const struct listing *listing, const struct line *line)
{
	const struct insn *insn = line->insn;

	return insn_has_target(insn) && line->exact && strchr(line->text, ' ') &&
	       trace_is_code(&listing->trace, insn) &&
	       (!is_inside(listing, insn_target(insn)) ||
		program_find(listing->program, insn_target(insn)));
}

static void annotate(struct listing *listing)
{
	const struct program *program = listing->program;
	size_t labels = 0, origins = 0;

	for (size_t i = 0; i < listing->trace.references.count; i++)
		add_reference(listing, &listing->trace.references.at[i]);
	for (size_t i = 0; i < program->insns.count; i++) {
		const struct insn *insn = &program->insns.at[i];

		if (!is_named_branch(listing, &listing->lines[i]))
			continue;
		mark_place(listing, insn_target(insn));
		if (is_inside(listing, insn_target(insn)))
			continue;
		vector_push(&listing->links, reference_of_branch(insn));
		listing->annotations[i].link = listing->links.count;
	}
	for (size_t i = 0; i <= program->insns.count; i++) {
		struct annotation *annotation = &listing->annotations[i];

		annotation->label = annotation->label && !annotation->names ? ++labels : 0;
		annotation->getpc = annotation->getpc ? ++origins : 0;
	}
}

static const char *target_label(const struct listing *listing, const struct reference *link)
{
	return is_inside(listing, link->target) ? INSIDE_LABEL : OUTSIDE_LABEL;
}

/* A difference of labels makes LLVM emit a literal, even where an inline constant would do. */
static int print_half(const struct listing *listing, const struct line *line, size_t number)
{
	const struct reference *reference = &listing->links.at[number - 1];
	const struct field *field =
		line->insn->at == reference->at ? &reference->low : &reference->high;
	const char *target = target_label(listing, reference), *part = ">>32";
	const char *constant = field->source ? strrchr(line->text, ',') : strchr(line->text, ',');

	constant = constant ? constant + 1 : strchr(line->text, ' ');
	if (field == &reference->low)
		part = field->width == 64 ? "" : "&0xffffffff";
	return fprintf(listing->out, "%.*s (%s%zu-%s%zu)%s%s", (int)(constant - line->text),
		       line->text, reference->subtracts ? ORIGIN_LABEL : target, number,
		       reference->subtracts ? target : ORIGIN_LABEL, number, part,
		       strchrnul(constant, ','));
}

static int print_branch(const struct listing *listing, const struct line *line, size_t link)
{
	int width = fprintf(listing->out, "%.*s ", (int)(strrchr(line->text, ' ') - line->text),
			    line->text);

	if (link)
		return width + fprintf(listing->out, OUTSIDE_LABEL "%zu", link);
	return width + print_label(listing, annotation_at(listing, insn_target(line->insn)));
}

static int print_text(const struct listing *listing, const struct line *line)
{
	const struct program *program = listing->program;
	uint64_t spare = 0;

	if (line->insn->encoding == ENC_SCALED)
		spare = spare_bits_of(program->chip, program->code.data + line->insn->at);
	if (spare)
		return fprintf(listing->out, "%s " SPARE_COMMENT "%llx*/", line->text,
			       (unsigned long long)spare);
	return fprintf(listing->out, "%s", line->text);
}

static int print_words(const struct listing *listing, const struct insn *insn)
{
	int width = 0;

	for (size_t at = 0; at < insn->size; at += 4)
		width += fprintf(listing->out, "%s0x%08x", at ? ", " : ".long ",
				 get32(listing->program->code.data + insn->at + at));
	return width;
}

static void print_place_labels(const struct listing *listing, const struct annotation *annotation)
{
	const struct kernel *kernel = listing->kernel;
	size_t first = annotation->names ? (size_t)(annotation->names - kernel->labels) : SIZE_MAX;

	if (annotation->label)
		fprintf(listing->out, ".L%zu:\n", annotation->label);
	for (size_t i = first; i < kernel->label_count; i++) {
		if (kernel->labels[i].at != annotation->names->at)
			break;
		if (listing->listed[i]) {
			print_name(listing->out, kernel->labels[i].name);
			fputs(":\n", listing->out);
		}
	}
}

static void print_line(const struct listing *listing, const struct line *line,
		       const struct annotation *annotation)
{
	const struct insn *insn = line->insn;
	const char *remark = NULL;
	FILE *out = listing->out;
	int width = 0;

	print_place_labels(listing, annotation);
	if (annotation->getpc)
		width += fprintf(out, GETPC_LABEL "%zu:", annotation->getpc);
	if (annotation->link)
		width += fprintf(out, REFERENCE_LABEL "%zu:", annotation->link);
	fputc('\t', out);
	width -= width % TAB_WIDTH;

	if (annotation->half) {
		width += print_half(listing, line, annotation->half);
	} else if (is_named_branch(listing, line)) {
		width += print_branch(listing, line, annotation->link);
	} else if (line->exact) {
		width += print_text(listing, line);
	} else {
		width += print_words(listing, insn);
		remark = line->text ? line->text : "not an instruction";
	}

	if (remark || !(listing->flags & GCNPATCH_NO_OFFSETS))
		fprintf(out, "%*s;", MAX(COMMENT_COLUMN - width, 1), "");
	if (!(listing->flags & GCNPATCH_NO_OFFSETS))
		fprintf(out, " %04zx", insn->at);
	fprintf(out, "%s%s\n", remark ? " " : "", remark ? remark : "");
}

static void print_place(const struct listing *listing, uint64_t at)
{
	const struct program *program = listing->program;
	size_t index = index_around(program, at);
	size_t start =
		index < program->insns.count ? program->insns.at[index].at : program->decoded;
	bool before = (int64_t)at < 0;

	if (!is_inside(listing, at)) {
		fprintf(listing->out, KERNEL_LABEL "%c0x%llx\n", before ? '-' : '+',
			(unsigned long long)(before ? -at : at));
		return;
	}
	print_label(listing, &listing->annotations[index]);
	fprintf(listing->out, at > start ? "+%zu\n" : "\n", (size_t)(at - start));
}

/* These go last: a value that LLVM knew in advance could shrink to an inline constant. */
static void print_links(const struct listing *listing)
{
	const struct program *program = listing->program;

	for (size_t i = 0; i < listing->links.count; i++) {
		const struct reference *link = &listing->links.at[i];
		size_t getpc = index_around(program, link->origin - 1);

		if (i < listing->trace.references.count)
			fprintf(listing->out, ".set " ORIGIN_LABEL "%zu, ", i + 1);
		if (link->chained)
			print_place(listing, link->origin);
		else if (i < listing->trace.references.count)
			fprintf(listing->out, GETPC_LABEL "%zu+%u\n",
				listing->annotations[getpc].getpc, program->insns.at[getpc].size);
		fprintf(listing->out, ".set %s%zu, ", target_label(listing, link), i + 1);
		if (reference_is_placeholder(link))
			fprintf(listing->out, ORIGIN_LABEL "%zu ; left for the linker\n", i + 1);
		else
			print_place(listing, link->target);
	}
}

static void print_heading(const struct gcnpatch_kernel *kernel, FILE *out)
{
	fprintf(out, "; %s%s for %s, wave%u: %zu bytes", kernel->is_function ? "function " : "",
		kernel->name, kernel->target, kernel->wavefront_size, kernel->size);
	if (!kernel->is_function)
		fprintf(out, ", %u VGPRs, %u SGPRs", kernel->registers.vgprs,
			kernel->registers.sgprs);
	if (kernel->registers.agprs)
		fprintf(out, ", %u AGPRs", kernel->registers.agprs);
	if (kernel->lds_size || kernel->scratch_size)
		fprintf(out, ", LDS %u, scratch %u", kernel->lds_size, kernel->scratch_size);
	fputs("\n" KERNEL_LABEL ":\n", out);
}

static void print_kernel(const struct gcnpatch_kernel *kernel, const struct program *program,
			 const struct lines *lines, size_t first_line, unsigned int flags,
			 FILE *out)
{
	struct listing listing = {
		.kernel = kernel_of(kernel), .program = program, .flags = flags, .out = out
	};
	size_t count = program->insns.count;

	listing.trace = trace_program(program, NULL);
	listing.annotations = xcalloc(count + 1, sizeof(*listing.annotations));
	place_names(&listing);
	if (count) {
		listing.lines = &lines->list.at[first_line];
		annotate(&listing);
	}
	print_heading(kernel, out);
	for (size_t i = 0; i < count; i++)
		print_line(&listing, &listing.lines[i], &listing.annotations[i]);
	print_place_labels(&listing, &listing.annotations[count]);
	for (size_t at = program->decoded; at < program->code.size; at++)
		fprintf(out, "\t.byte 0x%02x\n", program->code.data[at]);
	print_links(&listing);
	trace_free(&listing.trace);
	free(listing.links.at);
	free(listing.annotations);
	free(listing.listed);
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

	for (size_t first = 0, end; first < count && !err && !ferror(out); first = end) {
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
