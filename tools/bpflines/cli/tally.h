/* Counts by key, where a key is a row of pointers. Memory grows with the distinct keys alone. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A multiplier that spreads any key over the high bits of a hash. */
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct tally_entry {
	uint64_t count;
	uint64_t hash;
	size_t index; /* how many keys came before it */
	size_t length;
	const void *key[];
};

struct tally {
	struct tally_entry **slots;
	size_t capacity; /* 0 or a power of two */
	size_t count;
};

const struct tally_entry *tally_add(struct tally *tally, const void *const *key, size_t length);

/* The entries, in no useful order. Start with *position at 0; NULL follows the last. */
const struct tally_entry *tally_next(const struct tally *tally, size_t *position);

void tally_free(struct tally *tally);
