/* Signals that come while a thread is the adapter, or waits for the daemon. */
#include "lib/child.h"
#include "lib/command.h"

#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXITED_CLEANLY 42

static struct pair pair;
static sigjmp_buf before_post;
/* Elsewhere libmlx5 may hold its CQ's lock, and clean-up would hang on hardware too. */
static volatile sig_atomic_t is_posting;
static pid_t daemon_pid;

/* Nearly all of its time goes on copies. */
static void write_for_ever(void)
{
	struct work work;

	work_init(&work, &pair.a, side_contact(&pair.b), IBV_WR_RDMA_WRITE, SIDE_BYTES);
	for (;;) {
		is_posting = true;
		work_post(&pair.a, &work);
		is_posting = false;
		expect(&pair.a, IBV_WC_SUCCESS);
	}
}

static void open_pair(void)
{
	pair_open(&pair, (struct side_options){});
	pair_connect(&pair);
}

static void start_alarms(void (*handler)(int signal))
{
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
}

static void clean_up(void)
{
	pair_close(&pair);
	_exit(EXITED_CLEANLY);
}

static void exit_if_posting(int signal)
{
	if (is_posting)
		exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): as many programs do. */
}

static void exit_in_a_post(int socket, void *handler_comes_first)
{
	if (handler_comes_first)
		start_alarms(exit_if_posting);
	open_pair();
	assert_int_equal(atexit(clean_up), 0);
	if (!handler_comes_first)
		start_alarms(exit_if_posting);
	write_for_ever();
}

static void a_handler_may_exit_and_clean_up(void **state)
{
	for (int i = 0; i < 10; i++)
		assert_int_equal(child_await_end(child_start(exit_in_a_post, i % 2 ? &pair : NULL)),
				 W_EXITCODE(EXITED_CLEANLY, 0));
}

static void jump_if_posting(int signal)
{
	if (!is_posting)
		return;
	is_posting = false;
	siglongjmp(before_post, 1);
}

static void jump_out_of_posts(int socket, void *arg)
{
	static int jumps;
	struct work last;

	open_pair();
	start_alarms(jump_if_posting);
	jumps += sigsetjmp(before_post, true) ? 1 : 0;

	work_init(&last, &pair.a, side_contact(&pair.b), IBV_WR_RDMA_WRITE, 8);
	last.wr.wr_id = 2;
	work_post(&pair.a, &last);
	while (expect(&pair.a, IBV_WC_SUCCESS).wr_id != last.wr.wr_id)
		;
	if (jumps < 20)
		write_for_ever();
	pair_close(&pair);
}

static void a_handler_may_jump_out_of_a_post(void **state)
{
	assert_int_equal(child_await_end(child_start(jump_out_of_posts, NULL)), 0);
}

static void call_when_told(int socket, void *has_joined)
{
	struct ibv_context *context = has_joined ? open_adapter(0) : NULL;

	tell(socket, 0);
	hear(socket);
	tell(socket, 0);
	ibv_alloc_pd(context ?: open_adapter(0));
}

static bool is_asleep(pid_t pid)
{
	char text[256];
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);
	file = fopen(text, "r");
	assert_true(file && fgets(text, sizeof(text), file));
	fclose(file);
	return strstr(text, ") S ");
}

static int continue_daemon(void **state)
{
	return kill(daemon_pid, SIGCONT);
}

static void sigterm_ends_a_wait_for_a_stopped_daemon(void **state)
{
	for (int has_joined = 0; has_joined < 2; has_joined++) {
		struct child child = child_start(call_when_told, has_joined ? &pair : NULL);

		hear(child.socket);
		assert_int_equal(kill(daemon_pid, SIGSTOP), 0);
		tell(child.socket, 0);
		hear(child.socket);
		for (uint64_t deadline = patience(); !is_asleep(child.pid); usleep(1000))
			check_patience(deadline);
		assert_int_equal(kill(child.pid, SIGTERM), 0);
		assert_int_equal(child_await_end(child), SIGTERM);
		continue_daemon(state);
	}
}

static void write_until_killed(int socket, void *arg)
{
	open_pair();
	tell(socket, 0);
	write_for_ever();
}

/* They come to 25 MiB. */
static void make_and_destroy_cqs(struct ibv_context *context)
{
	for (int i = 0; i < 100; i++)
		assert_int_equal(ibv_destroy_cq(ibv_create_cq(context, 4000, NULL, NULL, 0)), 0);
}

/*
 * It keeps what it may have seen: all that was made before the daemon found it stopped, which the
 * first CQs make the daemon do. It is stopped several times, to catch it in a post.
 */
static void a_stopped_poster_keeps_no_later_memory_alive(void **state)
{
	struct child child = child_start(write_until_killed, NULL);
	struct ibv_context *context = open_adapter(0);

	hear(child.socket);
	for (int round = 0; round < 3; round++) {
		long kept;

		usleep(5000);
		child_stop(child);
		make_and_destroy_cqs(context);
		kept = fabric_status("shared_bytes");
		make_and_destroy_cqs(context);
		for (uint64_t deadline = patience(); fabric_status("shared_bytes") > kept;)
			check_patience(deadline);
		child_continue(child);
	}
	child_kill(child);
	assert_int_equal(ibv_close_device(context), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_handler_may_exit_and_clean_up),
		cmocka_unit_test(a_handler_may_jump_out_of_a_post),
		cmocka_unit_test_teardown(sigterm_ends_a_wait_for_a_stopped_daemon,
					  continue_daemon),
		cmocka_unit_test(a_stopped_poster_keeps_no_later_memory_alive),
	};

	daemon_pid = fabric_status("pid");
	return daemon_pid <= 1 || cmocka_run_group_tests(tests, NULL, NULL);
}
