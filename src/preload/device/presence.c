#include "preload/device/presence.h"

#include "base/sys.h"
#include "engine/helper.h"
#include "engine/queues.h"
#include "engine/wire.h"
#include "mem/view.h"
#include "preload/device/loss.h"
#include "preload/device/peer_fds.h"
#include "preload/fds.h"
#include "preload/pin/pin.h"
#include "preload/private_fds.h"
#include "preload/signals.h"
#include "shm/process.h"
#include "shm/thread_state.h"

#include <pthread.h>
#include <stdlib.h>

static struct mutex lock;
static u32 users;
static bool has_helper;

static long set_helper(s32 tid)
{
	return link_exchange(&(struct rpc){ .request = { .op = OP_SET_HELPER, .address = tid } });
}

/* The kernel forgets the robust list of a thread that has ended. Few programs end their first. */
static bool is_last_thread(void)
{
	long pid = sys_call(getpid);
	void *head = &head;
	size_t size;

	sys_call(get_robust_list, pid, &head, &size);
	return !head && thread_is_sole_survivor(self.process->pid);
}

/* What the helper thread does now and then, beside running queues. */
static void keep_house(void)
{
	sigset_t none;

	peer_fds_sweep(false);
	if (link_check_lost())
		loss_of_daemon();
	/* A process ends with its last thread, and ours does not count. */
	if (is_last_thread()) {
		sigemptyset(&none);
		pthread_sigmask(SIG_SETMASK, &none, NULL);
		exit(EXIT_SUCCESS);
	}
}

static void before_fork(void)
{
	mutex_lock(&lock, LEVEL_ATTACH);
	pins_before_fork();
	queues_before_fork();
	private_fds_before_fork();
}

static void after_fork_in_parent(void)
{
	private_fds_after_fork();
	queues_after_fork_in_parent();
	pins_after_fork_in_parent();
	mutex_unlock(&lock, LEVEL_ATTACH);
}

/* The child keeps its device files. It becomes a process of its own if it ever uses one. */
static void after_fork_in_child(void)
{
	signals_deferred = 0;
	fds_after_fork();
	views_after_fork();
	pins_after_fork_in_child();
	private_fds_after_fork();
	queues_after_fork_in_child();
	private_fds_close_all();
	peer_fds_after_fork();
	link_detach();
	has_helper = false;
	users = 0;
	mutex_unlock(&lock, LEVEL_ATTACH);
}

static int start_helper(void)
{
	static bool fork_is_handled;
	int err;

	if (!fork_is_handled &&
	    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child))
		return -ENOMEM;
	fork_is_handled = true;
	signals_take_over();
	err = fds_init() ?: queues_init() ?: link_attach();
	err = err ?: helper_start(set_helper, keep_house);
	store_release(&has_helper, !err);
	return err;
}

/* The daemon refuses while others can still reach our memory, through a context that they share. */
static void stop_helper(void)
{
	/* Pairs with presence_get(): either it sees no helper, or we see that it is a user. */
	exchange(&has_helper, false);
	if (load_relaxed(&users) || fds_have_devices() || helper_is_current_thread() ||
	    set_helper(0) == -EBUSY) {
		store_release(&has_helper, true);
		return;
	}
	helper_stop();
	wire_forget_lanes();
	peer_fds_sweep(true);
	helper_pause();
	views_sweep(true);
	helper_resume();
}

static int change(bool wants_helper)
{
	int err = 0, cancellation;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	mutex_lock(&lock, LEVEL_ATTACH);
	if (wants_helper && !has_helper)
		err = start_helper();
	else if (!wants_helper && has_helper)
		stop_helper();
	mutex_unlock(&lock, LEVEL_ATTACH);
	pthread_setcancelstate(cancellation, NULL);
	return err;
}

int presence_get(void)
{
	int err;

	__atomic_fetch_add(&users, 1, __ATOMIC_SEQ_CST);
	err = likely(load_acquire(&has_helper)) ? 0 : change(true);
	if (err)
		__atomic_fetch_sub(&users, 1, __ATOMIC_SEQ_CST);
	return err;
}

void presence_put(void)
{
	__atomic_fetch_sub(&users, 1, __ATOMIC_SEQ_CST);
	presence_check();
}

void presence_check(void)
{
	if (!fds_have_devices() && !load_acquire(&users))
		change(false);
}

long device_call(struct rpc *rpc)
{
	long result;

	rpc->fd = -1;
	rpc->reply.num_effects = 0;
	signals_hold();
	result = presence_get();
	if (!result) {
		result = link_exchange(rpc);
		presence_put();
	}
	signals_release();
	return result;
}
