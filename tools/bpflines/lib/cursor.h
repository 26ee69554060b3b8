/*
 * Reads values out of untrusted bytes, at any alignment and in either byte order. A read past the
 * end gives 0 and sets overrun, so a parser checks once, after its last read.
 */
#pragma once

#include <byteswap.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *data;
	size_t size;
	size_t at;
	bool swapped;
	bool overrun;
};

/* For code that runs once a record: GCC stalls, copying a returned cursor through the stack. */
static inline void cursor_set(struct cursor *c, const void *data, size_t size, bool swapped)
{
	c->data = data;
	c->size = size;
	c->at = 0;
	c->swapped = swapped;
	c->overrun = false;
}

static inline struct cursor cursor_over(const void *data, size_t size, bool swapped)
{
	struct cursor c;

	cursor_set(&c, data, size, swapped);
	return c;
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->size - c->at;
}

/* Steps over count elements, and returns the first or NULL. */
static inline const void *cursor_take(struct cursor *c, uint64_t count, size_t element_size)
{
	size_t size;

	if (__builtin_mul_overflow(count, element_size, &size) || size > cursor_left(c)) {
		c->overrun = true;
		return NULL;
	}
	c->at += size;
	return c->data + c->at - size;
}

/* The next size bytes, as a cursor of their own. */
static inline struct cursor cursor_slice(struct cursor *c, uint64_t size)
{
	const void *start = cursor_take(c, size, 1);

	return start ? cursor_over(start, size, c->swapped) : cursor_over(c->data, 0, c->swapped);
}

static inline void cursor_copy(struct cursor *c, void *to, size_t size)
{
	const void *from = cursor_take(c, size, 1);

	if (from)
		memcpy(to, from, size);
	else
		memset(to, 0, size);
}

static inline uint16_t cursor_u16(struct cursor *c)
{
	uint16_t value;

	cursor_copy(c, &value, sizeof(value));
	return c->swapped ? bswap_16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *c)
{
	uint32_t value;

	cursor_copy(c, &value, sizeof(value));
	return c->swapped ? bswap_32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *c)
{
	uint64_t value;

	cursor_copy(c, &value, sizeof(value));
	return c->swapped ? bswap_64(value) : value;
}

/* A copy of the rest, up to its first NUL if it has one. */
static inline char *cursor_strdup(const struct cursor *c)
{
	return strndup((const char *)c->data + c->at, cursor_left(c));
}
