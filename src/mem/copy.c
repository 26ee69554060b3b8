#include "mem/copy.h"

#include "mem/indirect.h"
#include "mem/reach.h"

#include <string.h>

/* A revoker waits for at most this much. */
#define CHUNK_BYTES (8U << 20)
#define BOUNCE_BYTES 8192

/* A place in a list. */
struct cursor {
	const struct span *span, *end;
	u64 offset;
};

static struct cursor cursor_at(const struct spans *spans, u64 offset)
{
	const struct span *span = spans->span;

	for (; offset >= span->length; span++)
		offset -= span->length;
	return (struct cursor){ span, spans->span + spans->count, offset };
}

static u64 cursor_address(struct cursor at)
{
	return at.span->address + at.offset;
}

static u32 space_of(const struct span *span)
{
	return span->space == SPACE_TRUSTED ? self.number : span->space;
}

/* How many bytes from here on are reached by address in one space, up to @most. */
static u64 run_length(struct cursor at, u64 most)
{
	u64 length = at.span->length - at.offset;

	for (const struct span *next = at.span + 1;
	     length < most && next < at.end && space_of(next) == space_of(at.span) &&
	     !span_has_pins(next);
	     next++)
		length += next->length;
	return min(length, most);
}

static int gather_remote(struct thread_slot *thread, struct cursor at, u64 length)
{
	int count = 0;

	for (; length; at.span++, at.offset = 0) {
		u64 part = min(at.span->length - at.offset, length);

		thread->remote[count++] = (struct iovec){ u64_to_ptr(cursor_address(at)), part };
		length -= part;
	}
	return count;
}

/* Each entry is written once and never read, since a revoker may poison the first at any time. */
static int gather_local(struct thread_slot *thread, struct cursor at, u64 length,
			enum direction direction)
{
	int count = 0;

	for (; length; at.span++, at.offset = 0) {
		u64 part = min(at.span->length - at.offset, length);

		length -= part;
		if (!length && direction == OUTWARD)
			return copy_add_last_source(thread, count, cursor_address(at), part);
		slot_set_local(thread, count++, cursor_address(at), part);
	}
	return count;
}

/*
 * Even within one process the kernel does the copy: memory that is not pinned can be unmapped, and
 * that must fail the request and not crash the program.
 */
static inline long copy_by_kernel(struct thread_slot *thread, struct cursor near, struct cursor far,
				  u64 length, enum direction direction)
{
	int num_local = gather_local(thread, near, length, direction);

	return memory_copy(thread, space_of(far.span), num_local,
			   gather_remote(thread, far, length), direction);
}

static struct copy_result fault(long err, enum copy_end end, struct cursor at)
{
	return (struct copy_result){ err, end, cursor_address(at) };
}

/* Neither end is ours: the memory is a device's, an importer's or nobody's. */
static __cold struct copy_result copy_through_buffer(struct thread_slot *thread, struct cursor to,
						     struct cursor from, u64 length, u64 *moved)
{
	u8 buffer[BOUNCE_BYTES];
	struct span span = { (uintptr_t)buffer, sizeof(buffer), SPACE_TRUSTED, NULL };
	struct cursor bounce = { &span, &span + 1, 0 };
	long done = min(length, sizeof(buffer));

	if (from.span->space == SPACE_NULL)
		memset(buffer, 0, done);
	else
		done = copy_by_kernel(thread, bounce, from, done, INWARD);
	if (done < 0)
		return fault(done, COPY_SOURCE, from);

	done = copy_by_kernel(thread, bounce, to, done, OUTWARD);
	if (done < 0)
		return fault(done, COPY_TARGET, to);
	*moved += done;
	return (struct copy_result){};
}

/* The kernel does not say which side faulted. If the source can be read, it was the target. */
static __cold struct copy_result blame(struct thread_slot *thread, long err, enum copy_end far,
				       struct cursor to, struct cursor from)
{
	enum copy_end end = far;
	u8 byte;

	if (err == -EFAULT)
		end = memory_access(thread, space_of(from.span), cursor_address(from), &byte, 1,
				    INWARD) ?
			      COPY_SOURCE :
			      COPY_TARGET;
	return fault(err, end, end == COPY_SOURCE ? from : to);
}

