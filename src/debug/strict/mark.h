/*
 * Noticing, in strict mode, that a region's memory is no longer what was registered.
 *
 * Hardware pins the pages, and goes on using them after munmap(). We cannot pin, nor watch
 * munmap(), which UCX patches. So registering marks the mappings with MADV_RANDOM, which does
 * nothing to memory that is resident, and which no new mapping has. Whole mappings are marked,
 * since mremap() fails on one that has been split.
 */
#pragma once

#include "mem/mkey.h"

/* For the process that has just registered the region, from within a read-side section. */
void mark_region(struct mkey *region);

/* Whether some of these bytes of a region, in its owner's terms, have been unmapped since. */
bool mark_is_lost(struct mkey *region, u64 address, u64 length);
