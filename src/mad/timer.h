/* Deadlines that are cheap to set and to cancel, since nearly all are cancelled. */
#pragma once

#include "base/clock.h"
#include "base/list.h"

struct mad_timer {
	struct list link;
	u64 deadline;
	void (*expire)(struct mad_timer *timer, u64 now);
};

static inline void mad_timer_init(struct mad_timer *timer,
				  void (*expire)(struct mad_timer *timer, u64 now))
{
	list_init(&timer->link);
	timer->expire = expire;
}

static inline void mad_timer_cancel(struct mad_timer *timer)
{
	list_del(&timer->link);
}

void mad_timer_set(struct mad_timer *timer, u64 deadline);

/* Runs the timers that are due at @now. The event loop calls it; so can a test, to skip ahead. */
void mad_timers_run(u64 now);
