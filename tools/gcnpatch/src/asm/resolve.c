/* What the labels of an edited listing tell: see listing.h. */
#include <inttypes.h>

#include "asm/listing.h"
#include "asm/names.h"
#include "asm/source.h"
#include "asm/spare.h"
#include "elf/symbols.h"

/* The labels of one number. */
struct link {
	uint64_t origin, target; /* first: the key for sorting */
	bool outward;
};

struct resolver {
	struct assembly *assembly;
	struct symbol_index symbols;
	struct program program;
	struct trace trace;
	VECTOR(struct link) links;
};

static void resolver_free(struct resolver *resolver)
{
	free(resolver->symbols.slots);
	free(resolver->program.insns.at);
	trace_free(&resolver->trace);
	free(resolver->links.at);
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

static int compare_links(const void *left, const void *right)
{
	const struct link *a = left, *b = right;

	return compare_u64(a->origin, b->origin) ?: compare_u64(a->target, b->target);
}

static void find_links(struct resolver *resolver)
{
	const struct image *image = &resolver->assembly->image;
	struct source *source = resolver->assembly->source;

	for (size_t i = 0; i < image->symbols.count; i++) {
		const char *number = number_of(&image->symbols.at[i], ORIGIN_LABEL);
		struct link link;

		if (!number || !find_numbered(resolver, ORIGIN_LABEL, number, &link.origin) ||
		    !find_target(resolver, number, &link))
			continue;
		vector_push(&resolver->links, link);
		if (link.outward)
			vector_push(&source->foreign.targets, link.target);
	}
	vector_sort(&resolver->links, compare_links);
}

static int fill_in(struct resolver *resolver, const char *number)
{
	struct source *source = resolver->assembly->source;
	const struct reference *reference;
	const struct insn *insn;
	struct link link;
	uint64_t at, distance;

	if (!find_numbered(resolver, REFERENCE_LABEL, number, &at) ||
	    !find_target(resolver, number, &link))
		return 0;
	insn = program_find(&resolver->program, at);
	if (insn && insn_has_target(insn) && link.outward && insn_target(insn) == link.target) {
		const struct reference branch = reference_of_branch(insn);

		source_mark_outward(source, &branch, true);
	}
	reference = trace_reference_at(&resolver->trace, at);
	if (!reference || !find_numbered(resolver, ORIGIN_LABEL, number, &link.origin))
		return 0;
	if (!reference->chained)
		link.origin = reference->origin;
	distance = link.target - link.origin;
	if (reference_set(source->code.data, reference, distance))
		return 0;
	return fail(
		ERANGE,
		"%s: the instruction at " REFERENCE_LABEL "%s has to reach %" PRId64
		" bytes from " ORIGIN_LABEL
		"%s now, which its operand cannot hold: give it that distance, as in (%s%s-" ORIGIN_LABEL
		"%s)",
		source->name, number, (int64_t)distance, number,
		link.outward ? OUTSIDE_LABEL : INSIDE_LABEL, number, number);
}

static void retrace(struct resolver *resolver)
{
	struct foreign *foreign = &resolver->assembly->source->foreign;

	vector_sort(&foreign->targets, compare_offsets);
	vector_sort(&foreign->branches, compare_offsets);
	trace_free(&resolver->trace);
	resolver->trace = trace_program(&resolver->program, foreign);
}

/* Listings without GETPC_LABEL use INSIDE_LABEL for both kinds of target. */
static void sort_references(struct resolver *resolver)
{
	const struct image *image = &resolver->assembly->image;
	struct source *source = resolver->assembly->source;
	bool tells_apart = false;

	for (size_t i = 0; i < image->symbols.count; i++)
		tells_apart |= !!number_of(&image->symbols.at[i], GETPC_LABEL);
	for (size_t i = 0; i < resolver->trace.references.count && tells_apart; i++) {
		const struct reference *reference = &resolver->trace.references.at[i];
		const struct link key = { reference->origin, reference->target, false };
		const struct link *link = vector_search(&resolver->links, &key, compare_links);

		if (link && link->outward)
			source_mark_outward(source, reference, false);
		else if (link)
			vector_push(&source->inward, reference->at);
	}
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
	const struct image *image = &assembly->image;
	struct source *source = assembly->source;
	uint64_t start;
	int err = 0;

	resolver.symbols = symbols_index(image, "");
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
	/* Each round lets the trace go where the distances of the last one lead. */
	for (int round = 0; round < 2 && !err; round++) {
		if (resolver.links.count)
			retrace(&resolver);
		for (size_t i = 0; i < image->symbols.count && !err; i++) {
			const char *number = number_of(&image->symbols.at[i], REFERENCE_LABEL);

			if (number)
				err = fill_in(&resolver, number);
		}
	}
	if (resolver.links.count)
		retrace(&resolver);
	sort_references(&resolver);
	return err;
}
