#include "shm/idle_wait.h"

#include "base/clock.h"
#include "base/sys.h"

#include <limits.h>

void nap(u64 ns)
{
	struct timespec longest = ns_to_timespec(ns);

	if (exchange(&self.process->napping, true))
		sys_call(futex, &self.process->napping, FUTEX_WAIT, true, &longest);
}

void nap_wake_all(struct process *process)
{
	if (exchange(&process->napping, false))
		sys_call(futex, &process->napping, FUTEX_WAKE, INT_MAX);
}
