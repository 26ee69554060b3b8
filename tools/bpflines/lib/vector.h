/* Arrays that grow, and the sorting and searching of them. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef int compare_fn(const void *a, const void *b);

/* The capacity is implicit: the count, rounded up to a power of two. */
static inline void *vector_reserve(void *items, size_t count, size_t size)
{
	if (count & (count - 1))
		return items;
	return reallocarray(items, count ? 2 * count : 1, size);
}

/* Adds an element, and is true unless memory ran out. */
#define vector_push(items, count, element)                                                    \
	({                                                                                    \
		__typeof__(items) grown = vector_reserve((items), (count), sizeof(*(items))); \
		if (grown) {                                                                  \
			(items) = grown;                                                      \
			grown[(count)] = (element);                                           \
			(count)++;                                                            \
		}                                                                             \
		grown != NULL;                                                                \
	})

/* qsort() must not be given the null pointer of an empty vector. */
static inline void vector_sort(void *items, size_t count, size_t size, compare_fn *compare)
{
	if (count)
		qsort(items, count, size, compare);
}

/*
 * How many elements of a sorted array are less than the key. It runs twice for each sample, and
 * where samples fall cannot be predicted: so it makes three comparisons at once, and no branch on
 * them.
 */
static inline __attribute__((always_inline)) size_t
vector_rank(const void *key, const void *items, size_t count, size_t size, compare_fn *compare)
{
	size_t low = 0, rest = 0;

#define IS_LESS(index) (size_t)(compare((const char *)items + (index)*size, key) < 0)
	for (size_t quarter; (quarter = count / 4); count -= 3 * quarter)
		low += quarter * (IS_LESS(low + quarter - 1) + IS_LESS(low + 2 * quarter - 1) +
				  IS_LESS(low + 3 * quarter - 1));
	while (count--)
		rest += IS_LESS(low + count);
#undef IS_LESS
	return low + rest;
}
