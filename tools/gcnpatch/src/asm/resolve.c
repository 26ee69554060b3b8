/* What the labels of an edited listing tell: see listing.h. */
#include <inttypes.h>

#include "asm/listing.h"
#include "asm/names.h"
#include "asm/source.h"
#include "asm/spare.h"
#include "elf/symbols.h"

/* The labels of one number. */
struct link {
	const char *number;
	uint64_t at, origin, target;
	bool outward;
};

struct resolver {
	struct assembly *assembly;
	struct symbol_index symbols;
	struct program program;
	struct trace trace;
	VECTOR(struct link) links;
	struct offsets old_distances;
};

static void resolver_free(struct resolver *resolver)
{
	free(resolver->symbols.slots);
	free(resolver->program.insns.at);
	trace_free(&resolver->trace);
	free(resolver->links.at);
	free(resolver->old_distances.at);
}

static bool find_label(const struct resolver *resolver, struct span name, uint64_t *offset)
{
	const struct symbol *symbol = symbols_find(&resolver->symbols, name);

	if (!symbol || symbol->section != resolver->assembly->section)
		return false;
	*offset = symbol->sym.st_value - resolver->assembly->start;
	return true;
}

static bool find_numbered(const struct resolver *resolver, const char *label, const char *number,
			  uint64_t *offset)
{
	AUTO_FREE char *name = xasprintf("%s%s", label, number);

	return find_label(resolver, span_string(name), offset);
}

/* The number, if the symbol is this label. */
static const char *number_of(const struct symbol *symbol, const char *label)
{
	const char *number = symbol->name + strlen(label);

	if (!span_starts_with(span_string(symbol->name), label) || !*number)
		return NULL;
	return number[strspn(number, "0123456789")] ? NULL : number;
}

static bool find_target(const struct resolver *resolver, const char *number, struct link *link)
{
	link->outward = find_numbered(resolver, OUTSIDE_LABEL, number, &link->target);
	return link->outward || find_numbered(resolver, INSIDE_LABEL, number, &link->target);
}

static void find_links(struct resolver *resolver)
{
	const struct image *image = &resolver->assembly->image;
	struct source *source = resolver->assembly->source;

	for (size_t i = 0; i < image->symbols.count; i++) {
		struct link link = { .number = number_of(&image->symbols.at[i], REFERENCE_LABEL) };
		const struct insn *insn;

		if (!link.number ||
		    !find_numbered(resolver, REFERENCE_LABEL, link.number, &link.at) ||
		    !find_target(resolver, link.number, &link))
			continue;
		insn = program_find(&resolver->program, link.at);
		if (insn && insn_has_target(insn) && link.outward &&
		    insn_target(insn) == link.target) {
			const struct reference branch = reference_of_branch(insn);

			source_mark_outward(source, &branch, true);
		} else if (find_numbered(resolver, ORIGIN_LABEL, link.number, &link.origin)) {
			vector_push(&resolver->links, link);
			if (link.outward)
				vector_push(&source->foreign.targets, link.target);
		}
	}
	vector_sort(&source->foreign.targets, compare_offsets);
	vector_sort(&source->foreign.branches, compare_offsets);
}

/* A literal has its distance from the text. Another operand gets it here, unless it was edited. */
static int fill_in(struct resolver *resolver, const struct link *link)
{
	const struct reference *reference = trace_reference_at(&resolver->trace, link->at);
	struct source *source = resolver->assembly->source;
	uint64_t distance;

	if (!reference || reference->low.kind == FIELD_LITERAL ||
	    !offsets_have(&resolver->old_distances, reference_distance(reference)))
		return 0;
	distance = link->target - (reference->chained ? link->origin : reference->origin);
	if (reference_set(source->code.data, reference, distance))
		return 0;
	return fail(ERANGE,
		    "%s: the instruction at " REFERENCE_LABEL "%s has to reach %" PRId64
		    " bytes now, which its operand cannot hold: add (%s%s-" ORIGIN_LABEL
		    "%s) with s_add_u32 instead",
		    source->name, link->number, (int64_t)distance,
		    link->outward ? OUTSIDE_LABEL : INSIDE_LABEL, link->number, link->number);
}

