#include "base/bytes.h"

#include <stdarg.h>

static void (*out_of_memory)(void);

void gcnpatch_on_out_of_memory(void (*handler)(void))
{
	out_of_memory = handler;
}

static void *or_abort(void *memory)
{
	if (!memory) {
		if (out_of_memory)
			out_of_memory();
		fputs("gcnpatch: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void free_indirect(void *variable)
{
	void *memory;

	memcpy(&memory, variable, sizeof(memory));
	free(memory);
}

void *xcalloc(size_t count, size_t size)
{
	return or_abort(calloc(MAX(count, 1), size));
}

void *xrealloc(void *memory, size_t size)
{
	return or_abort(realloc(memory, MAX(size, 1)));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return or_abort(text);
}

/* The capacity is never stored: it is the count, rounded up to a power of two, from 8. */
void *vector_reserve(void *items, size_t count, size_t item_size)
{
	if (items && (count < 8 || count & (count - 1)))
		return items;
	return or_abort(reallocarray(items, MAX(2 * count, 8), item_size));
}

size_t lower_bound(const void *key, const void *items, size_t count, size_t item_size,
		   int (*compare)(const void *key, const void *item))
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare(key, (const char *)items + middle * item_size) > 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int compare_offsets(const void *a, const void *b)
{
	return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct gcnpatch_buffer buffer_copy(struct span bytes)
{
	uint8_t *data = or_abort(malloc(bytes.size + 1));

	if (bytes.size)
		memcpy(data, bytes.data, bytes.size);
	data[bytes.size] = 0;
	return (struct gcnpatch_buffer){ data, bytes.size };
}

void buffer_resize(struct gcnpatch_buffer *buffer, size_t offset, int64_t delta)
{
	if (!delta)
		return;
	if (delta > 0)
		buffer->data = or_abort(realloc(buffer->data, buffer->size + delta + 1));
	memmove(buffer->data + offset + delta, buffer->data + offset, buffer->size - offset);
	if (delta > 0)
		memset(buffer->data + offset, 0, delta);
	buffer->size += delta;
	buffer->data[buffer->size] = 0;
}
