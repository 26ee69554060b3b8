/* Looking up an image's defined symbols by name. */
#pragma once

#include "elf/image.h"

/* Release it with AUTO_FREE. */
struct symbol_index {
	const struct symbol **slots; /* a hash table */
	size_t mask;
	size_t suffix;
};

/* Of the symbols whose names end in the suffix, by what comes before it. */
struct symbol_index symbols_index(const struct image *image, const char *suffix);
/* The first of that name, or NULL. */
const struct symbol *symbols_find(const struct symbol_index *index, struct span name);

/* Whether it is some kernel's NAME.kd. */
bool symbol_is_descriptor(const struct symbol *symbol);
