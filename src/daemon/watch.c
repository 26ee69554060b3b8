#include "daemon/watch.h"

#include "base/sys.h"

#include <stdlib.h>
#include <uv.h>

struct watch {
	uv_poll_t poll;
	void (*ready)(void *arg);
	void *arg;
	int fd;
};

/* An error on the descriptor is news too: reading it will tell. */
static void on_ready(uv_poll_t *poll, int status, int events)
{
	struct watch *watch = container_of(poll, struct watch, poll);

	if (status < 0)
		uv_poll_start(poll, UV_READABLE, on_ready);
	watch->ready(watch->arg);
}

struct watch *watch_start(int fd, void (*ready)(void *arg), void *arg)
{
	struct watch *watch = fd < 0 ? NULL : malloc(sizeof(*watch));

	if (!watch || uv_poll_init(uv_default_loop(), &watch->poll, fd)) {
		close(fd);
		free(watch);
		return NULL;
	}
	watch->ready = ready;
	watch->arg = arg;
	watch->fd = fd;
	uv_poll_start(&watch->poll, UV_READABLE, on_ready);
	return watch;
}

static void on_closed(uv_handle_t *handle)
{
	free(container_of(handle, struct watch, poll));
}

void watch_stop(struct watch *watch)
{
	if (!watch)
		return;
	uv_close((uv_handle_t *)&watch->poll, on_closed);
	close(watch->fd);
}

struct watch *watch_process(const struct caller *process, void (*ended)(void *arg), void *arg)
{
	int fd = process->visible_pid ? sys_call(pidfd_open, process->visible_pid, 0) :
					sys_call(fcntl, process->pidfd, F_DUPFD_CLOEXEC, 0);

	return watch_start(fd, ended, arg);
}
