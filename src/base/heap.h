/* The arena's allocator. Only the daemon calls it, and its books are in the daemon's memory. */
#pragma once

#include "base/arena.h"

/* Returns zeroed memory, or 0. Blocks of a page or more are page-aligned. */
arena_ref heap_alloc(size_t size);

/*
 * @size is what was asked for. Memory that a program may be reading must go through
 * retire() (shm/retire.h) instead.
 */
void heap_free(arena_ref ref, size_t size);

/* Bytes handed out and not yet freed. */
u64 heap_in_use(void);

/* The offset past the last block ever handed out. */
u64 heap_end(void);
