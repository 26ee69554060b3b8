#include "mem/copy.h"

#include "mem/indirect.h"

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

/* How many bytes from here on are in one address space, up to @most. */
static u64 run_length(struct cursor at, u64 most)
{
	u64 length = at.span->length - at.offset;

	for (const struct span *next = at.span + 1;
	     length < most && next < at.end && space_of(next) == space_of(at.span); next++)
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
 * Even within one process the kernel does the copy: registered memory can be unmapped, and that
 * must fail the request and not crash the program.
 */
static inline long copy_direct(struct thread_slot *thread, struct cursor near, struct cursor far,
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
	struct span span = { (uintptr_t)buffer, sizeof(buffer), SPACE_TRUSTED };
	struct cursor bounce = { &span, &span + 1, 0 };
	long done = min(length, sizeof(buffer));

	if (from.span->space == SPACE_NULL)
		memset(buffer, 0, done);
	else
		done = copy_direct(thread, bounce, from, done, INWARD);
	if (done < 0)
		return fault(done, COPY_SOURCE, from);

	done = copy_direct(thread, bounce, to, done, OUTWARD);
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
		done = copy_direct(thread, from, to, length, OUTWARD);
	else if (space_of(to.span) == self.number && from.span->space != SPACE_NULL)
		done = copy_direct(thread, to, from, length, INWARD);
	else
		return copy_through_buffer(thread, to, from, length, moved);

	if (unlikely(done < 0))
		return blame(thread, done, outward ? COPY_TARGET : COPY_SOURCE, to, from);
	*moved += done;
	return (struct copy_result){};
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

		length = run_length(target, run_length(source, length));
		result = copy_run(thread, target, source, length, moved);
	}
	return result;
}

/* Most payloads go from one buffer of ours into one other. What that leaves, copy_runs() explains.
 */
struct copy_result copy_spans(struct thread_slot *thread, const struct spans *to,
			      const struct spans *from, u64 *moved)
{
	const struct span *source = from->span, *target = to->span;
	long done;

	if (from->count != 1 || *moved || source->length > min(target->length, CHUNK_BYTES) ||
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
	return copy_runs(thread, &own, from, &moved);
}
