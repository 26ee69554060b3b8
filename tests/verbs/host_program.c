/* What a program may do on any machine, it may do under ibweave. Each test is a new process. */
#include "lib/refusal.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static void transfer(struct pair *pair)
{
	memset(pair->b.buffer, 0, 4096);
	fill_pattern(pair->a.buffer, 4096, 1);
	post_receive(&pair->b, 0, 0, 4096);
	assert_int_equal(ibv_req_notify_cq(pair->b.cq, 0), 0);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 4096);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->b, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->b.buffer, 4096, 1));
}

static void open_and_transfer(struct pair *pair)
{
	pair_open(pair, (struct side_options){ .with_channel = true });
	pair_connect(pair);
	transfer(pair);
}

static void mlockall_fits_the_usual_limit(int socket, void *arg)
{
	drop_capabilities();
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }), 0);
	assert_int_equal(mlockall(MCL_CURRENT), 0);
}

static bool is_programs(const struct side *side, int fd)
{
	return fd == side->context->cmd_fd || fd == side->context->async_fd ||
	       fd == side->channel->fd;
}

/* Whatever the library wrote to a number that it has lost would show in the pipe. */
static void dup2_may_take_any_number(int socket, void *arg)
{
	int ends[2], taken = 0;
	struct pair pair;

	assert_int_equal(pipe(ends), 0);
	open_and_transfer(&pair);
	for (int fd = ends[1] + 1; fd < 720; fd++) {
		if (is_programs(&pair.a, fd) || is_programs(&pair.b, fd))
			continue;
		taken += fd >= 700 && !faccessat(fd, "", F_OK, AT_EMPTY_PATH);
		assert_int_equal(fd % 2 ? dup2(ends[1], fd) : dup3(ends[1], fd, O_CLOEXEC), fd);
	}
	assert_true(taken >= 4);
	transfer(&pair);
	pair_close(&pair);
	assert_false(is_readable(ends[0]));
	for (int fd = 700; fd < 720; fd++)
		assert_int_equal(write(fd, "", 1), 1);
}

static void a_program_that_is_not_dumpable_works_and_stays_so(int socket, void *arg)
{
	struct pair pair;

	assert_int_equal(prctl(PR_SET_DUMPABLE, 0), 0);
	open_and_transfer(&pair);
	assert_int_equal(prctl(PR_GET_DUMPABLE), 0);
}

/* Like CLONE_NEWUSER, which needs permission as well, this is refused beside another thread. */
static void unshare_works_once_the_devices_are_closed(int socket, void *arg)
{
	struct pair pair;

	for (int i = 0; i < 10; i++) {
		open_and_transfer(&pair);
		pair_close(&pair);
		assert_int_equal(unshare(CLONE_THREAD), 0);
	}
	assert_true(!unshare(CLONE_NEWUSER) || errno == EPERM || errno == ENOSPC);
}

static void the_last_thread_ends_a_process_that_has_closed_its_devices(int socket, void *arg)
{
	struct pair pair;

	open_and_transfer(&pair);
	pair_close(&pair);
	pthread_exit(NULL);
}

static void the_last_thread_ends_a_process_that_has_not(int socket, void *arg)
{
	struct pair pair;

	open_and_transfer(&pair);
	pthread_exit(NULL);
}

static void queues_and_regions_need_no_free_descriptor(int socket, void *arg)
{
	struct pair pair;

	pair_open(&pair, (struct side_options){ .with_channel = true });
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, 3 }), 0);
	assert_int_equal(ibv_dereg_mr(pair.b.mr), 0);
	pair.b.mr = ibv_reg_mr(pair.b.pd, pair.b.buffer, SIDE_BYTES, FULL_ACCESS);
	assert_non_null(pair.b.mr);
	assert_int_equal(ibv_destroy_qp(pair.b.qp), 0);
	pair.b.qp = side_create_qp(&pair.b);
	pair_connect(&pair);
	transfer(&pair);
	wait_readable(pair.b.channel->fd);
	pair_close(&pair);
}

static void in_new_process(void **state)
{
	assert_int_equal(child_await_end(child_start(*state, NULL)), 0);
}

#define PROCESS_TEST(body)                                                          \
	{                                                                           \
		.name = #body, .test_func = in_new_process, .initial_state = (body) \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PROCESS_TEST(mlockall_fits_the_usual_limit),
		PROCESS_TEST(dup2_may_take_any_number),
		PROCESS_TEST(a_program_that_is_not_dumpable_works_and_stays_so),
		PROCESS_TEST(unshare_works_once_the_devices_are_closed),
		PROCESS_TEST(the_last_thread_ends_a_process_that_has_closed_its_devices),
		PROCESS_TEST(the_last_thread_ends_a_process_that_has_not),
		PROCESS_TEST(queues_and_regions_need_no_free_descriptor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
