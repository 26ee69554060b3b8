/* Ranges of this process's own memory, as Linux would find them if it pinned their pages. */
#pragma once

#include "base/util.h"

/* REQUEST_RANGE_GOOD; or REQUEST_RANGE_BAD, perhaps with the flag that says why. */
u32 range_check(u64 address, u64 length, bool writable);

/* Faults the pages in. Returns false if they are not there to be had. */
bool range_prefetch(u64 address, u64 length, bool writable);
