/*
 * Threads that poll in vain. On a cluster each has a core to itself. Here the peer that it waits
 * for may need that very core, so a thread that goes on finding nothing gives it up.
 */
#pragma once

#include "base/util.h"

/* How many more polls may find nothing before the thread gives way; and after one that finds. */
extern THREAD_LOCAL s32 idle_polls_left, idle_patience;

void idle_give_way(void);

static inline void idle_note_poll(bool found)
{
	if (found)
		idle_polls_left = idle_patience;
	else if (unlikely(--idle_polls_left <= 0))
		idle_give_way();
	else
		cpu_relax();
}
