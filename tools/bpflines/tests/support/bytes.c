#include "bytes.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

void put_fill(struct bytes *out, uint8_t value, size_t size)
{
	if (out->size + size >= out->capacity) {
		out->capacity = 2 * (out->size + size) + 64;
		out->data = realloc(out->data, out->capacity);
		if (!out->data)
			abort();
	}
	memset(out->data + out->size, value, size);
	out->size += size;
}

void put(struct bytes *out, const void *data, size_t size)
{
	put_fill(out, 0, size);
	if (size)
		memcpy(out->data + out->size - size, data, size);
}

bool is_big_endian(const struct bytes *bytes)
{
	return (BYTE_ORDER == BIG_ENDIAN) != bytes->swapped;
}

void set_number(struct bytes *out, size_t offset, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++, value >>= 8)
		out->data[offset + (is_big_endian(out) ? size - 1 - i : i)] = value;
}

void put_number(struct bytes *out, uint64_t value, size_t size)
{
	put_fill(out, 0, size);
	set_number(out, out->size - size, value, size);
}

void put_string(struct bytes *out, const char *text)
{
	put(out, text, strlen(text));
	put_fill(out, 0, 8 - strlen(text) % 8);
}

void bytes_free(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){ .swapped = bytes->swapped };
}

uint32_t random_below(uint32_t limit)
{
	static unsigned short state[3] = { 1, 2, 3 };

	return nrand48(state) % limit;
}
