#include "tally.h"
#include "output.h"

#include <string.h>

#define FIRST_CAPACITY 64

static uint64_t hash_of(const void *const *key, size_t length)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < length; i++) {
		hash = (hash ^ (uintptr_t)key[i]) * GOLDEN_RATIO;
		hash ^= hash >> 32;
	}
	return hash;
}

/* The slot that holds the key, or the empty one where it belongs. */
static struct tally_entry **find_slot(const struct tally *tally, const void *const *key,
				      size_t length, uint64_t hash)
{
	for (size_t i = hash;; i++) {
		struct tally_entry **slot = &tally->slots[i & (tally->capacity - 1)];

		if (!*slot || ((*slot)->hash == hash && (*slot)->length == length &&
			       !memcmp((*slot)->key, key, length * sizeof(*key))))
			return slot;
	}
}

static void grow(struct tally *tally)
{
	struct tally old = *tally;

	tally->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
	tally->slots = need(calloc(tally->capacity, sizeof(*tally->slots)));
	for (size_t i = 0; i < old.capacity; i++) {
		struct tally_entry *entry = old.slots[i];

		if (entry)
			*find_slot(tally, entry->key, entry->length, entry->hash) = entry;
	}
	free(old.slots);
}

const struct tally_entry *tally_add(struct tally *tally, const void *const *key, size_t length)
{
	uint64_t hash = hash_of(key, length);
	struct tally_entry **slot;

	if (2 * tally->count >= tally->capacity)
		grow(tally);
	slot = find_slot(tally, key, length, hash);
	if (!*slot) {
		*slot = need(calloc(1, sizeof(**slot) + length * sizeof(*key)));
		(*slot)->hash = hash;
		(*slot)->length = length;
		memcpy((*slot)->key, key, length * sizeof(*key));
		(*slot)->index = tally->count++;
	}
	(*slot)->count++;
	return *slot;
}

const struct tally_entry *tally_next(const struct tally *tally, size_t *position)
{
	while (*position < tally->capacity)
		if (tally->slots[(*position)++])
			return tally->slots[*position - 1];
	return NULL;
}

void tally_free(struct tally *tally)
{
	for (size_t i = 0; i < tally->capacity; i++)
		free(tally->slots[i]);
	free(tally->slots);
}
