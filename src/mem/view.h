/*
 * This process's mappings of pin files, its own included.
 *
 * A view is made when it is first needed, and stays good whichever region has its slot next. There
 * are at most VIEWS. One that is displaced is unmapped once no section can be using it.
 */
#pragma once

#include "base/mappings.h"
#include "mem/pinned.h"

#define VIEW_SET_BITS 10
#define VIEW_WAYS 4
#define VIEWS (VIEW_WAYS << VIEW_SET_BITS)

struct view {
	u64 key;
	char *base;
	struct view *next; /* once it is out of the table */
};

extern struct view *view_table[VIEWS];

static inline u64 view_key(u32 space, u32 view)
{
	return (u64)space << 32 | view;
}

static inline struct view **view_set(u64 key)
{
	return &view_table[(key * 0x9e3779b97f4a7c15ULL >> (64 - VIEW_SET_BITS)) * VIEW_WAYS];
}

/* A view of process @space's file, which is good until the section is left; or NULL. */
static inline char *view_find(u32 space, u32 view)
{
	u64 key = view_key(space, view);
	struct view **set = view_set(key);

	for (int way = 0; way < VIEW_WAYS; way++) {
		const struct view *found = load_acquire(&set[way]);

		if (likely(found && found->key == key))
			return found->base;
	}
	return NULL;
}

/* Finds or makes one. Returns -EBUSY if that must be tried again, or another -errno. */
int view_get(u32 space, u32 view, char **base);

/*
 * Unmaps the views that are displaced or of processes that have gone, or @all. It is for the helper
 * thread, or one that has paused it, outside a section.
 */
void views_sweep(bool all);

/* While the helper thread is paused and these are locked, no view comes or goes. */
void views_lock(void);
void views_unlock(void);
/* Whether a mapping of this process's own pin file is a view, and so not the program's. */
bool view_is_own(const struct mapping *mapping);

/* In the child, which has inherited none. */
void views_after_fork(void);
