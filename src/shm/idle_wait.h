/* Naps: short sleeps of threads that poll CQs, which a completion for their process ends. */
#pragma once

#include "shm/process.h"

/*
 * The first call only asks to be woken, and returns. The caller polls once more, which finds what
 * came before that, and its next call sleeps for at most @ns.
 */
void idle_wait(u64 ns);

void idle_wake_all(struct process *process);

/*
 * After posting a completion, which is a full barrier: either we see the request, or it the entry.
 */
static inline void idle_wake(u32 owner)
{
	struct process *process = process_find(owner);

	if (process && unlikely(load_relaxed(&process->idle_waiters)))
		idle_wake_all(process);
}
