/*
 * Threads that poll in vain. On a cluster each has a core to itself. Here the peer that it waits
 * for may need that very core, so a thread that goes on finding nothing gives it up.
 */
#pragma once

#include "base/util.h"
#include "engine/wire.h"

/* How many more polls may find nothing before the thread gives way; and after one that finds. */
extern THREAD_LOCAL s32 idle_polls_left, idle_patience;

void idle_give_way(void);

/*
 * Before a poll, and not after one: a program that is told of an empty CQ goes on to look for a
 * disconnection, and must not have been kept waiting while its last completions came.
 */
static inline void idle_before_poll(void)
{
	if (unlikely(idle_polls_left <= 0))
		idle_give_way();
	if (unlikely(wire_is_used) && idle_polls_left < idle_patience)
		wire_poll();
}

static inline void idle_note_poll(bool found)
{
	idle_polls_left = found ? idle_patience : idle_polls_left - 1;
	if (!found)
		cpu_relax();
}
