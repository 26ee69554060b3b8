/* Moving a payload between two lists of spans, whichever processes they are in. */
#pragma once

#include "mem/access.h"
#include "mem/spans.h"

#define COPY_LAST_BYTES 8

enum copy_end {
	COPY_SOURCE,
	COPY_TARGET
};

struct copy_result {
	int err;	   /* 0, or an error of mem/access.h */
	enum copy_end end; /* which list it concerns */
	u64 address;
};

/*
 * Copies from byte *@moved to the end of @from, and advances *@moved. @to is at least as long.
 * The last eight bytes land last, since programs poll on them.
 */
struct copy_result copy_spans(struct thread_slot *thread, const struct spans *to,
			      const struct spans *from, u64 *moved);

/* The same for all of @from, into a buffer of ours. */
struct copy_result copy_to_buffer(struct thread_slot *thread, void *buffer,
				  const struct spans *from);

/*
 * Adds the source of a message's end to the slot's @count local entries, and returns the new count.
 * One kernel copy can show its end before its middle, but it takes local entries in order.
 */
static inline int copy_add_last_source(struct thread_slot *thread, int count, u64 address,
				       u64 length)
{
	if (length > COPY_LAST_BYTES) {
		slot_set_local(thread, count++, address, length - COPY_LAST_BYTES);
		address += length - COPY_LAST_BYTES;
		length = COPY_LAST_BYTES;
	}
	slot_set_local(thread, count, address, length);
	return count + 1;
}
