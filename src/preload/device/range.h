/* Ranges of this process's memory. */
#pragma once

#include "base/util.h"

/* Whether the kernel could pin the range: all of it is mapped, readable, and writable if asked. */
bool range_is_mapped(u64 address, u64 length, bool writable);

/* Faults the range in, as far as it can. */
void range_prefetch(u64 address, u64 length, bool writable);
