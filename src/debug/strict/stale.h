/* Noticing, in strict mode, that a region's pages are no longer at its addresses. */
#pragma once

#include "mem/mkey.h"

/* Of some bytes of a region, in its owner's terms. What is not pinned is never stale. */
bool region_is_stale(const struct mkey *region, u64 address, u64 length);
