/*
 * The arena: all state that the daemon and programs share, in one sparse memfd of fixed size.
 *
 * Every process maps it at an address of its own, so it holds offsets and never pointers. It
 * starts with a fixed section for each folder that has shared state; the rest is a heap, which
 * only the daemon allocates from (base/heap.h).
 */
#pragma once

#include "base/util.h"

#define ARENA_BYTES (16ULL << 30)
#define ARENA_UNIT 64

#define ARENA_FABRIC (0UL << 20)
#define ARENA_FAULTS (ARENA_FABRIC + (64UL << 10))
#define ARENA_TRACE (ARENA_FAULTS + (64UL << 10))
#define ARENA_OBJECTS (1UL << 20)
#define ARENA_HEAP (8UL << 20)

/* A place in the heap, in units of ARENA_UNIT, so that one atomic word holds it. 0 is nowhere. */
typedef u32 arena_ref;

extern char *arena_base;
extern u64 arena_readable;

/* Creates the arena and maps it. Returns its descriptor or -errno. */
int arena_create(void);
int arena_map(int fd);
void arena_unmap(void);
void arena_extend(u64 end);

static inline u64 arena_offset(arena_ref ref)
{
	return (u64)ref * ARENA_UNIT;
}

/*
 * The @size bytes at @ref. The mapping becomes readable only as far as it is used, since
 * valgrind's leak check and mlockall() would otherwise touch all of it.
 */
static inline void *arena_at(arena_ref ref, size_t size)
{
	u64 offset = arena_offset(ref);

	if (unlikely(offset + size > load_acquire(&arena_readable)))
		arena_extend(offset + size);
	return arena_base + offset;
}

static inline arena_ref arena_ref_of(const void *object)
{
	return ((const char *)object - arena_base) / ARENA_UNIT;
}
