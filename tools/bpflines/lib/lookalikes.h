/*
 * Finds a recorded function among the programs of a snapshot, which may come from another load or
 * boot. A tag alone is no key, since it covers only instructions: name and size must agree too.
 */
#pragma once

#include "history.h"

struct lookalike {
	const char *tag; /* each function is listed under its own, and under its program's */
	const char *name;
	uint32_t size;
	uint64_t address;
	const struct bpflines_program *program;
	size_t program_index;
	const struct bpflines_function *function;
	bool ambiguous; /* another with this tag, name and size has other lines */
};

struct lookalikes {
	struct lookalike *list; /* the caller frees it, even on failure */
	size_t count;
};

int bl_lookalikes_index(struct lookalikes *lookalikes, const struct bpflines_programs *set);

/* load may be NULL. So is the result, if nothing matches or the choice would be a guess. */
const struct lookalike *bl_lookalikes_find(const struct lookalikes *lookalikes,
					   const struct bpflines_symbol *symbol,
					   const struct change *load);
