/* Freeing shared memory that a program may still be looking at. For the daemon. */
#pragma once

#include "base/arena.h"

/* The memory can no longer be found. It is freed once every slot that was busy has been left. */
void retire(arena_ref ref, size_t size);

/* Frees what it can. Returns whether anything still waits. */
bool retire_reclaim(void);
