#include "preload/device/device.h"

#include "base/sys.h"
#include "engine/queues.h"
#include "engine/watcher.h"
#include "objects/cq.h"
#include "preload/device/effects.h"
#include "preload/device/link.h"
#include "preload/device/umad.h"
#include "preload/fds.h"
#include "preload/preload.h"

#include <infiniband/verbs.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/ib_user_verbs.h>
#include <string.h>

#define OPEN_RETRY_MS 10
/* What -ERESTART waits for is a lock. A holder that has not let go at once is stopped. */
#define QUICK_RESTARTS 100

int device_open(const char *name, int flags)
{
	struct rpc rpc = {
		.request = { .op = OP_OPEN, .argument = flags },
		.data = name,
		.data_size = min(strlen(name), MESSAGE_MAX_DATA),
	};
	long result;

	while ((result = link_call(&rpc)) == -EAGAIN && !(flags & O_NONBLOCK))
		if (poll(NULL, 0, OPEN_RETRY_MS))
			return -EINTR;
	if (result < 0)
		return result == -EIO ? -ENODEV : result;
	return effects_install_fd(&rpc, flags);
}

static long call_once(struct rpc *rpc)
{
	long result = link_call(rpc);

	rpc->request.flags &= ~REQUEST_TOOK_TOKEN;
	return effects_apply(rpc) ?: result;
}

static void leave_token(int fd, struct fd_slot slot)
{
	static const u32 no_cq;

	sys_write(fd, &no_cq, slot.kind == FILE_COMP_CHANNEL ? sizeof(no_cq) : 1);
}

/*
 * Waiting is a real read() of the pipe. So O_NONBLOCK, SA_RESTART and pthread_cancel() all work as
 * they do on the kernel's file, and no lock is held meanwhile.
 */
static long call_and_wait(int fd, struct fd_slot slot, struct rpc *rpc)
{
	watcher_before_call();
	for (int restarts = 0;;) {
		long result = call_once(rpc);
		char token;

		if (result == -ERESTART) {
			rpc->request.flags |= REQUEST_RESTARTED;
			if (++restarts > QUICK_RESTARTS)
				sys_call(nanosleep, &(struct timespec){ 0, 1000000 }, NULL);
			continue;
		}
		if (result != -EAGAIN || slot.kind == FILE_UVERBS)
			return result;
		if (REAL(read)(fd, &token, 1) < 0)
			return -errno;
		if (link_is_lost())
			leave_token(fd, slot);
		rpc->request.flags |= REQUEST_TOOK_TOKEN;
	}
}

static void let_go(void *held)
{
	fd_let_go(*(int *)held);
}

/* As in the kernel, a call holds its file: it goes on if another thread closes the descriptor. */
static long operate(int fd, struct fd_slot slot, struct rpc *rpc)
{
	int held = slot.kind == FILE_UVERBS ? -1 : fd_hold(fd);
	long result;

	if (held < 0)
		return call_and_wait(fd, slot, rpc);
	pthread_cleanup_push(let_go, &held);
	result = call_and_wait(held, slot, rpc);
	pthread_cleanup_pop(true);
	return result;
}

static bool take_cq_event(u32 number, struct ib_uverbs_comp_event_desc *event)
{
	struct thread_slot *thread = section_enter();
	struct cq *cq = cq_find(number);
	bool taken = cq && cq_count_event(cq);

	if (taken)
		event->cq_handle = cq->user_handle;
	section_leave(thread);
	return taken;
}

/* Peers write CQ numbers to the channel. Events of a CQ that has been destroyed are skipped. */
static long read_cq_event(int fd, struct fd_slot slot, void *buffer, size_t size)
{
	struct ib_uverbs_comp_event_desc event;
	u32 number;

	if (size < sizeof(event))
		return -EINVAL;
	if (link_attach() && !link_is_attached())
		return -EIO;
	watcher_before_call();
	do {
		if (REAL(read)(fd, &number, sizeof(number)) < 0)
			return -errno;
		if (!number && link_is_lost()) {
			leave_token(fd, slot);
			return -EIO;
		}
	} while (!take_cq_event(number, &event));

	memcpy(buffer, &event, sizeof(event));
	return sizeof(event);
}

/* Each event file tells of the daemon's death once, and fails from then on. */
static long read_fatal_event(int fd, void *buffer, size_t size)
{
	struct ib_uverbs_async_event_desc event = { .event_type = IBV_EVENT_DEVICE_FATAL };

	if (size < sizeof(event) || exchange(&fd_table[fd].minor, 1))
		return -EIO;
	memcpy(buffer, &event, sizeof(event));
	return sizeof(event);
}

long device_read(int fd, struct fd_slot slot, void *buffer, size_t size)
{
	struct rpc rpc = {
		.request = { OP_READ, 0, slot.file, (uintptr_t)buffer, size, 0 },
		.reply_data = buffer,
		.reply_room = min(size, MESSAGE_MAX_DATA),
	};
	long result;

	if (slot.kind == FILE_COMP_CHANNEL)
		return read_cq_event(fd, slot, buffer, size);
	if (slot.kind == FILE_UMAD && umad_fits_record(size))
		return umad_device_read(fd, slot, buffer, size);
	result = operate(fd, slot, &rpc);
	if (result == -EIO && slot.kind == FILE_ASYNC_EVENTS && link_is_lost())
		return read_fatal_event(fd, buffer, size);
	return result;
}

long device_write(int fd, struct fd_slot slot, const void *buffer, size_t size)
{
	struct rpc rpc = { .request = { OP_WRITE, 0, slot.file, (uintptr_t)buffer, size, 0 } };

	if (slot.kind == FILE_UMAD)
		return umad_device_write(fd, slot, buffer, size);
	return operate(fd, slot, &rpc);
}

long device_ioctl(int fd, struct fd_slot slot, unsigned long request, void *argument)
{
	struct rpc rpc = { .request = { OP_IOCTL, 0, slot.file, (uintptr_t)argument, 0,
					(u32)request } };

	if (slot.kind == FILE_UMAD)
		umad_forget_agents();
	return operate(fd, slot, &rpc);
}

/* A process that never called the daemon need not start now: the daemon looks for itself. */
void device_closed(struct fd_slot slot)
{
	struct rpc rpc = { .request = { .op = OP_CLOSED, .file = slot.file } };

	if (!slot.kind || !link_is_attached())
		return;
	if (slot.kind == FILE_UVERBS)
		queues_forget_file(slot.file);
	link_call(&rpc);
}

struct fd_slot device_identify(int fd, const struct stat *status)
{
	struct rpc rpc = { .request = { .op = OP_IDENTIFY, .argument = status->st_ino } };

	if (status->st_size != UVERBS_FILE_BYTES || status->st_nlink || !place() ||
	    link_call(&rpc) || fd_track(fd, rpc.reply.file))
		return (struct fd_slot){};
	return rpc.reply.file;
}

void devices_wake_all(void)
{
	for (int fd = fd_next_tracked(0); fd >= 0; fd = fd_next_tracked(fd + 1)) {
		struct fd_slot slot = fd_lookup(fd);

		if (slot.kind && slot.kind != FILE_UVERBS && slot.kind != FILE_PRIVATE)
			leave_token(fd, slot);
	}
}
