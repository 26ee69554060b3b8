#include "engine/idle.h"

#include "base/clock.h"
#include "engine/watcher.h"
#include "shm/idle_wait.h"

/* Polls before a yield. Fewer, once a yield has shown that someone else wants the core. */
#define POLLS_ALONE 512
#define POLLS_CROWDED 4
#define CROWDED_YIELD_NS (3 * NS_PER_US)

/*
 * Other pollers soon yield the core back, but a program that computes keeps it for a time slice.
 * A thread that sleeps is let in ahead of such a program, so after a long yield it takes naps
 * instead. It tries a yield again after a spell, which doubles for as long as yields stay long.
 */
#define LONG_YIELD_NS (500 * NS_PER_US)
#define IDLE_WAIT_NS (200 * NS_PER_US)
#define FIRST_SPELL_NS NS_PER_MS
#define LONGEST_SPELL_NS (64 * NS_PER_MS)

THREAD_LOCAL s32 idle_polls_left = POLLS_ALONE, idle_patience = POLLS_ALONE;

static THREAD_LOCAL u64 spell, spell_ends;

static void yield(u64 now)
{
	u64 took;

	sys_yield();
	took = clock_now() - now;
	idle_patience = took > CROWDED_YIELD_NS ? POLLS_CROWDED : POLLS_ALONE;
	if (took < LONG_YIELD_NS)
		return;
	spell = now < spell_ends + spell ? min(2 * spell, LONGEST_SPELL_NS) : FIRST_SPELL_NS;
	spell_ends = now + took + spell;
}

void idle_give_way(void)
{
	u64 now = clock_now();

	if (watcher_is_in_use() && !watcher_help_out(now)) {
		if (now >= spell_ends)
			yield(now);
		else if (!wire_is_used || !wire_nap(IDLE_WAIT_NS))
			idle_wait(IDLE_WAIT_NS);
	}
	idle_polls_left = idle_patience;
}
