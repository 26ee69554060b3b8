#include "elf/symbols.h"

/* Mangled names are long, so this takes a word at a time. */
static size_t hash(struct span name)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;
	uint64_t sum = get_le(name.data, name.size % 4);

	for (size_t at = name.size % 4; at < name.size; at += 4)
		sum = ((sum << 5 | sum >> 59) ^ get32(name.data + at)) * golden;
	return sum * golden >> 32;
}

static const struct symbol **slot_of(const struct symbol_index *index, struct span name)
{
	size_t at = hash(name);

	for (;; at++) {
		const struct symbol **slot = &index->slots[at & index->mask];

		if (!*slot ||
		    span_equal(name, span_at((*slot)->name, strlen((*slot)->name) - index->suffix)))
			return slot;
	}
}

struct symbol_index symbols_index(const struct image *image, const char *suffix)
{
	struct symbol_index index = { .mask = 1, .suffix = strlen(suffix) };

	while (index.mask < 2 * image->symbols.count)
		index.mask = 2 * index.mask + 1;
	index.slots = xcalloc(index.mask + 1, sizeof(*index.slots));
	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.at[i], **slot;
		size_t length = strlen(symbol->name);

		if (!symbol->section || length <= index.suffix ||
		    strcmp(symbol->name + length - index.suffix, suffix) != 0)
			continue;
		slot = slot_of(&index, span_at(symbol->name, length - index.suffix));
		*slot = *slot ?: symbol;
	}
	return index;
}

const struct symbol *symbols_find(const struct symbol_index *index, struct span name)
{
	return *slot_of(index, name);
}

bool symbol_is_descriptor(const struct symbol *symbol)
{
	size_t length = strlen(symbol->name);

	return symbol->section && length > 3 && !strcmp(symbol->name + length - 3, ".kd");
}
