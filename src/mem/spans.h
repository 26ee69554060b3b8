/* Lists of bytes, which may be in any process. */
#pragma once

#include "base/util.h"

/* As many as a WQE can name, and one more for a GRH. */
#define SPANS_MAX 63

/* A span's @space is a process, or one of these. */
#define SPACE_TRUSTED 0 /* our own buffer, which cannot fault */
#define SPACE_NULL UINT32_MAX
#define SPACE_INDIRECT BIT(31) /* with an indirect key's arena_ref: see mem/indirect.h */

struct span {
	u64 address;
	u32 length;
	u32 space;
	const struct mkey *region; /* if they are in one, which may have pinned them */
};

struct spans {
	u64 length;
	u32 count;
	struct span span[SPANS_MAX];
};

static inline bool span_is_indirect(const struct span *span)
{
	return span->space >= SPACE_INDIRECT && span->space != SPACE_NULL;
}

static inline void spans_clear(struct spans *spans)
{
	spans->length = spans->count = 0;
}

static inline void spans_add(struct spans *spans, struct span span)
{
	spans->span[spans->count] = span;
	spans->count += !!span.length;
	spans->length += span.length;
}

static inline void spans_of_span(struct spans *spans, struct span span)
{
	spans->span[0] = span;
	spans->count = !!span.length;
	spans->length = span.length;
}

static inline void spans_of_buffer(struct spans *spans, const void *buffer, u32 length)
{
	spans_of_span(spans, (struct span){ (uintptr_t)buffer, length, SPACE_TRUSTED, NULL });
}

/* At most @length bytes of a list, after @skip. @part may be @whole. */
static inline void spans_slice(struct spans *part, const struct spans *whole, u64 skip, u64 length)
{
	u32 count = whole->count;

	spans_clear(part);
	for (u32 i = 0; i < count; i++) {
		struct span span = whole->span[i];
		u64 skipped = min(skip, span.length);

		skip -= skipped;
		span.address += skipped;
		span.length = min(span.length - skipped, length - part->length);
		spans_add(part, span);
	}
}
