/* Which kernels a function runs in. */
#pragma once

#include "format/kernel.h"

struct callers {
	VECTOR(const struct kernel *) kernels;
};

/* Those that reach it, and those that make a call whose target we cannot tell. For AUTO_FREE. */
struct callers callers_of(const struct kernel *function);
