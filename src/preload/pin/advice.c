/* madvise(), where a shared mapping would not take it as the program's private one does. */
#include "preload/pin/pin.h"

#include "preload/pin/move.h"
#include "preload/preload.h"

#include <sys/mman.h>

/* Linux 6.13's, which discards the pages first. */
#define ADVICE_GUARD_INSTALL 102

static bool discards(int advice)
{
	return advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED ||
	       advice == ADVICE_GUARD_INSTALL;
}

static bool is_attribute(int advice)
{
	switch (advice) {
	case MADV_NORMAL:
	case MADV_RANDOM:
	case MADV_SEQUENTIAL:
	case MADV_DONTFORK:
	case MADV_DOFORK:
	case MADV_MERGEABLE:
	case MADV_UNMERGEABLE:
	case MADV_HUGEPAGE:
	case MADV_NOHUGEPAGE:
	case MADV_DONTDUMP:
	case MADV_DODUMP:
		return true;
	default:
		return false;
	}
}

/* Returns -errno for the whole call, if that is what it comes to. */
static int advise_pinned(const struct mapping *mapping, int advice)
{
	const struct extent *extent = extent_of(mapping);
	u64 parked = parked_address(mapping), parked_end = extent->parked + extent->parked_length;

	/* The keys keep the old pages, and the program gets new ones. */
	if (discards(advice) && (advice == MADV_DONTNEED_LOCKED || !is_locked(mapping)))
		return move_back_empty(mapping) ? 0 : -ENOMEM;
	if (is_attribute(advice) && parked < parked_end)
		sys_call(madvise, parked, min(mapping_length(mapping), parked_end - parked),
			 advice);
	return advice == MADV_REMOVE ? -EINVAL : 0;
}

/* Finds the first pinned pages of a range. */
static bool find_pinned(u64 start, u64 end, struct mapping *pinned)
{
	bool found = false;

	if (!books_lock())
		return false;
	while (!found && start < end && mappings_next_within(&books->maps, start, end, pinned)) {
		found = extent_of(pinned);
		start = pinned->end;
	}
	books_unlock();
	return found;
}

/* Linux never takes pages that are pinned, so for those this advice means nothing. */
static int free_unpinned(u64 start, u64 end, int (*real)(void *, size_t, int))
{
	struct mapping pinned;

	for (; find_pinned(start, end, &pinned); start = pinned.end)
		if (start < pinned.start &&
		    real(u64_to_ptr(start), pinned.start - start, MADV_FREE))
			return -1;
	return start < end ? real(u64_to_ptr(start), end - start, MADV_FREE) : 0;
}

/* Allocators discard all the time. Only private, anonymous memory takes MADV_FREE. */
static bool is_surely_unpinned(u64 start, u64 end, int advice)
{
	return !load_relaxed(&books->num_extents) ||
	       (mappings_are_slow() && (advice == MADV_FREE || discards(advice)) &&
		!sys_call(madvise, start, end - start, MADV_FREE));
}

int pins_advise(void *address, size_t length, int advice, int (*real)(void *, size_t, int))
{
	u64 start = (uintptr_t)address, end = start + align_up(length, PAGE_BYTES);
	int err = 0;

	if (start % PAGE_BYTES || end <= start || is_surely_unpinned(start, end, advice))
		return real(address, length, advice);
	if (advice == MADV_FREE)
		return free_unpinned(start, end, real);
	if ((discards(advice) || is_attribute(advice) || advice == MADV_REMOVE) && books_lock()) {
		for_each_mapping(mapping, &books->maps, start, end)
			if (!err && extent_of(&mapping))
				err = advise_pinned(&mapping, advice);
		books_unlock();
	}
	return err ? libc_result(err) : real(address, length, advice);
}
