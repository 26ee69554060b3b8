#include "base/mutex.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/sys.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>

#define YIELDS 256
#define LONGEST_SLEEP_US 1000

/* Yielding alone would never let in a holder of lower real-time priority. */
void back_off(u32 turn)
{
	struct timespec pause = ns_to_timespec(min(turn - YIELDS, LONGEST_SLEEP_US) * NS_PER_US);

	if (turn <= YIELDS)
		sys_yield();
	else
		sys_call(nanosleep, &pause, NULL);
}

void mutex_wait(struct mutex *mutex, enum lock_level level)
{
	for (u32 turn = 0; !mutex_trylock(mutex, level); turn++)
		back_off(turn);
}

/* Signals are held back from the start, since a ticket must not be abandoned. */
void fair_mutex_lock(struct fair_mutex *mutex, enum lock_level level)
{
	u32 ticket, served;

	lock_order_check(level);
	signals_hold();
	ticket = __atomic_fetch_add(&mutex->tickets, 1, __ATOMIC_SEQ_CST);
	while ((served = load_acquire(&mutex->served)) != ticket)
		sys_call(futex, &mutex->served, FUTEX_WAIT_BITSET_PRIVATE, served, NULL, NULL,
			 1U << ticket % 32);
	lock_order_note(level, 1);
}

void fair_mutex_unlock(struct fair_mutex *mutex, enum lock_level level)
{
	u32 next = __atomic_add_fetch(&mutex->served, 1, __ATOMIC_SEQ_CST);

	lock_order_note(level, -1);
	if (__atomic_load_n(&mutex->tickets, __ATOMIC_SEQ_CST) != next)
		sys_call(futex, &mutex->served, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL,
			 1U << next % 32);
	signals_release();
}

#ifdef IBWEAVE_DEBUG
static THREAD_LOCAL int held[LEVEL_SOCKET + 1];

void lock_order_check(enum lock_level level)
{
	/* The order of a program's batches on several QPs is its own affair, as with libmlx5's. */
	for (size_t later = max(level, LEVEL_POST + 1); later < ARRAY_SIZE(held); later++) {
		if (!held[later])
			continue;
		log_error("lock order: waiting at level %d while holding level %zu", level, later);
		abort();
	}
}

void lock_order_note(enum lock_level level, int change)
{
	held[level] += change;
}
#endif
