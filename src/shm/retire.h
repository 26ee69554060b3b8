/* Freeing shared memory that a program may still be looking at. For the daemon. */
#pragma once

#include "base/arena.h"

/*
 * The memory can no longer be found. It is freed once every section that may have seen it has been
 * left. @born is objects()->epoch from before it could first be found.
 */
void retire_since(arena_ref ref, size_t size, u64 born);

static inline void retire(arena_ref ref, size_t size)
{
	retire_since(ref, size, 0);
}

/* Frees what it can. Returns whether anything still waits. */
bool retire_reclaim(void);
