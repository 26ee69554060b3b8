#include "shm/retire.h"

#include "base/heap.h"
#include "base/list.h"
#include "shm/process.h"

#include <stdlib.h>

struct retired {
	struct list link;
	u64 epoch;
	size_t size;
	arena_ref ref;
};

static LIST(waiting);

/* If there is no memory to remember it with, the block is only lost to reuse. */
void retire(arena_ref ref, size_t size)
{
	/* A full barrier: a slot that reads the new epoch cannot find what was just unlinked. */
	u64 epoch = __atomic_fetch_add(&objects()->epoch, 1, __ATOMIC_SEQ_CST);
	struct retired *block = ref ? malloc(sizeof(*block)) : NULL;

	if (!block)
		return;
	*block = (struct retired){ .epoch = epoch, .size = size, .ref = ref };
	list_add_tail(&waiting, &block->link);
}

static u64 oldest_busy_epoch(void)
{
	u64 oldest = UINT64_MAX;

	for_each_process(process) {
		for_each_slot(thread, process)
		{
			u64 epoch = load_acquire(&thread->epoch);

			if (epoch)
				oldest = min(oldest, epoch);
		}
	}
	return oldest;
}

bool retire_reclaim(void)
{
	u64 oldest = list_empty(&waiting) ? 0 : oldest_busy_epoch();

	list_for_each_safe(struct retired, block, &waiting, link) {
		if (block->epoch >= oldest)
			return true;
		heap_free(block->ref, block->size);
		list_del(&block->link);
		free(block);
	}
	return false;
}
