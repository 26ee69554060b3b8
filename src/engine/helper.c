#include "engine/helper.h"

#include "base/clock.h"
#include "base/sys.h"
#include "engine/queues.h"
#include "engine/watcher.h"
#include "preload/device/device.h"
#include "preload/device/link.h"
#include "preload/fds.h"
#include "shm/peer_fds.h"
#include "shm/process.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>

/* Retry timers start at 10 microseconds, and the default slack is 50. */
#define TIMER_SLACK_NS 5000

static sem_t to_helper, from_helper;
static s32 helper_id;
static bool may_run;
/* When it will next look at the queues. NEVER while it is looking, so that no news is missed. */
static u64 wakes_at = NEVER;

void helper_wake_by(u64 deadline)
{
	static const u64 one = 1;

	/* Pairs with work(): either it sees what we queued, or we see that it may not have. */
	full_barrier();
	if (deadline < load_relaxed(&wakes_at) && !link_is_lost()) {
		store_relaxed(&wakes_at, deadline);
		sys_write(link_fds.helper_bell, &one, sizeof(one));
	}
}

/* Returns false when the daemon has gone, or the program has closed our way to it. */
static bool sleep_until(u64 deadline)
{
	struct pollfd fds[] = { { link_fds.socket, POLLRDHUP, 0 },
				{ link_fds.helper_bell, POLLIN, 0 } };
	u64 now = clock_now(), rings;
	struct timespec wait = ns_to_timespec(deadline > now ? deadline - now : 0);

	if (sys_call(ppoll, fds, ARRAY_SIZE(fds), deadline == NEVER ? NULL : &wait, NULL, 0) <= 0)
		return true;
	if (fds[0].revents || fd_lookup(link_fds.helper_bell).kind != FILE_PRIVATE)
		return false;
	sys_read(link_fds.helper_bell, &rings, sizeof(rings));
	return true;
}

static void work(void)
{
	u64 deadline;

	do {
		exchange(&wakes_at, NEVER);
		deadline = watcher_round();
		peer_fds_sweep();
		store_relaxed(&wakes_at, deadline);
	} while (sleep_until(deadline));

	link_set_lost();
	queues_fail_all();
	devices_wake_all();
}

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

static void *run(void *unused)
{
	bool attached;

	sys_call(prctl, PR_SET_NAME, "ibweave", 0UL, 0UL, 0UL);
	sys_call(prctl, PR_SET_TIMERSLACK, TIMER_SLACK_NS, 0UL, 0UL, 0UL);
	helper_id = sys_call(gettid);
	sem_post(&from_helper);

	wait_for(&to_helper);
	attached = may_run;
	if (attached)
		process_mark_on_exit();
	sem_post(&from_helper);

	if (attached)
		work();
	return NULL;
}

int helper_create(void)
{
	sigset_t all, before;
	pthread_t thread;
	int err;

	sem_init(&to_helper, 0, 0);
	sem_init(&from_helper, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = pthread_create(&thread, NULL, run, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (err)
		return -err;
	pthread_detach(thread);
	wait_for(&from_helper);
	return helper_id;
}

void helper_proceed(bool attached)
{
	may_run = attached;
	sem_post(&to_helper);
	wait_for(&from_helper);
}
