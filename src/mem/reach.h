/* From the bytes of a region to where this process can touch them. */
#pragma once

#include "mem/direct.h"
#include "mem/mkey.h"
#include "mem/spans.h"
#include "mem/view.h"

/*
 * The first @length bytes of a span, if they are our own or lie in a view that is there already; or
 * NULL. Like all that comes from a key, it may be used only if nothing has been revoked.
 */
static inline char *span_at_hand(const struct span *span, u64 length)
{
	const struct pinned_range *range;
	char *view;

	if (!span->region)
		return span->space == SPACE_TRUSTED ? u64_to_ptr(span->address) : NULL;
	range = &span->region->pins.only;
	if (unlikely(load_acquire(&span->region->pins.count) != 1 ||
		     span->address < range->address ||
		     span->address + length > range->address + range->length))
		return NULL;
	view = view_find(span->space, range->view);
	return likely(view) ? view + range->offset + (span->address - range->address) : NULL;
}

static inline bool span_has_pins(const struct span *span)
{
	return span->region && load_relaxed(&span->region->pins.count);
}

/*
 * Makes @span say where its first bytes really are, and cuts it down to those. Pinned ones become
 * SPACE_TRUSTED, in a view. Returns 0 or -EBUSY.
 */
int span_reach(struct span *span);

/* These surround direct accesses to the pages of two processes, of which either may be 0. */
static inline void reach_begin(struct thread_slot *thread, u32 space, u32 other_space)
{
	thread->viewed[0] = space;
	/* The sequences themselves check for revocations. */
	slot_begin_copy(thread, other_space ?: self.number, 0);
}

static inline void reach_end(struct thread_slot *thread)
{
	slot_end_copy(thread);
}

/* Copies all of @source, if both are at hand and nothing gets in the way. Sets *@moved. */
static inline bool copy_at_hand(struct thread_slot *thread, const struct span *target,
				const struct span *source, u64 *moved)
{
	char *to = span_at_hand(target, source->length);
	const char *from = span_at_hand(source, source->length);
	int err;

	if (unlikely(!to || !from || !direct_is_usable()))
		return false;
	reach_begin(thread, source->space, target->space);
	err = direct_copy(thread, to, from, source->length, moved);
	reach_end(thread);
	if (likely(!err))
		*moved = source->length;
	return !err;
}

/* direct_update() on a span. Returns -ENOSYS also if it is not pinned. */
static inline int span_update(struct thread_slot *thread, const struct span *word,
			      u64 (*apply)(const void *arg, u64 old), const void *arg, u64 *old)
{
	struct span reached = *word;
	char *at = span_at_hand(word, word->length);
	int err;

	if (!direct_is_usable())
		return -ENOSYS;
	if (unlikely(!at)) {
		err = span_has_pins(word) ? span_reach(&reached) : 0;
		if (err || reached.space != SPACE_TRUSTED)
			return err ?: -ENOSYS;
		at = u64_to_ptr(reached.address);
	}
	reach_begin(thread, 0, word->space);
	err = direct_update(thread, at, word->length, apply, arg, old);
	reach_end(thread);
	return err;
}
