/*
 * A thread can be stopped inside a section for hours. It holds on to what existed while it last
 * ran, but must not hold on to all that others make and destroy meanwhile. So the daemon notes
 * since when it has not run at all, and frees whatever was born after that.
 */
#include "shm/retire.h"

#include "base/clock.h"
#include "base/heap.h"
#include "base/list.h"
#include "shm/process.h"
#include "shm/thread_state.h"

#include <stdlib.h>

/* A section that has lasted this long is looked into, and again as often. */
#define SUSPECT_NS NS_PER_MS
#define MOST_SUSPECTS 1024

struct retired {
	struct list link;
	u64 born, epoch;
	size_t size;
	arena_ref ref;
};

/* A section that keeps a block from being freed. */
struct suspect {
	const struct thread_slot *thread;
	u64 entered; /* its epoch */
	u64 stamp;   /* thread_halt_stamp()'s */
	u64 halted;  /* an epoch since before which the thread has had that stamp */
	bool still_there;
};

/* What a halted thread may have seen is set aside, so that it is not looked at again and again. */
static LIST(waiting);
static LIST(set_aside);
static struct suspect suspects[MOST_SUSPECTS];
static size_t num_suspects;

/* If there is no memory to remember it with, the block is only lost to reuse. */
void retire_since(arena_ref ref, size_t size, u64 born)
{
	/* A full barrier: a section that reads the new epoch cannot find what was just unlinked. */
	u64 epoch = __atomic_fetch_add(&objects()->epoch, 1, __ATOMIC_SEQ_CST);
	struct retired *block = ref ? malloc(sizeof(*block)) : NULL;

	if (!block)
		return;
	*block = (struct retired){ .born = born, .epoch = epoch, .size = size, .ref = ref };
	list_add_tail(&waiting, &block->link);
}

static u64 oldest_section(void)
{
	u64 oldest = UINT64_MAX;

	for_each_process(process)
		for_each_slot(thread, process)
			oldest = min(oldest, load_acquire(&thread->epoch) ?: UINT64_MAX);
	return oldest;
}

static void release(struct retired *block)
{
	heap_free(block->ref, block->size);
	list_del(&block->link);
	free(block);
}

static void release_older(struct list *blocks, u64 oldest)
{
	list_for_each_safe(struct retired, block, blocks, link) {
		if (block->epoch >= oldest)
			return;
		release(block);
	}
}

static struct suspect *suspect_for(const struct thread_slot *thread, u64 entered)
{
	for (struct suspect *suspect = suspects; suspect < suspects + num_suspects; suspect++)
		if (suspect->thread == thread && suspect->entered == entered)
			return suspect;
	if (num_suspects == MOST_SUSPECTS)
		return NULL;
	suspects[num_suspects] = (struct suspect){ .thread = thread, .entered = entered };
	return &suspects[num_suspects++];
}

/* Returns whether the thread has stayed halted since we last looked. */
static bool examine(struct suspect *suspect)
{
	u64 stamp = thread_halt_stamp(load_relaxed(&suspect->thread->tid));

	suspect->still_there = true;
	if (stamp && stamp == suspect->stamp)
		return true;
	suspect->stamp = stamp;
	suspect->halted = __atomic_add_fetch(&objects()->epoch, 1, __ATOMIC_SEQ_CST);
	return false;
}

/* Examines the sections from before @stale. Returns the oldest of all that are not halted. */
static u64 examine_sections(u64 stale)
{
	u64 oldest = UINT64_MAX;
	size_t kept = 0;

	for_each_process(process) {
		for_each_slot(thread, process) {
			u64 entered = load_acquire(&thread->epoch) ?: UINT64_MAX;
			struct suspect *suspect =
				entered < stale ? suspect_for(thread, entered) : NULL;

			if (!suspect || !examine(suspect))
				oldest = min(oldest, entered);
		}
	}
	for (size_t i = 0; i < num_suspects; i++) {
		if (!suspects[i].still_there)
			continue;
		suspects[kept] = suspects[i];
		suspects[kept++].still_there = false;
	}
	num_suspects = kept;
	return oldest;
}

static bool is_seen_by_a_suspect(const struct retired *block)
{
	for (size_t i = 0; i < num_suspects; i++)
		if (suspects[i].entered <= block->epoch && block->born < suspects[i].halted)
			return true;
	return false;
}

static void pass_halted_threads(void)
{
	static u64 next_look, epoch_at_last_look;
	u64 oldest;

	if (clock_now() < next_look)
		return;
	oldest = examine_sections(epoch_at_last_look);
	epoch_at_last_look = load_relaxed(&objects()->epoch);
	next_look = clock_now() + SUSPECT_NS;

	list_for_each_safe(struct retired, block, &waiting, link) {
		if (block->epoch >= oldest)
			return;
		if (is_seen_by_a_suspect(block)) {
			list_del(&block->link);
			list_add_tail(&set_aside, &block->link);
		} else {
			release(block);
		}
	}
}

bool retire_reclaim(void)
{
	u64 oldest;

	if (list_empty(&waiting) && list_empty(&set_aside))
		return false;
	oldest = oldest_section();
	release_older(&set_aside, oldest);
	release_older(&waiting, oldest);
	if (!list_empty(&waiting))
		pass_halted_threads();
	return !list_empty(&waiting) || !list_empty(&set_aside);
}
