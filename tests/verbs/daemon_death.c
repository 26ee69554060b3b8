/* Kills the daemon whose pid it is given, under a program that is waiting in every way. */
#include "lib/work.h"

#include <pthread.h>
#include <signal.h>

static pid_t daemon_pid;

static void *wait_for_completion_event(void *channel)
{
	struct ibv_cq *cq;
	void *context;

	while (!ibv_get_cq_event(channel, &cq, &context))
		;
	return NULL;
}

static void programs_get_a_fatal_event_and_errors(void **state)
{
	struct ibv_async_event event;
	struct pair pair;
	pthread_t waiter;

	pair_open(&pair, (struct side_options){ .with_channel = true });
	pair_connect(&pair);
	post_receive(&pair.a, 0, 0, 8);
	post(&pair.a, (struct contact){}, IBV_WR_SEND, 8);
	pthread_create(&waiter, NULL, wait_for_completion_event, pair.b.channel);
	assert_int_equal(kill(daemon_pid, SIGKILL), 0);

	assert_int_equal(ibv_get_async_event(pair.b.context, &event), 0);
	assert_int_equal(event.event_type, IBV_EVENT_DEVICE_FATAL);
	assert_int_equal(ibv_get_async_event(pair.b.context, &event), -1);
	expect_event(pair.a.context, IBV_EVENT_DEVICE_FATAL);
	pthread_join(waiter, NULL);

	expect(&pair.a, IBV_WC_WR_FLUSH_ERR);
	expect(&pair.a, IBV_WC_WR_FLUSH_ERR);
	post(&pair.a, (struct contact){}, IBV_WR_SEND, 8);
	expect(&pair.a, IBV_WC_WR_FLUSH_ERR);
	assert_null(ibv_alloc_pd(pair.a.context));
	assert_int_equal(errno, EIO);
	assert_int_equal(ibv_close_device(pair.a.context), 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		programs_get_a_fatal_event_and_errors) };

	daemon_pid = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	return daemon_pid <= 1 || cmocka_run_group_tests(tests, NULL, NULL);
}