static struct copy_result copy_run(struct thread_slot *thread, struct cursor to, struct cursor from,
				   u64 length, u64 *moved)
{
	bool outward = space_of(from.span) == self.number;
	long done;

	if (unlikely(to.span->space == SPACE_NULL))
		done = length;
	else if (outward)
		done = copy_by_kernel(thread, from, to, length, OUTWARD);
	else if (space_of(to.span) == self.number && from.span->space != SPACE_NULL)
		done = copy_by_kernel(thread, to, from, length, INWARD);
	else
		return copy_through_buffer(thread, to, from, length, moved);

	if (unlikely(done < 0))
		return blame(thread, done, outward ? COPY_TARGET : COPY_SOURCE, to, from);
	*moved += done;
	return (struct copy_result){};
}

static struct span span_at(struct cursor at, u64 most)
{
	struct span span = *at.span;

	span.address += at.offset;
	span.length = min(span.length - at.offset, most);
	return span;
}

static struct cursor cursor_on(const struct span *span)
{
	return (struct cursor){ span, span + 1, 0 };
}

/* One end or both may be pinned. To the kernel, a view is just memory of ours. */
static struct copy_result copy_pinned(struct thread_slot *thread, struct cursor to,
				      struct cursor from, u64 length, u64 *moved)
{
	struct span target = span_at(to, length), source = span_at(from, length);
	struct copy_result result;
	u64 done;
	int err;

	err = span_reach(&target) ?: span_reach(&source);
	if (err)
		return fault(err, COPY_SOURCE, from);
	length = min(target.length, source.length);
	if (target.space == SPACE_TRUSTED && source.space == SPACE_TRUSTED && direct_is_usable()) {
		reach_begin(thread, from.span->space, to.span->space);
		err = direct_copy(thread, u64_to_ptr(target.address), u64_to_ptr(source.address),
				  length, &done);
		reach_end(thread);
		*moved += err ? done : length;
		if (err != -ENOSYS)
			return err ? fault(err, COPY_SOURCE, from) : (struct copy_result){};
		target.address += done;
		source.address += done;
		length -= done;
	}

	thread->viewed[0] = from.span->space;
	thread->viewed[1] = to.span->space;
	result = copy_run(thread, cursor_on(&target), cursor_on(&source), length, moved);
	result.address = cursor_address(result.end == COPY_SOURCE ? from : to);
	return result;
}

static __noinline struct copy_result copy_runs(struct thread_slot *thread, const struct spans *to,
					       const struct spans *from, u64 *moved)
{
	struct copy_result result = {};

	if (unlikely(spans_are_indirect(to) || spans_are_indirect(from)))
		return indirect_copy(thread, to, from, moved);
	while (!result.err && *moved < from->length) {
		struct cursor target = cursor_at(to, *moved), source = cursor_at(from, *moved);
		u64 length = min(from->length - *moved, CHUNK_BYTES);

		if (span_has_pins(target.span) || span_has_pins(source.span))
			result = copy_pinned(thread, target, source, length, moved);
		else
			result = copy_run(thread, target, source,
					  run_length(target, run_length(source, length)), moved);
	}
	return result;
}

/* Most payloads go from one buffer into one other. What that leaves, copy_runs() explains. */
__flatten struct copy_result copy_spans(struct thread_slot *thread, const struct spans *to,
					const struct spans *from, u64 *moved)
{
	const struct span *source = from->span, *target = to->span;
	long done;

	if (from->count != 1 || *moved || source->length > min(target->length, CHUNK_BYTES))
		return copy_runs(thread, to, from, moved);
	if (likely(copy_at_hand(thread, target, source, moved)))
		return (struct copy_result){};
	if (*moved || span_has_pins(source) || span_has_pins(target) ||
	    space_of(source) != self.number || target->space >= SPACE_INDIRECT)
		return copy_runs(thread, to, from, moved);

	thread->remote[0] = (struct iovec){ u64_to_ptr(target->address), source->length };
	done = memory_copy(thread, space_of(target),
			   copy_add_last_source(thread, 0, source->address, source->length), 1,
			   OUTWARD);
	*moved = max(done, 0);
	return likely(done == source->length) ? (struct copy_result){} :
						copy_runs(thread, to, from, moved);
}

struct copy_result copy_to_buffer(struct thread_slot *thread, void *buffer,
				  const struct spans *from)
{
	struct spans own;
	u64 moved = 0;

	if (from->count == 1 && from->span[0].space == SPACE_TRUSTED) {
		memcpy(buffer, u64_to_ptr(from->span[0].address), from->length);
		return (struct copy_result){};
	}
	spans_of_buffer(&own, buffer, from->length);
	if (from->count == 1 && copy_at_hand(thread, own.span, from->span, &moved))
		return (struct copy_result){};
	return copy_runs(thread, &own, from, &moved);
}
