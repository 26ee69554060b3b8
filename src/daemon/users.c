/*
 * Who keeps a fabric up that was not started by `up`: each `run`, by a lease, and each process that
 * has opened a device.
 *
 * A lease is a pipe that the command's descendants inherit. The command itself counts as well,
 * since it may close all its descriptors.
 */
#include "daemon/daemon.h"
#include "daemon/files.h"
#include "daemon/reserve.h"
#include "daemon/watch.h"
#include "uapi/client.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#define LOCK_RETRY_MS 5
/* A server often ends just after its client, and needs the fabric for its clean-up. */
#define ENDING_MS 2000
#define ENDING_CHECK_MS 1

static unsigned int holds;

static void on_retry(uv_timer_t *timer)
{
	users_check();
}

/* Whoever has the lock may be about to join. Once we have it, it is ours until we exit. */
void users_check(void)
{
	static uv_timer_t retry;

	if (daemon_state.persistent || holds || !list_empty(&clients))
		return;
	reserve_release();
	if (fabric_lock(daemon_state.name, false) != -EWOULDBLOCK) {
		daemon_state.persistent = true; /* so that no later check stops it again */
		daemon_stop();
		return;
	}
	reserve_fill();
	if (!retry.loop)
		uv_timer_init(uv_default_loop(), &retry);
	uv_timer_start(&retry, on_retry, LOCK_RETRY_MS, 0);
}

bool users_are_ending(void)
{
	static u64 deadline;
	u64 now = uv_now(uv_default_loop());

	deadline = deadline ?: now + ENDING_MS;
	return !list_empty(&clients) && now < deadline;
}

static void stop_if_ended(uv_timer_t *timer)
{
	if (!users_are_ending())
		daemon_stop();
}

void users_stop_when_ended(void)
{
	static uv_timer_t check;

	if (!check.loop)
		uv_timer_init(uv_default_loop(), &check);
	uv_timer_start(&check, stop_if_ended, 0, ENDING_CHECK_MS);
}

struct hold {
	struct watch *watch;
	int pipe; /* or -1, for a process */
};

static void on_hold_ready(void *arg)
{
	struct hold *hold = arg;
	char ignored[256];

	if (hold->pipe >= 0 && read(hold->pipe, ignored, sizeof(ignored)))
		return;
	watch_stop(hold->watch);
	free(hold);
	holds--;
	users_check();
}

static int add_hold(int pipe, const struct caller *process)
{
	struct hold *hold = malloc(sizeof(*hold));

	if (!hold) {
		close(pipe);
		return -ENOMEM;
	}
	hold->pipe = pipe;
	hold->watch = pipe >= 0 ? watch_start(pipe, on_hold_ready, hold) :
				  watch_process(process, on_hold_ready, hold);
	if (!hold->watch) {
		free(hold);
		return -ENOMEM;
	}
	holds++;
	return 0;
}

int users_lease(const struct caller *caller)
{
	int ends[2], err;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	err = add_hold(ends[0], NULL);
	if (err) {
		close(ends[1]);
		return err;
	}
	add_hold(-1, caller);
	return ends[1];
}