static void retrace(struct resolver *resolver)
{
	trace_free(&resolver->trace);
	resolver->trace = trace_program(&resolver->program, &resolver->assembly->source->foreign);
}

/* A line that now has another target is taken as bare code would be. */
static void sort_reference(struct resolver *resolver, const struct link *link)
{
	const struct reference *reference = trace_reference_at(&resolver->trace, link->at);
	struct source *source = resolver->assembly->source;

	if (!reference || reference->target != link->target)
		return;
	if (link->outward)
		source_mark_outward(source, reference, false);
	else
		vector_push(&source->inward, reference->at);
}

static void find_old_distances(struct resolver *resolver)
{
	const struct kernel *kernel = resolver->assembly->kernel;
	AUTO_FREE struct program program = program_decode(kernel->isa.chip, kernel_code(kernel));
	AUTO_TRACE trace = trace_program(&program, NULL);

	for (size_t i = 0; i < trace.references.count; i++)
		vector_push(&resolver->old_distances, reference_distance(&trace.references.at[i]));
	vector_sort(&resolver->old_distances, compare_offsets);
}

static int follow_links(struct resolver *resolver)
{
	int err = 0;

	find_old_distances(resolver);
	/* Each round lets the trace go where the distances of the last one lead. */
	for (int round = 0; round < 2 && !err; round++) {
		retrace(resolver);
		for (size_t i = 0; i < resolver->links.count && !err; i++)
			err = fill_in(resolver, &resolver->links.at[i]);
	}
	retrace(resolver);
	for (size_t i = 0; i < resolver->links.count; i++)
		sort_reference(resolver, &resolver->links.at[i]);
	return err;
}

static void name_moves(const struct resolver *resolver)
{
	const struct kernel *kernel = resolver->assembly->kernel;
	struct source *source = resolver->assembly->source;
	AUTO_FREE bool *listed = labels_listed(kernel);

	for (size_t i = 0; i < kernel->label_count; i++) {
		struct move move = { .from = kernel->labels[i].at - kernel->at };

		if (listed[i] &&
		    find_label(resolver, span_string(kernel->labels[i].name), &move.to) &&
		    move.to < source->code.size)
			vector_push(&source->moves.named, move);
	}
}

static void restore_spare_bits(const struct assembly *assembly)
{
	const struct chip *chip = assembly->kernel->isa.chip;
	struct gcnpatch_buffer *code = &assembly->source->code;

	for (size_t i = 0; i < assembly->image.symbols.count; i++) {
		const struct symbol *symbol = &assembly->image.symbols.at[i];
		uint64_t at = symbol->sym.st_value - assembly->start;
		struct insn insn;

		if (symbol->section == assembly->section &&
		    span_starts_with(span_string(symbol->name), SPARE_LABEL) &&
		    insn_decode(chip, span_of(code), at, &insn) && insn.encoding == ENC_SCALED)
			spare_bits_flip(chip, code->data + at,
					strtoull(symbol->name + strlen(SPARE_LABEL), NULL, 16));
	}
}

int resolve_labels(struct assembly *assembly)
{
	CLEANUP(resolver_free) struct resolver resolver = { .assembly = assembly };
	const struct chip *chip = assembly->kernel->isa.chip;
	struct source *source = assembly->source;
	uint64_t start;

	resolver.symbols = symbols_index(&assembly->image, "");
	restore_spare_bits(assembly);
	name_moves(&resolver);
	source->from_listing = find_label(&resolver, span_string(KERNEL_LABEL), &start);
	if (!source->from_listing)
		return 0;
	if (start)
		return fail(EINVAL, "%s: " KERNEL_LABEL " has to be the code's first byte",
			    source->name);
	resolver.program = program_decode(chip, span_of(&source->code));
	find_links(&resolver);
	return resolver.links.count ? follow_links(&resolver) : 0;
}
