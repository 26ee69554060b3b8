/* Memory: views of bytes, buffers, growing arrays and little-endian fields. */
#pragma once

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "gcnpatch.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Releases a variable when it goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
/* The same for a pointer, buffer or VECTOR, each of which starts with what malloc() gave. */
#define AUTO_FREE CLEANUP(free_indirect)
void free_indirect(void *variable);

#define BIT(n) (1ULL << (n))
#define RANGE(first, last) (BIT((last) + 1) - BIT(first))

/* A set of small numbers, made of BIT() and RANGE(). */
static inline bool in_set(uint64_t set, unsigned int number)
{
	return number < 64 && (set & BIT(number));
}

/* These end the program when memory runs out: see gcnpatch_on_out_of_memory(). */
void *xcalloc(size_t count, size_t size);
void *xrealloc(void *memory, size_t size);
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define VECTOR(type)          \
	struct {              \
		type *at;     \
		size_t count; \
	}

#define vector_push(vector, ...)                                                              \
	do {                                                                                  \
		(vector)->at =                                                                \
			vector_reserve((vector)->at, (vector)->count, sizeof(*(vector)->at)); \
		(vector)->at[(vector)->count++] = (__VA_ARGS__);                              \
	} while (0)

#define vector_sort(vector, compare)                                                          \
	do {                                                                                  \
		if ((vector)->count)                                                          \
			qsort((vector)->at, (vector)->count, sizeof(*(vector)->at), compare); \
	} while (0)

#define vector_search(vector, key, compare)                                                    \
	((vector)->count ?                                                                     \
		 bsearch(key, (vector)->at, (vector)->count, sizeof(*(vector)->at), compare) : \
		 NULL)

/* The index of the first item that the key does not come after, or else the count. */
#define vector_bound(vector, key, compare) \
	lower_bound(key, (vector)->at, (vector)->count, sizeof(*(vector)->at), compare)

size_t lower_bound(const void *key, const void *items, size_t count, size_t item_size,
		   int (*compare)(const void *key, const void *item));
void *vector_reserve(void *items, size_t count, size_t item_size);

static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Offsets, to be sorted with vector_sort(&offsets, compare_offsets) and then looked up. */
struct offsets {
	uint64_t *at;
	size_t count;
};

int compare_offsets(const void *a, const void *b);

static inline bool offsets_have(const struct offsets *offsets, uint64_t offset)
{
	return vector_search(offsets, &offset, compare_offsets);
}

/* Bytes that someone else owns. */
struct span {
	const uint8_t *data;
	size_t size;
};

static inline struct span span_at(const void *data, size_t size)
{
	return (struct span){ data, size };
}

static inline struct span span_of(const struct gcnpatch_buffer *buffer)
{
	return span_at(buffer->data, buffer->size);
}

static inline struct span span_string(const char *text)
{
	return span_at(text, strlen(text));
}

static inline bool span_holds(struct span span, uint64_t offset, uint64_t size)
{
	return offset <= span.size && size <= span.size - offset;
}

static inline struct span span_from(struct span span, size_t offset)
{
	return span_at(span.data + offset, span.size - offset);
}

static inline bool span_starts_with(struct span span, const char *magic)
{
	return span.size >= strlen(magic) && !memcmp(span.data, magic, strlen(magic));
}

static inline bool span_equal(struct span a, struct span b)
{
	return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

/* Both leave a NUL after the last byte, so that text can be read as a string. */
struct gcnpatch_buffer buffer_copy(struct span bytes);
/* Inserts zeros at the offset or, if delta is negative, removes the bytes before it. */
void buffer_resize(struct gcnpatch_buffer *buffer, size_t offset, int64_t delta);

static inline uint64_t get_le(const uint8_t *at, size_t size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | at[size];
	return value;
}

static inline uint32_t get32(const uint8_t *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return le32toh(value);
}

static inline uint64_t get64(const uint8_t *at)
{
	return get_le(at, 8);
}

static inline void put_le(uint8_t *at, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		at[i] = value >> 8 * i;
}

static inline void add_le(uint8_t *at, size_t size, uint64_t delta)
{
	put_le(at, size, get_le(at, size) + delta);
}

static inline uint32_t get_bits(uint64_t value, unsigned int shift, unsigned int width)
{
	return value >> shift & ((1ULL << width) - 1);
}

static inline void put_bits(uint8_t *word, unsigned int shift, unsigned int width, uint32_t value)
{
	uint32_t mask = ((1ULL << width) - 1) << shift;

	put_le(word, 4, (get32(word) & ~mask) | (value << shift & mask));
}

static inline int64_t sign_extend(uint64_t value, unsigned int width)
{
	return (int64_t)(value << (64 - width)) >> (64 - width);
}

/* The alignment is a power of two. A negative value rounds towards zero. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
	return (value + alignment - 1) & ~(alignment - 1);
}
