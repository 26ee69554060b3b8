#include "cma/later.h"

/* About what an SA takes to answer. */
#define DELAY_NS (250 * NS_PER_US)

static LIST(pending);

static void run_now(struct cma_later *later)
{
	cma_later_cancel(later);
	later->run(later);
}

static void expire(struct mad_timer *timer, u64 now)
{
	run_now(container_of(timer, struct cma_later, timer));
}

void cma_later_init(struct cma_later *later, s32 pid)
{
	list_init(&later->link);
	mad_timer_init(&later->timer, expire);
	later->pid = pid;
}

void cma_later_start(struct cma_later *later, void (*run)(struct cma_later *later))
{
	later->run = run;
	list_add_tail(&pending, &later->link);
	mad_timer_set(&later->timer, clock_now() + DELAY_NS);
}

void cma_later_cancel(struct cma_later *later)
{
	list_del(&later->link);
	mad_timer_cancel(&later->timer);
}

void cma_later_hurry(s32 pid)
{
	list_for_each_safe(struct cma_later, later, &pending, link)
		if (later->pid == pid)
			run_now(later);
}
