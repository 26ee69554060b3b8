/*
 * Indirect keys, whose bytes are pieces of other keys.
 *
 * A list (KLM), a list of pieces of one size (KSM) and an interleaved layout are all one thing
 * here: a block of translations that is repeated. Nothing holds the other keys, so each piece
 * passes the ordinary key check when it is used.
 */
#pragma once

#include "mem/copy.h"
#include "mem/key_check.h"

/* How many indirect keys may lie between a request and its memory. */
#define INDIRECT_MAX_DEPTH 4

struct translation {
	u64 address; /* in the terms of @key, the first time round */
	u64 start;   /* its offset in the block */
	u32 key;
	u32 length;
	u32 stride; /* what each repetition adds to @address */
};

/* The daemon writes it at creation, and UMR work requests later, while the key is not valid. */
struct translations {
	u32 capacity; /* the daemon's alone, like the next three */
	bool is_fixed_size;
	bool allows_umr, allows_remote_invalidation;

	u8 log_entity_size; /* of every piece, if they have a fixed size */
	u32 count, repeats;
	u64 block_bytes;
	struct translation entries[];
};

static inline size_t translations_size(u32 capacity)
{
	return sizeof(struct translations) + capacity * sizeof(struct translation);
}

static inline struct translations *translations_of(const struct mkey *key)
{
	const struct translations *head = arena_at(key->translations, sizeof(*head));

	return arena_at(key->translations, translations_size(head->capacity));
}

/* Lays out the first @count entries end to end, once their lengths are set. */
void translations_seal(struct translations *list, u32 count, u32 repeats);

/* The piece of an indirect key that has failed its check. */
struct bad_piece {
	struct key_use use;
	struct sge sge;
	enum key_error error;
};

/*
 * Checks every piece behind @span, which is what key_check_record() has found in @key. One piece
 * comes back as an ordinary span. Several come back as one that only copy_spans() can follow.
 */
enum key_error indirect_check(const struct key_use *use, const struct mkey *key, struct span *span,
			      struct bad_piece *bad);

static inline bool spans_are_indirect(const struct spans *spans)
{
	for (u32 i = 0; i < spans->count; i++)
		if (span_is_indirect(&spans->span[i]))
			return true;
	return false;
}

/* copy_spans(), for lists that have such spans. */
__cold struct copy_result indirect_copy(struct thread_slot *thread, const struct spans *to,
					const struct spans *from, u64 *moved);
