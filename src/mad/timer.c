#include "mad/timer.h"

#include <uv.h>

static LIST(timers); /* in no order */
static uv_timer_t alarm_clock;
static u64 alarm_time = NEVER;

static void ring(uv_timer_t *handle)
{
	mad_timers_run(clock_now());
}

static void wake_by(u64 deadline)
{
	u64 now;

	if (deadline >= alarm_time)
		return;
	if (!alarm_clock.loop)
		uv_timer_init(uv_default_loop(), &alarm_clock);
	alarm_time = deadline;
	now = clock_now();
	uv_timer_start(&alarm_clock, ring, (max(deadline, now) - now) / NS_PER_MS + 1, 0);
}

void mad_timer_set(struct mad_timer *timer, u64 deadline)
{
	list_del(&timer->link);
	list_add_tail(&timers, &timer->link);
	timer->deadline = deadline;
	wake_by(deadline);
}

void mad_timers_run(u64 now)
{
	struct mad_timer *timer;
	u64 next = NEVER;
	LIST(due);

	/* A callback may cancel any timer, so the due ones are set apart first. */
	list_for_each_safe(struct mad_timer, each, &timers, link) {
		if (each->deadline > now) {
			next = min(next, each->deadline);
			continue;
		}
		list_del(&each->link);
		list_add_tail(&due, &each->link);
	}
	alarm_time = NEVER;
	wake_by(next);

	while ((timer = list_first(&due, struct mad_timer, link))) {
		list_del(&timer->link);
		timer->expire(timer, now);
	}
}
