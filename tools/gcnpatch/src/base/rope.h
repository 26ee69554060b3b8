/*
 * Bytes in pieces, most of which lie elsewhere. A patch changes little of a large file, so its
 * result is a rope over the mapped input, and is never in memory as a whole.
 */
#pragma once

#include "base/bytes.h"

struct piece {
	size_t start; /* in the rope */
	size_t size;
	const uint8_t *data; /* NULL for zeros */
	bool writable;
};

struct rope {
	VECTOR(struct piece) pieces;
	VECTOR(void *) owned;
	size_t size;
};

#define AUTO_ROPE CLEANUP(rope_free) struct rope

/* The bytes must outlive the rope, which never changes them. */
struct rope rope_over(struct span bytes);
/* Edits go straight to the buffer, which stays the caller's. */
struct rope rope_through(const struct gcnpatch_buffer *buffer);
/* Takes the buffer's memory. */
struct rope rope_from(struct gcnpatch_buffer *buffer);
void rope_free(struct rope *rope);

/* This range in one piece, to be changed. The pointer holds until an overlapping call. */
uint8_t *rope_edit(struct rope *rope, size_t at, size_t size);
/* Replaces a range with so many zeros. */
void rope_clear(struct rope *rope, size_t at, size_t size, size_t zeros);
/* Overwrites the bytes from this offset on with another rope, which is then empty. */
void rope_overwrite(struct rope *rope, size_t at, struct rope *contents);
/* All the bytes in one buffer. The rope is then empty. */
struct gcnpatch_buffer rope_flatten(struct rope *rope);
