#include "mlx5/recv_queue.h"

#include "mlx5/doorbell.h"

#include <infiniband/mlx5dv.h>
#include <string.h>

/* The swap fails if someone has stored a later value since we looked. */
void rq_note_posted(struct rq *rq)
{
	u32 before = load_acquire(&rq->posted);

	compare_exchange(&rq->posted, before, (u16)doorbell_read_own(rq->doorbell));
}

u32 rq_depth(struct thread_slot *thread, const struct rq *rq)
{
	u32 posted;

	if (doorbell_read(thread, rq->owner, rq->doorbell, &posted))
		return 0;
	return (u16)(posted - load_relaxed(&rq->taken));
}

/* A count beyond the size of the ring is corrupt, and stands for nothing. */
static bool offers_receive(const struct rq *rq, u16 posted)
{
	return (u16)(posted - rq->taken - 1) < rq->entries;
}

static __noinline int find_posted(struct rq_hold *hold)
{
	struct rq *rq = hold->rq;
	u32 posted = load_acquire(&rq->posted);

	if (!offers_receive(rq, posted) && rq->entries) {
		rq_make_stealable(hold);
		if (doorbell_read(hold->thread, rq->owner, rq->doorbell, &posted))
			return -ESRCH;
		if (!rq_make_firm(hold))
			return -EAGAIN;
		if (offers_receive(rq, posted))
			store_relaxed(&rq->posted, (u16)posted);
	}
	if (!offers_receive(rq, posted))
		return -ENOENT;
	rq->posted_seen = posted;
	return 0;
}

static const u8 *entry_in_arena(const struct rq *rq, u32 slot)
{
	const u8 *ring = arena_at(rq->ring, (size_t)rq->entries << rq->stride_shift);

	return ring + ((size_t)(slot & (rq->entries - 1)) << rq->stride_shift);
}

/* For a queue that is consumed in order, with several entries to a cache line. */
static const u8 *entry_in_line(struct rq *rq)
{
	size_t offset =
		((size_t)(rq->taken & (rq->entries - 1)) << rq->stride_shift) % CACHE_LINE_BYTES;
	u16 in_line = (CACHE_LINE_BYTES - offset) >> rq->stride_shift;
	u16 posted = rq->posted_seen - rq->taken;

	if ((u16)(rq->copied - rq->taken - 1) >= in_line) {
		memcpy(rq->line, entry_in_arena(rq, rq->taken) - offset, CACHE_LINE_BYTES);
		/* Release: a holder that dies here leaves no half of a line in use. */
		store_release(&rq->copied, rq->taken + min(posted, in_line));
		if (posted > in_line)
			__builtin_prefetch(entry_in_arena(rq, rq->taken + in_line));
	}
	return rq->line + offset;
}

static int fetch_entry(struct rq_hold *hold, u32 slot, void *entry)
{
	const struct rq *rq = hold->rq;
	u64 address = rq->address + ((u64)(slot & (rq->entries - 1)) << rq->stride_shift);

	rq_make_stealable(hold);
	if (memory_access(hold->thread, rq->owner, address, entry, BIT(rq->stride_shift), INWARD))
		return -ESRCH;
	return rq_make_firm(hold) ? 0 : -EAGAIN;
}

static inline void decode(const struct rq *rq, const void *entry, struct receive *receive)
{
	const struct mlx5_wqe_data_seg *segment = entry;
	const struct mlx5_wqe_data_seg *end = segment + BIT(rq->stride_shift) / sizeof(*segment);
	const struct mlx5_wqe_srq_next_seg *link = entry;

	receive->next = rq->linked ? be16_to_cpu(link->next_wqe_index) & (rq->entries - 1) : 0;
	receive->num_sges = 0;
	for (segment += rq->linked || rq->has_signature; segment < end; segment++) {
		struct sge sge = { be64_to_cpu(segment->addr), be32_to_cpu(segment->byte_count),
				   be32_to_cpu(segment->lkey) };

		if (sge.key == MLX5_INVALID_LKEY)
			break;
		receive->sges[receive->num_sges++] = sge;
	}
}

static __noinline int peek_from_afar(struct rq_hold *hold, struct receive *receive)
{
	u64 entry[RECEIVE_MAX_BYTES / sizeof(u64)];
	int err = fetch_entry(hold, receive->index, entry);

	if (!err)
		decode(hold->rq, entry, receive);
	return err;
}

int rq_read_taken(struct rq_hold *hold, u16 index, struct receive *receive)
{
	receive->index = index;
	if (!hold->rq->ring)
		return peek_from_afar(hold, receive);
	decode(hold->rq, entry_in_arena(hold->rq, index), receive);
	return 0;
}

int rq_peek(struct rq_hold *hold, struct receive *receive)
{
	struct rq *rq = hold->rq;
	int err = rq->posted_seen == rq->taken ? find_posted(hold) : 0;

	if (err)
		return err;
	receive->index = rq->linked ? rq->head : rq->taken;
	if (unlikely(!rq->ring))
		return peek_from_afar(hold, receive);
	if (!rq->linked && BIT(rq->stride_shift) < CACHE_LINE_BYTES) {
		decode(rq, entry_in_line(rq), receive);
		return 0;
	}

	decode(rq, entry_in_arena(rq, receive->index), receive);
	/* The owner wrote the next entry, so it is in the owner's cache. */
	if ((u16)(rq->posted_seen - rq->taken) > 1)
		__builtin_prefetch(entry_in_arena(rq, rq->linked ? receive->next : rq->taken + 1));
	return 0;
}
