#include "uapi/call.h"

#include "base/sys.h"
#include "debug/failure.h"
#include "mem/access.h"
#include "shm/process.h"
#include "uapi/file.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static int access_caller(struct call *call, u64 address, void *buffer, size_t size,
			 enum direction direction)
{
	struct thread_slot *thread = section_enter();
	int err = memory_access(thread, call->client->shared->number, address, buffer, size,
				direction);

	section_leave(thread);
	return err ? -EFAULT : 0;
}

/*
 * The parts of a command lie close together, on the caller's stack, and a system call costs more
 * than a kilobyte does. So a small read brings in what follows it, as far as its last page goes.
 */
int copy_from_caller(struct call *call, void *to, u64 from, size_t size)
{
	if (!size)
		return 0;
	if (size > sizeof(call->fetched) || from > UINT64_MAX - 2 * PAGE_BYTES)
		return access_caller(call, from, to, size, INWARD);

	if (!range_contains(call->fetched_from, call->fetched_size, from, size)) {
		u64 most = min(align_up(from + size, PAGE_BYTES) - from, sizeof(call->fetched));

		call->fetched_size = 0;
		if (access_caller(call, from, call->fetched, most, INWARD))
			return -EFAULT;
		call->fetched_from = from;
		call->fetched_size = most;
	}
	memcpy(to, call->fetched + (from - call->fetched_from), size);
	return 0;
}

/* The start of what a read returns travels in the reply, which lands in the caller's buffer. */
int copy_to_caller(struct call *call, u64 to, const void *from, size_t size)
{
	u64 room = min(call->request.length, sizeof(call->reply_data));
	u64 offset = to - call->request.address;

	if (!size)
		return 0;
	call->fetched_size = 0;
	if (call->request.op != OP_READ || offset > call->reply_size ||
	    !range_contains(0, room, offset, size))
		return access_caller(call, to, (void *)from, size, OUTWARD);
	memcpy(call->reply_data + offset, from, size);
	call->reply_size = max(call->reply_size, offset + size);
	return 0;
}

struct file *call_get_file(struct call *call, s64 fd)
{
	struct fd_slot slot;

	if (fd < 0 || (u64)fd >= call->client->fd_table_size ||
	    copy_from_caller(call, &slot, call->client->fd_table + fd * sizeof(slot), sizeof(slot)))
		return NULL;
	return file_find(slot.file);
}

void call_add_effect(struct call *call, struct effect effect)
{
	assert(call->reply.num_effects < REPLY_MAX_EFFECTS);
	call->reply.effects[call->reply.num_effects++] = effect;
}

int call_refuse(struct call *call, const char *verb, int err, const char *rule, const char *format,
		...)
{
	struct failure failure = {
		.host = call->client->host,
		.pid = call->client->pid,
		.qpn = call->qpn,
		.kind = FAILURE_REFUSED,
	};
	va_list args;

	snprintf(failure.cause.rule, sizeof(failure.cause.rule), "%s", rule);
	va_start(args, format);
	vsnprintf(failure.cause.detail, sizeof(failure.cause.detail), format, args);
	va_end(args);
	failure_record(&failure, verb, strerror(-err));
	return err;
}
