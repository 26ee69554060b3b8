#include "mem/indirect.h"

void translations_seal(struct translations *list, u32 count, u32 repeats)
{
	u64 start = 0;

	for (struct translation *entry = list->entries; entry < list->entries + count; entry++) {
		if (list->is_fixed_size)
			entry->length = 1ULL << (list->log_entity_size & 31);
		entry->start = start;
		start += entry->length;
	}
	list->count = count;
	list->repeats = repeats;
	list->block_bytes = start;
}

/* At most @most bytes from @offset on; none if the translations end before that. */
static struct sge piece_at(const struct mkey *key, u64 offset, u32 most)
{
	const struct translations *list = translations_of(key);
	u64 block_bytes = load_relaxed(&list->block_bytes), within;
	u32 low = 0, high = min(list->count, list->capacity);
	struct translation entry;

	if (!high || !block_bytes || offset / block_bytes >= list->repeats)
		return (struct sge){};
	within = offset % block_bytes;
	while (high - low > 1) {
		u32 middle = (low + high) / 2;

		if (list->entries[middle].start <= within)
			low = middle;
		else
			high = middle;
	}
	entry = list->entries[low];
	within -= entry.start;
	if (within >= entry.length)
		return (struct sge){};
	return (struct sge){ entry.address + offset / block_bytes * entry.stride + within,
			     min(entry.length - within, most), entry.key };
}

static bool is_bound_elsewhere(const struct mkey *key, const struct key_use *use)
{
	return use->qpn != NO_QPN && mkey_is_bound_elsewhere(key, use->qpn);
}

/* Follows the first bytes of a range down to memory. @piece is the last that was looked at. */
static enum key_error first_span(const struct key_use *use, const struct mkey *key, u64 offset,
				 u32 length, struct span *span, struct sge *piece)
{
	for (int depth = 0; depth < INDIRECT_MAX_DEPTH; depth++) {
		enum key_error error;

		*piece = piece_at(key, offset, length);
		if (!piece->length)
			return KEY_UNTRANSLATED;
		key = mkey_find(use->node, piece->key);
		if (!key || key->type != MKEY_INDIRECT)
			return key_check(use, *piece, span);
		error = key_check_record(key, use->pd, use->access, *piece, span);
		if (error)
			return error;
		if (is_bound_elsewhere(key, use))
			return KEY_WRONG_QP;
		offset = span->address;
		length = span->length;
	}
	return KEY_TOO_DEEP;
}

/* As behind a window, the adapter reaches the pieces by a local access of its own. */
static struct key_use use_of_pieces(const struct key_use *use)
{
	struct key_use local = *use;

	local.access = use->access & ~IBV_ACCESS_REMOTE_READ ? IBV_ACCESS_LOCAL_WRITE : 0;
	if (use->access & IBV_ACCESS_REMOTE_ATOMIC)
		local.paging = PAGING_NONE;
	else if (use->access & KEY_REMOTE_ACCESS && use->paging == PAGING_BY_RKEY)
		local.paging = PAGING_ANY;
	return local;
}

enum key_error indirect_check(const struct key_use *use, const struct mkey *key, struct span *span,
			      struct bad_piece *bad)
{
	bool is_atomic = use->access & IBV_ACCESS_REMOTE_ATOMIC;
	struct span whole = *span;

	if (is_bound_elsewhere(key, use))
		return KEY_WRONG_QP;
	bad->use = use_of_pieces(use);
	for (u32 done = 0; done < whole.length; done += span->length) {
		bad->error = first_span(&bad->use, key, whole.address + done, whole.length - done,
					span, &bad->sge);
		if (bad->error)
			return bad->error >= KEY_UNTRANSLATED ? bad->error : KEY_BAD_PIECE;
	}
	if (is_atomic && (span->length != whole.length || span->address & (whole.length - 1) ||
			  span->space == SPACE_NULL))
		return KEY_SPLIT_ATOMIC;
	if (span->length != whole.length)
		*span = (struct span){ .address = whole.address,
				       .length = whole.length,
				       .space = SPACE_INDIRECT | arena_ref_of(key) };
	return KEY_OK;
}

/* They have been checked for their use, so they can fail now only if something was revoked. */
static bool add_pieces(struct spans *direct, struct span span)
{
	const struct mkey *key = arena_at(span.space & ~SPACE_INDIRECT, sizeof(*key));
	struct key_use use = {
		.node = key->node, .pd = key->pd, .qpn = NO_QPN, .paging = PAGING_ANY
	};
	struct span found;
	struct sge piece;

	for (u32 done = 0; done < span.length && direct->count < SPANS_MAX; done += found.length) {
		if (first_span(&use, key, span.address + done, span.length - done, &found, &piece))
			return false;
		spans_add(direct, found);
	}
	return true;
}

/* As many as fit of the @length bytes after @skip. */
static bool expand(struct spans *direct, const struct spans *list, u64 skip, u64 length)
{
	struct spans part;

	spans_slice(&part, list, skip, length);
	spans_clear(direct);
	for (u32 i = 0; i < part.count && direct->count < SPANS_MAX; i++) {
		if (!span_is_indirect(&part.span[i]))
			spans_add(direct, part.span[i]);
		else if (!add_pieces(direct, part.span[i]))
			return false;
	}
	return true;
}

static struct copy_result lost_piece(struct thread_slot *thread, enum copy_end end)
{
	return (struct copy_result){ .err = memory_is_current(thread) ? -EFAULT : -EAGAIN,
				     .end = end };
}

struct copy_result indirect_copy(struct thread_slot *thread, const struct spans *to,
				 const struct spans *from, u64 *moved)
{
	struct copy_result result = {};

	while (!result.err && *moved < from->length) {
		struct spans target, source;
		u64 done = 0;

		if (!expand(&source, from, *moved, UINT64_MAX))
			return lost_piece(thread, COPY_SOURCE);
		if (!expand(&target, to, *moved, source.length))
			return lost_piece(thread, COPY_TARGET);
		spans_slice(&source, &source, 0, target.length);
		result = copy_spans(thread, &target, &source, &done);
		*moved += done;
	}
	return result;
}
