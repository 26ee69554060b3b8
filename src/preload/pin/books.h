/*
 * What this process has pinned, and for which regions.
 *
 * The books do not say where pinned pages are mapped now: the program can unmap or move them
 * without our knowing. The kernel's list of mappings does, by their offsets in the pin file.
 *
 * Nothing here may call malloc(), which calls madvise(), and whose locks a held thread may have.
 */
#pragma once

#include "base/mappings.h"
#include "mem/pinned.h"

#define MOST_REFS 65535
#define PAGEMAP_BATCH 4096

/* A range of one mapping that was pinned at one time. Its index is its slot in the pin file. */
struct extent {
	u64 address, length; /* where it was then */
	/*
	 * The program's own mapping, moved out of the way and emptied. It keeps all that the kernel
	 * knows of the memory, and joins its neighbours again when it goes back. Or, the alias.
	 */
	u64 parked, parked_length;
	u32 refs; /* the first, in the order of their starts; 0 for none */
	bool is_alias;
	bool is_put_off;  /* see give_back.c */
	bool has_grown;	  /* by mremap() */
	bool has_strayed; /* pages may be mapped where a look at its old place would not show */
};

/* A region's hold on part of an extent. The first of a region's has its key, and gives its id. */
struct ref {
	u64 address;	/* as the region has it */
	u64 start, end; /* in the extent */
	u32 slot;
	u32 next, next_of_region;
	u32 node, key;
};

struct books {
	int file; /* the pin file; it and @maps are good while the books are locked */
	struct mappings maps;
	dev_t device;
	u64 inode;

	bool is_childs; /* a copy, for the moment after fork() */
	u32 num_put_off;
	u32 num_extents, slots_used, refs_used, free_refs;
	struct extent extents[PIN_SLOTS];
	struct ref refs[1 + MOST_REFS];

	u64 pagemap[PAGEMAP_BATCH];
	char stack[64 << 10] __cacheline;
};

/* NULL until something is to be pinned. */
extern struct books *books;

/* Some mapping that the program takes for one may be in pieces for good. */
extern bool pins_leave_splits;

/* Returns why nothing can be pinned, if that is so. The caller has paused the helper. */
enum unpinned books_open(void);
/* Returns false, with nothing locked, if the program has closed our descriptors behind libc. */
bool books_lock(void);
void books_unlock(void);

/* In the child: the first makes the books usable, and the second ends them. */
bool books_after_fork(void);
void books_forget(void);

static inline u32 slot_of(const struct extent *extent)
{
	return extent - books->extents;
}

static inline u64 extent_offset(const struct extent *extent)
{
	return (u64)slot_of(extent) << PIN_SLOT_SHIFT;
}

/* The extent whose pages a mapping has; or NULL. */
static inline struct extent *extent_of(const struct mapping *mapping)
{
	return mapping->inode == books->inode && mapping->device == books->device ?
		       &books->extents[(mapping->offset >> PIN_SLOT_SHIFT) % PIN_SLOTS] :
		       NULL;
}

/* Finds the next of the program's own mappings of pinned pages. Views are not among them. */
bool books_next_pinned(struct mapping *mapping);

#define for_each_pinned(it) for (struct mapping it = {}; books_next_pinned(&(it));)

/* NOLINTBEGIN(bugprone-macro-parentheses): @it is declared here. */
#define for_each_ref_of_region(it, id)                             \
	for (struct ref *it = &books->refs[id]; it != books->refs; \
	     it = &books->refs[it->next_of_region])
/* NOLINTEND(bugprone-macro-parentheses) */

/* These return NULL if there is no room. An extent is in use once it has @parked. */
struct extent *extent_alloc(void);
void extent_free(struct extent *extent);
struct ref *ref_add(struct extent *extent, u64 address, u64 start, u64 end);
/* The first takes it off its extent. */
void ref_unlink(struct ref *ref);
void ref_free(struct ref *ref);

/* Finds the first part of @start..@end that no region holds, and moves them to it. */
bool extent_next_gap(const struct extent *extent, u64 *start, u64 *end);
