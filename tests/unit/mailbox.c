/* A caller and a daemon in two threads. A semaphore stands for the socket. */
#include "ipc/mailbox.h"
#include "base/spin.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
/* After the four that it needs. */
#include <cmocka.h>

#define CALLS 5000

static struct mailbox mailbox;
static sem_t socket;
static struct reply on_socket;

/* Some replies come at once, some about when the caller gives up, and some have a descriptor. */
static void *serve(void *unused)
{
	unsigned int seed = 1;

	for (u64 served = 0; served < CALLS; served++) {
		struct rpc_request request;
		struct reply reply = {};
		u64 ready;

		while (!mailbox_take(&mailbox, &request))
			sched_yield();
		reply.result = request.argument + served;
		ready = clock_now() + (rand_r(&seed) % 4 ? 0 : rand_r(&seed) % (2 * SPIN_NS));
		while (clock_now() < ready)
			;
		if (!mailbox_answer(&mailbox, rand_r(&seed) % 8 ? &reply : NULL)) {
			on_socket = reply;
			sem_post(&socket);
		}
	}
	return NULL;
}

static void each_request_gets_one_reply_by_one_way(void **state)
{
	pthread_t daemon;

	sem_init(&socket, 0, 0);
	assert_int_equal(pthread_create(&daemon, NULL, serve, NULL), 0);
	for (u64 i = 0; i < CALLS; i++) {
		struct reply reply;

		mailbox_post(&mailbox, &(struct rpc_request){ .argument = i });
		if (!mailbox_await(&mailbox, &reply)) {
			assert_int_equal(sem_wait(&socket), 0);
			reply = on_socket;
		}
		assert_int_equal(reply.result, 2 * i);
	}
	assert_int_equal(pthread_join(daemon, NULL), 0);
	assert_int_equal(sem_trywait(&socket), -1);
}

static void a_request_is_taken_once_even_after_its_caller_has_given_up(void **state)
{
	struct rpc_request request = {};
	struct reply reply = {};

	mailbox_post(&mailbox, &request);
	assert_false(mailbox_await(&mailbox, &reply));
	assert_true(mailbox_take(&mailbox, &request));
	assert_false(mailbox_take(&mailbox, &request));
	assert_false(mailbox_answer(&mailbox, &reply));
	assert_false(mailbox_take(&mailbox, &request));
}

static void a_spinner_gives_up_and_comes_back(void **state)
{
	struct spinner spinner = {};
	int spins = 0;

	for (int i = 0; i < SPIN_MOST_IN_VAIN + 10 * SPIN_RETRY_EVERY; i++) {
		if (spin_begin(&spinner)) {
			spin_end(&spinner, false);
			spins++;
		}
	}
	assert_int_equal(spins, SPIN_MOST_IN_VAIN + 10);
	spin_end(&spinner, true);
	assert_true(spin_begin(&spinner) && spin_begin(&spinner));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_request_gets_one_reply_by_one_way),
		cmocka_unit_test(a_request_is_taken_once_even_after_its_caller_has_given_up),
		cmocka_unit_test(a_spinner_gives_up_and_comes_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
