#include "lookalikes.h"
#include "programs.h"
#include "vector.h"

/* What fits of a function's name in the 128-byte symbols of kernels before 6.1. */
#define SIGNIFICANT_LENGTH 100

static int by_looks(const struct lookalike *a, const struct lookalike *b)
{
	int order = strncmp(a->tag, b->tag, TAG_LENGTH) ?: COMPARE(a->size, b->size);

	return order ?: strncmp(a->name, b->name, SIGNIFICANT_LENGTH);
}

static int by_looks_and_address(const void *left, const void *right)
{
	const struct lookalike *a = left, *b = right;

	return by_looks(a, b) ?: COMPARE(a->address, b->address);
}

static bool same_line(const struct bpflines_line *a, const struct bpflines_line *b)
{
	return a->offset == b->offset && a->number == b->number && !strcmp(a->file, b->file);
}

static bool same_source(const struct lookalike *a, const struct lookalike *b)
{
	if (a->function->nr_lines != b->function->nr_lines ||
	    strcmp(a->program->name, b->program->name) != 0)
		return false;
	for (size_t i = 0; i < a->function->nr_lines; i++)
		if (!same_line(&a->function->lines[i], &b->function->lines[i]))
			return false;
	return true;
}

/* Only the first of each group is marked, which is where a search ends. */
static void mark_ambiguous(struct lookalikes *lookalikes)
{
	struct lookalike *first = lookalikes->list;

	for (size_t i = 1; i < lookalikes->count; i++) {
		struct lookalike *next = &lookalikes->list[i];

		if (by_looks(first, next))
			first = next;
		else if (!first->ambiguous)
			first->ambiguous = !same_source(first, next);
	}
}

int bl_lookalikes_index(struct lookalikes *lookalikes, const struct bpflines_programs *set)
{
	for (size_t i = 0; i < set->count; i++) {
		const struct bpflines_program *program = &set->programs[i]->public;

		for (size_t j = 0; j < 2 * program->nr_functions; j++) {
			const struct bpflines_function *function = &program->functions[j / 2];
			const struct lookalike entry = {
				.tag = j % 2 ? program->tag : function->tag,
				.name = function->name,
				.size = function->size,
				.address = function->address,
				.program = program,
				.program_index = i,
				.function = function,
			};

			if (!vector_push(lookalikes->list, lookalikes->count, entry))
				return -ENOMEM;
		}
	}
	vector_sort(lookalikes->list, lookalikes->count, sizeof(struct lookalike),
		    by_looks_and_address);
	mark_ambiguous(lookalikes);
	return 0;
}

/* The first that looks like the key, at or above its address. */
static const struct lookalike *search(const struct lookalikes *lookalikes,
				      const struct lookalike *key)
{
	size_t i = vector_rank(key, lookalikes->list, lookalikes->count, sizeof(*key),
			       by_looks_and_address);

	if (i == lookalikes->count || by_looks(&lookalikes->list[i], key))
		return NULL;
	return &lookalikes->list[i];
}

const struct lookalike *bl_lookalikes_find(const struct lookalikes *lookalikes,
					   const struct bpflines_symbol *symbol,
					   const struct change *load)
{
	uint32_t id = load ? load->id : 0;
	const struct lookalike *found;
	/* The program's tag is better: a subprogram's covers the addresses of its maps. */
	struct lookalike key = {
		.tag = id ? load->tag : bl_symbol_tag(symbol->name),
		.name = symbol->function_name == symbol->name ? "" : symbol->function_name,
		.size = symbol->size,
		.address = symbol->address,
	};

	if (!key.tag)
		return NULL;
	found = search(lookalikes, &key);
	if (found && found->address == key.address && (!id || id == found->program->block->info.id))
		return found;
	key.address = 0;
	found = search(lookalikes, &key);
	return found && !found->ambiguous ? found : NULL;
}
