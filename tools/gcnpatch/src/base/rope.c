#include "base/rope.h"

static struct rope rope_of(struct piece piece)
{
	struct rope rope = { .size = piece.size };

	if (piece.size)
		vector_push(&rope.pieces, piece);
	return rope;
}

struct rope rope_over(struct span bytes)
{
	return rope_of((struct piece){ 0, bytes.size, bytes.data, false });
}

struct rope rope_through(const struct gcnpatch_buffer *buffer)
{
	return rope_of((struct piece){ 0, buffer->size, buffer->data, true });
}

struct rope rope_from(struct gcnpatch_buffer *buffer)
{
	struct rope rope = rope_through(buffer);

	vector_push(&rope.owned, buffer->data);
	*buffer = (struct gcnpatch_buffer){ 0 };
	return rope;
}

void rope_free(struct rope *rope)
{
	for (size_t i = 0; i < rope->owned.count; i++)
		free(rope->owned.at[i]);
	free(rope->owned.at);
	free(rope->pieces.at);
	*rope = (struct rope){ 0 };
}

static int is_past(const void *at, const void *item)
{
	const struct piece *piece = item;

	return *(const size_t *)at >= piece->start + piece->size;
}

/* The index of the piece that holds this offset, or the count at the end. */
static size_t find(const struct rope *rope, size_t at)
{
	return vector_bound(&rope->pieces, &at, is_past);
}

static void insert(struct rope *rope, size_t index, struct piece piece)
{
	vector_push(&rope->pieces, piece);
	memmove(rope->pieces.at + index + 1, rope->pieces.at + index,
		(rope->pieces.count - 1 - index) * sizeof(piece));
	rope->pieces.at[index] = piece;
}

/* Makes a piece start at this offset, and returns its index. */
static size_t split(struct rope *rope, size_t at)
{
	size_t index = find(rope, at), before;
	struct piece rest;

	if (index == rope->pieces.count || rope->pieces.at[index].start == at)
		return index;
	rest = rope->pieces.at[index];
	before = at - rest.start;
	rope->pieces.at[index].size = before;
	insert(rope, index + 1,
	       (struct piece){ at, rest.size - before, rest.data ? rest.data + before : NULL,
			       rest.writable });
	return index + 1;
}

static void splice(struct rope *rope, size_t at, size_t size, struct rope *contents)
{
	size_t first = split(rope, at), end = split(rope, at + size);

	if (end > first)
		memmove(rope->pieces.at + first, rope->pieces.at + end,
			(rope->pieces.count - end) * sizeof(*rope->pieces.at));
	rope->pieces.count -= end - first;
	for (size_t i = first; i < rope->pieces.count && contents->size != size; i++)
		rope->pieces.at[i].start += contents->size - size;
	rope->size += contents->size - size;
	for (size_t i = 0; i < contents->pieces.count; i++) {
		contents->pieces.at[i].start += at;
		insert(rope, first + i, contents->pieces.at[i]);
	}
	for (size_t i = 0; i < contents->owned.count; i++)
		vector_push(&rope->owned, contents->owned.at[i]);
	contents->owned.count = 0;
	rope_free(contents);
}

static struct gcnpatch_buffer copy_out(const struct rope *rope, size_t at, size_t size)
{
	struct gcnpatch_buffer copy = { xcalloc(size + 1, 1), size };

	for (size_t i = find(rope, at); i < rope->pieces.count; i++) {
		const struct piece *piece = &rope->pieces.at[i];
		size_t from = MAX(at, piece->start),
		       to = MIN(at + size, piece->start + piece->size);

		if (from >= to)
			break;
		if (piece->data)
			memcpy(copy.data + (from - at), piece->data + (from - piece->start),
			       to - from);
	}
	return copy;
}

uint8_t *rope_edit(struct rope *rope, size_t at, size_t size)
{
	size_t index = find(rope, at);
	struct gcnpatch_buffer copy;
	struct rope contents;
	uint8_t *data;

	if (index < rope->pieces.count) {
		const struct piece *piece = &rope->pieces.at[index];

		if (piece->writable && at + size <= piece->start + piece->size)
			return (uint8_t *)piece->data + (at - piece->start);
	}
	copy = copy_out(rope, at, size);
	data = copy.data;
	contents = rope_from(&copy);
	splice(rope, at, size, &contents);
	return data;
}

void rope_clear(struct rope *rope, size_t at, size_t size, size_t zeros)
{
	struct rope contents = rope_of((struct piece){ .size = zeros });

	splice(rope, at, size, &contents);
}

void rope_overwrite(struct rope *rope, size_t at, struct rope *contents)
{
	splice(rope, at, contents->size, contents);
}

struct gcnpatch_buffer rope_flatten(struct rope *rope)
{
	struct gcnpatch_buffer whole;

	if (rope->pieces.count == 1 && rope->owned.count == 1 &&
	    rope->pieces.at[0].data == rope->owned.at[0]) {
		whole = (struct gcnpatch_buffer){ rope->owned.at[0], rope->size };
		rope->owned.count = 0;
	} else {
		whole = copy_out(rope, 0, rope->size);
	}
	rope_free(rope);
	return whole;
}
