#include "shm/idle_wait.h"

#include "base/clock.h"
#include "base/sys.h"

#include <limits.h>

void idle_wait(u64 ns)
{
	struct timespec longest = ns_to_timespec(ns);

	if (exchange(&self.process->idle_waiters, true))
		sys_call(futex, &self.process->idle_waiters, FUTEX_WAIT, true, &longest);
}

void idle_wake_all(struct process *process)
{
	if (exchange(&process->idle_waiters, false))
		sys_call(futex, &process->idle_waiters, FUTEX_WAKE, INT_MAX);
}
