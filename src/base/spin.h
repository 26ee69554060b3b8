/*
 * Spinning for a while in place of sleeping, for as long as that pays.
 *
 * Sleeping and being woken takes several times as long as a call to the daemon does. But where the
 * other side has no core to run on, spinning only keeps it waiting. So a spinner that keeps waiting
 * in vain gives up, and only now and then tries again.
 */
#pragma once

#include "base/clock.h"

#define SPIN_NS (50 * NS_PER_US)
#define SPIN_MOST_IN_VAIN 6
#define SPIN_RETRY_EVERY 128

struct spinner {
	u32 in_vain; /* more than it has been worth it, lately */
	u32 skipped;
};

/* Returns until when to spin; or 0, not to. */
static inline u64 spin_begin(struct spinner *spinner)
{
	if (spinner->in_vain == SPIN_MOST_IN_VAIN && ++spinner->skipped % SPIN_RETRY_EVERY)
		return 0;
	return clock_now() + SPIN_NS;
}

static inline void spin_end(struct spinner *spinner, bool paid)
{
	if (paid)
		spinner->in_vain /= 2;
	else if (spinner->in_vain < SPIN_MOST_IN_VAIN)
		spinner->in_vain++;
}
