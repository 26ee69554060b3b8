#include "debug/strict/mark.h"

#include "base/mappings.h"
#include "base/sys.h"
#include "shm/process.h"

#include <stdlib.h>
#include <sys/mman.h>

/* The keys that this process has marked. A child starts afresh: it may lack its parent's heap. */
static struct {
	u32 process;
	struct marked_key {
		u32 node, key;
	} * keys;
	size_t count, room;
} marked;

/* The number of the process that holds it, so that it is free in a child. */
static u32 marked_lock;

static struct mkey *find_marked(struct marked_key key)
{
	struct mkey *region = mkey_find(key.node, key.key);

	return region && region->space == self.number && load_acquire(&region->marked) ? region :
											 NULL;
}

static bool remember(struct marked_key key)
{
	size_t kept = 0;
	struct marked_key *grown;

	if (marked.count == marked.room) {
		for (size_t i = 0; i < marked.count; i++)
			if (find_marked(marked.keys[i]))
				marked.keys[kept++] = marked.keys[i];
		marked.count = kept;
		grown = reallocarray(marked.keys, 2 * kept + 16, sizeof(*grown));
		if (!grown)
			return false;
		marked.keys = grown;
		marked.room = 2 * kept + 16;
	}
	marked.keys[marked.count++] = key;
	return true;
}

/* The new mark would hide that the mapping has replaced the memory of older regions. */
static bool mark_mapping(struct mapping mapping, void *unused)
{
	if (mapping.random)
		return true;
	for (size_t i = 0; i < marked.count; i++) {
		struct mkey *old = find_marked(marked.keys[i]);

		if (old && old->address < mapping.end &&
		    mapping.start < old->address + old->length) {
			old->lost_start = mapping.start;
			old->lost_end = mapping.end;
		}
	}
	sys_call(madvise, mapping.start, mapping.end - mapping.start, MADV_RANDOM);
	return true;
}

static bool cover(struct mapping mapping, void *arg)
{
	u64 *next = arg;

	if (mapping.start > *next || !mapping.random)
		return false;
	*next = mapping.end;
	return true;
}

/* 1 if all of the range has the mark, 0 if not, or -errno. */
static int has_mark(s32 tid, u64 start, u64 length)
{
	u64 next = start;

	return mappings_walk(tid, start, start + length, cover, &next) ?: next >= start + length;
}

/* Where the mark does not take, the region is never judged. */
void mark_region(struct mkey *region)
{
	s32 tid = self.process->tid & FUTEX_TID_MASK;

	lock_order_check(LEVEL_MARKS);
	for (u32 turn = 0; exchange(&marked_lock, self.number) == self.number; turn++)
		back_off(turn);
	if (marked.process != self.number)
		marked = (typeof(marked)){ .process = self.number };

	mappings_walk(tid, region->address, region->address + region->length, mark_mapping, NULL);
	region->lost_start = region->lost_end = region->page_faults = 0;
	if (has_mark(tid, region->address, region->length) > 0 &&
	    remember((struct marked_key){ region->node, region->key }))
		store_release(&region->marked, true);
	store_release(&marked_lock, 0);
}

/*
 * Looking at the mappings is slow. But new memory is either absent or has cost its process a page
 * fault, and both are quick to see.
 */
bool mark_is_lost(struct mkey *region, u64 address, u64 length)
{
	const struct process *owner = process_find_alive(region->space);
	s32 tid = owner ? load_relaxed(&owner->tid) & FUTEX_TID_MASK : 0;
	u64 faults;

	if (!owner || !load_acquire(&region->marked))
		return false;
	if (address < region->lost_end && region->lost_start < address + length)
		return true;
	faults = mappings_page_faults(owner->pid);
	if (faults && faults == load_relaxed(&region->page_faults) &&
	    mappings_are_present(tid, address, address + length))
		return false;

	if (has_mark(tid, region->address, region->length)) {
		store_relaxed(&region->page_faults, faults);
		return false;
	}
	return !has_mark(tid, address, length) && process_find_alive(region->space) &&
	       load_acquire(&region->valid);
}
