#include "preload/device/device.h"

#include "base/clock.h"
#include "base/sys.h"
#include "engine/queues.h"
#include "engine/watcher.h"
#include "preload/device/effects.h"
#include "preload/device/loss.h"
#include "preload/device/presence.h"
#include "preload/device/umad.h"
#include "preload/fds.h"
#include "preload/pin/pin.h"
#include "preload/preload.h"
#include "preload/private_fds.h"

#include <infiniband/verbs.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/ib_user_verbs.h>
#include <string.h>

#define OPEN_RETRY_MS 10
/* -ERESTART waits for a neighbour, or for a lock, whose holder lets go at once unless stopped. */
#define QUICK_RESTARTS 100

static long open_once(const char *name, int flags)
{
	struct rpc rpc = {
		.request = { .op = OP_OPEN, .argument = flags },
		.data = name,
		.data_size = min(strlen(name), MESSAGE_MAX_DATA),
	};
	long result;

	signals_hold();
	result = presence_get();
	if (!result) {
		result = link_exchange(&rpc);
		if (result >= 0)
			result = effects_install_fd(&rpc, flags);
		presence_put();
	}
	signals_release();
	return result == -EIO ? -ENODEV : result;
}

int device_open(const char *name, int flags)
{
	long result;

	loss_note_open();
	while ((result = open_once(name, flags)) == -EAGAIN && !(flags & O_NONBLOCK))
		if (poll(NULL, 0, OPEN_RETRY_MS))
			return -EINTR;
	return result;
}

/* To a signal handler, the call and its effects are one. */
static long call_once(struct fd_slot slot, struct rpc *rpc)
{
	long result;

	signals_hold();
	result = device_call(rpc);
	rpc->request.flags &= ~REQUEST_TOOK_TOKEN;
	result = effects_apply(rpc) ?: result;
	if (unlikely(result == -EIO) && slot.kind == FILE_UVERBS && link_is_attached())
		loss_of_device(&rpc->request);
	signals_release();
	return result;
}

/* A device file's descriptor, and a copy of it that outlives a close() by another thread. */
struct holding {
	int fd;
	struct guarded_fd *copy; /* or NULL */
	bool has_guard;
};

/*
 * Waiting is a real read() of the pipe. So O_NONBLOCK, SA_RESTART and pthread_cancel() all work as
 * they do on the kernel's file, and no lock is held meanwhile.
 */
static int wait_for_token(struct holding *holding, struct fd_slot slot)
{
	int fd = holding->copy ? guarded_fd_get(holding->copy) : holding->fd, err;
	char token;

	holding->has_guard = holding->copy;
	err = REAL(read)(fd, &token, 1) < 0 ? -errno : 0;
	if (!err && link_is_lost())
		leave_token(fd, slot);
	if (holding->has_guard)
		guarded_fd_put(holding->copy);
	holding->has_guard = false;
	return err;
}

static long call_until_answered(struct fd_slot slot, struct rpc *rpc)
{
	u64 first_restart = 0;

	for (int restarts = 0;;) {
		long result = call_once(slot, rpc);

		if (result >= 0 && slot.kind != FILE_UVERBS)
			watcher_catch_up();
		if (result != -ERESTART)
			return result;
		first_restart = first_restart ?: clock_now();
		rpc->request.flags |= REQUEST_RESTARTED;
		if (clock_now() - first_restart >= NS_PER_S)
			rpc->request.flags |= REQUEST_HAS_WAITED;
		if (++restarts > QUICK_RESTARTS)
			sys_call(nanosleep, &(struct timespec){ 0, 1000000 }, NULL);
	}
}

static long call_and_wait(struct holding *holding, struct fd_slot slot, struct rpc *rpc)
{
	long result;

	watcher_before_call();
	while ((result = call_until_answered(slot, rpc)) == -EAGAIN && slot.kind != FILE_UVERBS &&
	       !(rpc->request.flags & REQUEST_FOUND_NO_EVENT)) {
		result = wait_for_token(holding, slot);
		if (result)
			return result;
		rpc->request.flags |= REQUEST_TOOK_TOKEN;
	}
	return result == -EAGAIN_NOW ? -EAGAIN : result;
}

static void let_go(void *arg)
{
	struct holding *holding = arg;

	if (holding->has_guard)
		guarded_fd_put(holding->copy);
	private_fd_close(holding->copy);
}

/* As in the kernel, a call holds its file: it goes on if another thread closes the descriptor. */
static long operate(int fd, struct fd_slot slot, struct rpc *rpc)
{
	struct holding holding = { fd, slot.kind == FILE_UVERBS ? NULL : private_fd_hold(fd),
				   false };
	long result;

	rpc->device_fd = fd;
	if (!holding.copy)
		return call_and_wait(&holding, slot, rpc);
	pthread_cleanup_push(let_go, &holding);
	result = call_and_wait(&holding, slot, rpc);
	pthread_cleanup_pop(true);
	return result;
}

/* The pipe holds the events themselves. Linux gives one at a time. */
static long read_cq_event(int fd, struct fd_slot slot, void *buffer, size_t size)
{
	const size_t event_size = sizeof(struct ib_uverbs_comp_event_desc);
	static const struct ib_uverbs_comp_event_desc token;
	long result;

	if (size < event_size)
		return -EINVAL;
	watcher_before_call();
	result = REAL(read)(fd, buffer, event_size);
	if (result < 0)
		return -errno;
	if (!link_is_lost() || memcmp(buffer, &token, event_size) != 0)
		return result;
	leave_token(fd, slot);
	return -EIO;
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

/*
 * Linux looks for an event at once, but the daemon may get to the call much later. A program that
 * has just drained its CQ must not hear of a disconnection that came after completions which it has
 * not seen.
 */
static bool finds_no_event(int fd)
{
	struct pollfd file = { .fd = fd, .events = POLLIN };

	return sys_call(fcntl, fd, F_GETFL) & O_NONBLOCK &&
	       !sys_call(ppoll, &file, 1, &(struct timespec){}, NULL, 0);
}

long device_write(int fd, struct fd_slot slot, const void *buffer, size_t size)
{
	struct rpc rpc = { .request = { OP_WRITE, 0, slot.file, (uintptr_t)buffer, size, 0 } };

	if (slot.kind == FILE_UMAD)
		return umad_device_write(fd, slot, buffer, size);
	if (slot.kind == FILE_OTHER && finds_no_event(fd))
		rpc.request.flags = REQUEST_FOUND_NO_EVENT;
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
	signals_hold();
	if (slot.kind == FILE_UVERBS)
		queues_forget_file(slot.file);
	link_exchange(&rpc);
	if (slot.kind == FILE_UVERBS)
		pins_release_dead(link_is_lost());
	presence_check();
	signals_release();
}

struct fd_slot device_identify(int fd, const struct stat *status)
{
	struct rpc rpc = { .request = { .op = OP_IDENTIFY, .argument = status->st_ino } };
	bool found;

	if (status->st_size != UVERBS_FILE_BYTES || status->st_nlink || !place() || presence_get())
		return (struct fd_slot){};
	loss_note_open();
	found = !link_exchange(&rpc) && !fd_track(fd, rpc.reply.file);
	presence_put();
	return found ? rpc.reply.file : (struct fd_slot){};
}
