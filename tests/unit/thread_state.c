/* A thread counts as halted only if that is known: its copy is then not waited for. */
#include "shm/thread_state.h"
#include "base/heap.h"
#include "base/proc.h"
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
static s32 asked_about;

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

static long say_running(enum request_op op, u64 tid, u64 argument)
{
	asked_about = tid;
	return 0;
}

static void an_equal_id_in_another_namespace_is_another_thread(void **state)
{
	self.ask_daemon = say_running;
	assert_false(thread_is_halted(pid_make(1, stopped)));
	assert_int_equal(asked_about, pid_make(1, stopped));
}

static void the_daemon_looks_in_that_namespaces_proc(void **state)
{
	int proc = proc_open();

	self.ask_daemon = NULL;
	objects()->proc_devices[1] = objects()->proc_devices[0];
	pid_namespace_set_proc(1, proc);
	assert_true(thread_is_halted(pid_make(1, stopped)));
	assert_false(thread_is_halted(pid_make(1, gettid())));
	pid_namespace_set_proc(1, -1);
	close(proc);
}

/* Or a revoker would take another container's thread for itself, and not wait for its copy. */
static void a_slot_names_its_threads_namespace(void **state)
{
	struct thread_slot *thread;

	own_pid_namespace = 2;
	self.process = process_create(0, pid_make(2, getpid()), gettid());
	thread = section_enter();
	own_pid_namespace = 0;
	assert_int_equal(thread->tid, pid_make(2, gettid()));
	section_leave(thread);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, start_stopped_child, kill_child)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(proc_tells_a_stopped_thread_from_a_running_one),
		TEST(a_foreign_proc_is_not_believed),
		TEST(with_no_free_descriptor_nothing_is_assumed),
		TEST(an_equal_id_in_another_namespace_is_another_thread),
		TEST(the_daemon_looks_in_that_namespaces_proc),
		TEST(a_slot_names_its_threads_namespace),
	};

	return arena_create() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
