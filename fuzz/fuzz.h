/* What every target has. */
#pragma once

#include "base/util.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static inline void require(bool condition)
{
	if (!condition)
		abort();
}
