#include "engine/helper.h"

#include "base/clock.h"
#include "base/sys.h"
#include "engine/watcher.h"
#include "mem/view.h"
#include "shm/process.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>

/* Retry timers start at 10 microseconds, and the default slack is 50. */
#define TIMER_SLACK_NS 5000
#define HOUSEKEEPING_NS (100 * NS_PER_MS)

static pthread_t helper;
static sem_t to_helper, from_helper;
static s32 helper_id;
static void (*housekeeper)(void);
static bool may_run;
static struct mutex working;
static THREAD_LOCAL bool is_helper;
/* When it will next look at the queues. NEVER while it is looking, so that no news is missed. */
static u64 wakes_at = NEVER;

void helper_wake_by(u64 deadline)
{
	/* Pairs with work(): either it sees what we queued, or we see that it may not have. */
	full_barrier();
	if (deadline < load_relaxed(&wakes_at)) {
		store_relaxed(&wakes_at, deadline);
		process_wake_helper(self.process);
	}
}

static void sleep_until(u64 deadline, u32 bell)
{
	struct timespec until = ns_to_timespec(deadline);

	sys_call(futex, &self.process->helper_bell, FUTEX_WAIT_BITSET, bell, &until, NULL,
		 FUTEX_BITSET_MATCH_ANY);
}

/* The first process of a PID namespace cannot be killed from within. */
static void die(void)
{
	long pid = sys_call(getpid);

	sys_call(kill, pid, SIGKILL);
	sys_call(exit_group, 128 + SIGKILL);
}

static void work(void)
{
	u64 housekeeping = clock_now() + HOUSEKEEPING_NS;

	for (;;) {
		u32 bell = load_acquire(&self.process->helper_bell);
		u64 deadline;

		if (load_acquire(&self.process->must_die))
			die();
		if (!load_acquire(&may_run))
			return;
		exchange(&wakes_at, NEVER);
		mutex_lock(&working, LEVEL_HELPER);
		/* It is done a little early, if that saves waking for it. */
		if (clock_now() + HOUSEKEEPING_NS / 4 >= housekeeping) {
			housekeeper();
			housekeeping = clock_now() + HOUSEKEEPING_NS;
		}
		views_sweep(false);
		deadline = watcher_round();
		mutex_unlock(&working, LEVEL_HELPER);
		deadline = min(deadline, housekeeping);
		store_relaxed(&wakes_at, deadline);
		sleep_until(deadline, bell);
	}
}

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

static void *run(void *unused)
{
	sys_call(prctl, PR_SET_NAME, "ibweave", 0UL, 0UL, 0UL);
	sys_call(prctl, PR_SET_TIMERSLACK, TIMER_SLACK_NS, 0UL, 0UL, 0UL);
	helper_id = sys_call(gettid);
	is_helper = true;
	process_mark_on_exit();
	sem_post(&from_helper);
	wait_for(&to_helper);
	if (load_acquire(&may_run))
		work();
	return NULL;
}

/* pthread_join() returns a moment before the thread has gone, as unshare() would notice. */
static void join(void)
{
	long pid = sys_call(getpid);

	pthread_join(helper, NULL);
	for (u32 turn = 0; turn < 1000 && !sys_call(tgkill, pid, helper_id, 0); turn++)
		back_off(turn);
	helper_id = 0;
}

int helper_start(long (*announce)(s32 tid), void (*keep_house)(void))
{
	sigset_t all, before;
	int err;

	housekeeper = keep_house;
	sem_init(&to_helper, 0, 0);
	sem_init(&from_helper, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = -pthread_create(&helper, NULL, run, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (err)
		return err;

	wait_for(&from_helper);
	err = announce(helper_id);
	store_release(&may_run, !err);
	sem_post(&to_helper);
	if (err)
		join();
	return err;
}

void helper_stop(void)
{
	store_release(&may_run, false);
	process_wake_helper(self.process);
	join();
}

bool helper_is_current_thread(void)
{
	return is_helper;
}

/* The helper thread runs the program's exit handlers, if it is the last. */
void helper_pause(void)
{
	if (!is_helper)
		mutex_lock(&working, LEVEL_HELPER);
}

void helper_resume(void)
{
	if (!is_helper)
		mutex_unlock(&working, LEVEL_HELPER);
}
