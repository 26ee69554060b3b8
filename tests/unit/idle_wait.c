/* These naps outlast the test's timeout, so one that is not ended fails it. */
#include "shm/idle_wait.h"
#include "base/clock.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>
/* After the four that it needs. */
#include <cmocka.h>

#define FOR_EVER (3600 * NS_PER_S)
#define ROUNDS 20000

static u32 entries, polled;

static void a_thread_sleeps_only_after_it_has_asked_and_polled(void **state)
{
	idle_wait(FOR_EVER);
	assert_true(self.process->idle_waiters);
	idle_wake(self.number);
	assert_false(self.process->idle_waiters);
	idle_wait(FOR_EVER);
	idle_wake(self.number);
}

static void *post_entries(void *unused)
{
	for (u32 i = 0; i < ROUNDS; i++) {
		while (load_acquire(&polled) != i)
			sched_yield();
		exchange(&entries, i + 1);
		idle_wake(self.number);
	}
	return NULL;
}

static void no_completion_is_slept_through(void **state)
{
	pthread_t poster;

	assert_int_equal(pthread_create(&poster, NULL, post_entries, NULL), 0);
	while (polled < ROUNDS) {
		if (load_acquire(&entries) == polled)
			idle_wait(FOR_EVER);
		else
			store_release(&polled, polled + 1);
	}
	assert_int_equal(pthread_join(poster, NULL), 0);
}

static int become_a_process(void **state)
{
	if (arena_create() < 0)
		return -1;
	self.process = process_create(0, getpid(), gettid());
	self.number = self.process->number;
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thread_sleeps_only_after_it_has_asked_and_polled),
		cmocka_unit_test(no_completion_is_slept_through),
	};

	return cmocka_run_group_tests(tests, become_a_process, NULL);
}
