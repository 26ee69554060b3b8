/* Every stay of a BPF function at an address, joined with the program that gives its lines. */
#pragma once

#include "history.h"

struct symbol {
	struct bpflines_symbol public;
	const struct change *load; /* NULL if the recording lacks it */
	bool owns_name;
};

struct symbols {
	struct symbol *list;
	size_t count;
};

/*
 * The result is in order of precedence: where two cover an address at one time, the later wins.
 * It points into the history and both sets. Free it even on failure.
 */
int bl_symbols_build(struct symbols *symbols, const struct history *history,
		     const struct bpflines_programs *own, const struct bpflines_programs *extra);
/* Gives the set's programs to the symbols that lack lines. Their order stays. */
int bl_symbols_borrow(struct symbols *symbols, const struct bpflines_programs *set);
void bl_symbols_free(struct symbols *symbols);
