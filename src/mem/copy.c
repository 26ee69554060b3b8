#include "mem/copy.h"

#include "mem/access.h"
#include "shm/process.h"

#include <inttypes.h>
#include <string.h>

/* A revoker waits for at most this much. */
#define CHUNK_BYTES (8U << 20)
#define BOUNCE_BYTES 8192
#define LAST_BYTES 8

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

static int gather(struct iovec *iov, struct cursor at, u64 length)
{
	int count = 0;

	for (; length; at.span++, at.offset = 0) {
		u64 part = min(at.span->length - at.offset, length);

		iov[count++] = (struct iovec){ u64_to_ptr(cursor_address(at)), part };
		length -= part;
	}
	return count;
}

/* One kernel copy can show its end before its middle, but it takes local entries in order. */
int copy_split_last_bytes(struct iovec *iov, int count)
{
	struct iovec *last = &iov[count - 1];

	if (last->iov_len <= LAST_BYTES)
		return count;
	last->iov_len -= LAST_BYTES;
	iov[count] = (struct iovec){ (u8 *)last->iov_base + last->iov_len, LAST_BYTES };
	return count + 1;
}

/*
 * Even within one process the kernel does the copy: registered memory can be unmapped, and that
 * must fail the request and not crash the program.
 */
static long copy_direct(struct thread_slot *thread, struct cursor near, struct cursor far,
			u64 length, enum direction direction)
{
	int num_local = gather(thread->local, near, length);
	int num_remote = gather(thread->remote, far, length);

	if (direction == OUTWARD)
		num_local = copy_split_last_bytes(thread->local, num_local);
	return memory_copy(thread, space_of(far.span), num_local, num_remote, direction);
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

struct copy_result copy_spans(struct thread_slot *thread, const struct spans *to,
			      const struct spans *from, u64 *moved)
{
	struct copy_result result = {};

	while (!result.err && *moved < from->length) {
		struct cursor target = cursor_at(to, *moved), source = cursor_at(from, *moved);
		u64 length = min(from->length - *moved, CHUNK_BYTES);

		length = run_length(target, run_length(source, length));
		result = copy_run(thread, target, source, length, moved);
	}
	return result;
}

struct verdict copy_verdict(struct request *req, struct copy_result result, enum copy_end local,
			    enum ibv_wc_status remote_status)
{
	bool is_local = result.end == local;
	const char *host = host_of((is_local ? req->from : req->to)->node);
	struct verdict fails = is_local ? VERDICT(VERDICT_LOCAL, IBV_WC_LOC_PROT_ERR) :
					  VERDICT(VERDICT_NAK, remote_status);

	switch (result.err) {
	case -EAGAIN:
		return VERDICT(VERDICT_AGAIN, 0);
	case -ESRCH:
		return because(req, is_local ? fails : VERDICT(VERDICT_DROP, 0), "peer-gone",
			       "the process on %s that registered the memory has ended", host);
	case -EPERM:
		return because(req, fails, "no-access-to-process",
			       "the process on %s is not dumpable, so nothing can reach its memory",
			       host);
	default:
		return because(req, fails, "unmapped",
			       "%s's memory at 0x%" PRIx64 " is registered, but is not %s now",
			       host, result.address,
			       result.end == COPY_SOURCE ? "mapped" : "mapped and writable");
	}
}
