#include "engine/mirror.h"

#include "engine/devx_memory.h"
#include "shm/process.h"

/* Entries that later ones would overwrite are passed over. Needs the CQ's lock. */
static u32 next_to_show(const struct cq *cq, u32 slots)
{
	return cq->ring.pi - min(cq->ring.pi - cq->mirrored, slots);
}

void mirror_update(struct thread_slot *thread, struct cq *cq)
{
	const struct cq_buffer *buffer = &cq->ring.buffer;
	u32 before = cq->mirrored, slots = cq->is_collapsed ? 1 : buffer->nent;
	size_t size = cq_entry_bytes(buffer);
	u8 entry[2 * CQ_ENTRY_BYTES];

	while (cq->mirrored != load_acquire(&cq->ring.pi)) {
		struct devx_address to = { cq->node, cq->mirror_key, cq->mirror };
		u32 index;

		if (!lock_try(thread, &cq->lock, RANK_CQ)) {
			process_call(cq->owner);
			break;
		}
		index = next_to_show(cq, slots);
		memcpy(entry, cq_entry(buffer, index), size);
		lock_release(&cq->lock);
		to.address += (index & (slots - 1)) * size;
		/* Its last word has the owner bit, and the counter by which a collapsed CQ is
		 * polled. */
		if (memory_may_retry(devx_memory_write(thread, to, entry, size))) {
			process_call(cq->owner);
			break;
		}
		store_release(&cq->mirrored, index + 1);
	}
	if (cq->mirrored != before)
		cq_notify_shown(thread, cq, (s32)(load_relaxed(&cq->after_solicited) - before) > 0);
}
