/* The consumer's half of a completion ring. */
#pragma once

#include "cq/ring.h"

struct cq_driver {
	u32 ci; /* the next entry to read */
	struct cq_buffer buffer;
};

/* Allocates a buffer of invalid entries, in as many fragments as it takes, up to the most. */
int cq_buffer_alloc(struct cq_buffer *buffer, u32 nent, size_t entry_bytes, size_t fragment_bytes);
void cq_buffer_free(const struct cq_buffer *buffer);

/* The next entry, or NULL. It stays valid until the device is told of the new index. */
const void *cq_poll(struct cq_driver *ring);

/*
 * After cq_resize(): moves the entries before the marker into @buffer, and switches to it. Returns
 * -ENOENT if there is no marker, and then goes on with the old buffer as if nothing had happened.
 */
int cq_follow_resize(struct cq_driver *ring, const struct cq_buffer *buffer);
