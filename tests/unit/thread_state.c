/* A thread counts as halted only if that is known: its copy is then not waited for. */
#include "shm/thread_state.h"
#include "base/heap.h"
#include "shm/process.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
/* After the four that it needs. */
#include <cmocka.h>

static pid_t stopped;
static long daemons_answer;

static long ask_daemon(enum request_op op, u64 tid, u64 argument)
{
	return op == OP_THREAD_IS_HALTED && tid == (u64)stopped ? daemons_answer : -EINVAL;
}

static int start_stopped_child(void **state)
{
	self.ask_daemon = ask_daemon;
	daemons_answer = -EIO;
	stopped = fork();
	if (!stopped) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		_exit(raise(SIGSTOP));
	}
	return stopped < 0 || waitpid(stopped, NULL, WUNTRACED) != stopped || thread_state_init();
}

static int kill_child(void **state)
{
	return kill(stopped, SIGKILL) || waitpid(stopped, NULL, 0) != stopped;
}

static void proc_tells_a_stopped_thread_from_a_running_one(void **state)
{
	assert_true(thread_is_halted(stopped));
	assert_false(thread_is_halted(gettid()));
}

static void check_that_the_daemon_decides(void)
{
	assert_false(thread_is_halted(stopped));
	daemons_answer = 0;
	assert_false(thread_is_halted(stopped));
	daemons_answer = 1;
	assert_true(thread_is_halted(stopped));
}

static void a_foreign_proc_is_not_believed(void **state)
{
	objects()->proc_devices[0]++;
	check_that_the_daemon_decides();
}

static void with_no_free_descriptor_nothing_is_assumed(void **state)
{
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }), 0);
	check_that_the_daemon_decides();
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, start_stopped_child, kill_child)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(proc_tells_a_stopped_thread_from_a_running_one),
		TEST(a_foreign_proc_is_not_believed),
		TEST(with_no_free_descriptor_nothing_is_assumed),
	};

	return arena_create() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
