/* Matches loaded functions with those of the files that --object names. */
#pragma once

#include "cli.h"
#include "object.h"

struct inlining {
	struct object *objects;
	size_t nr_objects;
	/* For notes: the first function that differs from its namesakes, and the first in doubt. */
	const char *stale, *uncertain;
};

/* Returns the exit status. Free it even on failure. */
int inlining_init(struct inlining *inlining, const struct values *paths);
void inlining_free(struct inlining *inlining);

/*
 * For each of the function's lines, the inlined call that it is in, or NULL. All are NULL if no
 * object has the function. The caller frees the array.
 */
const struct scope **inlining_scopes(struct inlining *inlining,
				     const struct bpflines_function *function);

/* Says where the objects did not fit. */
void inlining_explain(const struct inlining *inlining);
