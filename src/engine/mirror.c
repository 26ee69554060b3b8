#include "engine/mirror.h"

#include "shm/process.h"

/* Release: the last word has the owner bit, and the counter by which a collapsed CQ is polled. */
static void show(u8 *to, const u8 *entry, size_t size)
{
	size_t last = size - sizeof(u64);

	memcpy(to, entry, last);
	store_release((u64 *)(to + last), *(const u64 *)(entry + last));
}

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
		u32 index;

		if (!lock_try(thread, &cq->lock, RANK_CQ)) {
			process_call(cq->owner);
			break;
		}
		index = next_to_show(cq, slots);
		memcpy(entry, cq_entry(buffer, index), size);
		lock_release(&cq->lock);
		show(u64_to_ptr(cq->mirror + (index & (slots - 1)) * size), entry, size);
		store_release(&cq->mirrored, index + 1);
	}
	if (cq->mirrored != before)
		cq_notify_shown(thread, cq, (s32)(load_relaxed(&cq->after_solicited) - before) > 0);
}
