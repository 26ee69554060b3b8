/* Bytes being written, in either byte order, and the other small things that all tests use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

struct bytes {
	uint8_t *data;
	size_t size, capacity;
	bool swapped;
};

void put(struct bytes *out, const void *data, size_t size);
void put_fill(struct bytes *out, uint8_t value, size_t size);
void put_number(struct bytes *out, uint64_t value, size_t size);
/* With a NUL, and more of them up to a multiple of 8 bytes. */
void put_string(struct bytes *out, const char *text);
/* Overwrites what is already there. */
void set_number(struct bytes *out, size_t offset, uint64_t value, size_t size);
void bytes_free(struct bytes *bytes);

/* Whether bit-fields start at the top of a word. */
bool is_big_endian(const struct bytes *bytes);

/* The same sequence on every run. */
uint32_t random_below(uint32_t limit);
