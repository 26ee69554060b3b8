/* A function's old code and its new, taken apart once for the checks and the patch. */
#pragma once

#include "asm/source.h"

struct revision {
	struct source *source;
	struct program old, new;
	struct trace old_trace, new_trace;
};

#define AUTO_REVISION CLEANUP(revision_free) struct revision

/* Also completes the source's moves and foreign targets. The revision must then stay in place. */
void revision_read(struct revision *revision, const struct kernel *kernel, struct source *source);
void revision_free(struct revision *revision);
