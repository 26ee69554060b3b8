/*
 * Other threads notice nothing while pages are pinned and unpinned: no store is lost, and no call
 * is cut short. They block every signal. Linux gives the same answers on Soft-RoCE.
 */
#include "lib/loop.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (4 * PAGE)
#define ROUNDS 100
#define TRANSFER_BYTES (4 << 20)
#define TIMEOUT_MS 100

static uint8_t *pages;

struct job {
	pthread_t thread;
	long (*run)(struct job *job);
	int fd;
	long result;
	int error;
	bool stop, is_done;
};

#define is_set(flag) __atomic_load_n(&(flag), __ATOMIC_ACQUIRE)
#define set(flag) __atomic_store_n(&(flag), true, __ATOMIC_RELEASE)

static void *run_job(void *arg)
{
	struct job *job = arg;
	sigset_t all;

	sigfillset(&all);
	sigdelset(&all, SIGUSR2);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	job->result = job->run(job);
	job->error = errno;
	set(job->is_done);
	return NULL;
}

static void job_start(struct job *job, long (*run)(struct job *job), int fd)
{
	*job = (struct job){ .run = run, .fd = fd };
	assert_int_equal(pthread_create(&job->thread, NULL, run_job, job), 0);
}

static long job_end(struct job *job)
{
	set(job->stop);
	assert_int_equal(pthread_join(job->thread, NULL), 0);
	return job->result;
}

static void churn(int rounds)
{
	while (rounds--)
		deregister(register_pages(pages, BYTES));
}

static void churn_until_done(struct job *job)
{
	for (uint64_t deadline = patience(); !is_set(job->is_done); check_patience(deadline))
		churn(1);
}

static int setup(void **state)
{
	pages = map_pages(BYTES);
	return 0;
}

static int teardown(void **state)
{
	unmap_pages(pages, BYTES);
	return 0;
}

/* The first word is never behind the last, nor more than one ahead. */
static long count_up(struct job *job)
{
	volatile long *first = (long *)pages + job->fd,
		      *last = first + (BYTES - PAGE) / sizeof(long);
	long stores = 0;

	for (; !is_set(job->stop); stores++) {
		++*first;
		++*last;
	}
	return stores;
}

static void assert_counted(struct job *job)
{
	long stores = job_end(job);

	assert_int_equal(((long *)pages)[job->fd], stores);
	assert_int_equal(((long *)(pages + BYTES - PAGE))[job->fd], stores);
}

static void no_store_is_lost(void **state)
{
	struct job jobs[2];
	struct ibv_mr *mr;

	for (int i = 0; i < 2; i++)
		job_start(&jobs[i], count_up, i);
	churn(ROUNDS);

	/* The pages did move. */
	mr = register_pages(pages, BYTES);
	for (int i = 0; i < 2; i++)
		assert_counted(&jobs[i]);
	fill_pattern(pages, BYTES, 1);
	map_over(pages, BYTES);
	assert_true(key_has(mr, 0, BYTES, 1));
	deregister(mr);
}

static void child_gets_a_snapshot(void **state)
{
	struct ibv_mr *mr = register_pages(pages, BYTES);
	const long *words = (long *)pages;
	struct job job;

	job_start(&job, count_up, 0);
	for (int i = 0; i < ROUNDS / 4; i++) {
		pid_t child = fork();
		int status;

		if (!child)
			_exit((unsigned long)(words[0] - words[(BYTES - PAGE) / sizeof(long)]) > 1);
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, 0);
	}
	assert_counted(&job);
	key_fill(mr, 0, BYTES, 1);
	assert_true(has_pattern(pages, BYTES, 1));
	deregister(mr);
}

static void *end_at_once(void *unused)
{
	return (*(volatile long *)pages)++, NULL;
}

static long start_threads(struct job *job)
{
	long count = 0;

	for (pthread_t thread; !is_set(job->stop); count++)
		if (pthread_create(&thread, NULL, end_at_once, NULL) || pthread_join(thread, NULL))
			return -1;
	return count;
}

static void threads_may_come_and_go(void **state)
{
	struct job job;
	long count;

	job_start(&job, start_threads, -1);
	churn(ROUNDS);
	count = job_end(&job);
	assert_int_equal(*(long *)pages, count);
}

/* These three return how many calls were not as they should be. */
static long read_into_the_pages(struct job *job)
{
	long wrong = 0;

	while (!is_set(job->stop))
		wrong += read(job->fd, pages, BYTES) != BYTES;
	return wrong;
}

static long get_random_bytes(struct job *job)
{
	static uint8_t bytes[TRANSFER_BYTES / 4];
	long wrong = 0;

	while (!is_set(job->stop))
		wrong += getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes);
	return wrong;
}

static long sleep_often(struct job *job)
{
	long wrong = 0;

	while (!is_set(job->stop))
		wrong += !!usleep(100);
	return wrong;
}

static void running_calls_are_whole(void **state)
{
	long (*const runs[])(struct job * job) = { read_into_the_pages, get_random_bytes,
						   sleep_often };
	int fd = open("/dev/zero", O_RDONLY);
	struct job job;

	for (size_t i = 0; i < 3; i++) {
		job_start(&job, runs[i], fd);
		churn(ROUNDS);
		assert_int_equal(job_end(&job), 0);
	}
	close(fd);
}

static uint8_t message[TRANSFER_BYTES], arrived[TRANSFER_BYTES];

static long write_all(struct job *job)
{
	return write(job->fd, message, sizeof(message));
}

static long write_parts(struct job *job)
{
	return writev(
		job->fd,
		(struct iovec[]){ { message, 1 << 20 }, {}, { message + (1 << 20), 3 << 20 } }, 3);
}

static long send_file(struct job *job)
{
	int file = memfd_create("message", 0);
	long sent = pwrite(file, message, sizeof(message), 0);

	sent = sent < 0 ? sent : sendfile(job->fd, file, NULL, sizeof(message));
	close(file);
	return sent;
}

static long receive_all(struct job *job)
{
	return recv(job->fd, arrived, sizeof(arrived), MSG_WAITALL);
}

/* We are the other end, and move a little between two registrations. */
static void transfer_slowly(long (*run)(struct job *job), const int *ends)
{
	struct job job;

	fill_pattern(message, sizeof(message), 1);
	memset(arrived, 0, sizeof(arrived));
	job_start(&job, run, ends[1]);
	for (long done = 0, more; done < TRANSFER_BYTES; done += more) {
		size_t most = TRANSFER_BYTES - done < 100000 ? TRANSFER_BYTES - done : 100000;

		churn(1);
		if (is_set(job.is_done))
			assert_int_equal(job.result, TRANSFER_BYTES);
		more = run == receive_all ? write(ends[0], message + done, most) :
					    read(ends[0], arrived + done, most);
		assert_true(more > 0);
	}
	assert_int_equal(job_end(&job), TRANSFER_BYTES);
	assert_true(has_pattern(arrived, sizeof(arrived), 1));
}

static void blocked_transfers_are_whole(void **state)
{
	int pipe_ends[2], socket_ends[2];

	assert_int_equal(pipe(pipe_ends), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends), 0);
	transfer_slowly(write_all, pipe_ends);
	transfer_slowly(write_parts, pipe_ends);
	transfer_slowly(write_parts, socket_ends);
	transfer_slowly(send_file, socket_ends);
	transfer_slowly(receive_all, socket_ends);
	for (int i = 0; i < 2; i++) {
		close(pipe_ends[i]);
		close(socket_ends[i]);
	}
}

static long receive_three(struct job *job)
{
	struct mmsghdr messages[3] = {};

	return recvmmsg(job->fd, messages, 3, 0, NULL);
}

static void all_messages_are_waited_for(void **state)
{
	struct job job;
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), 0);
	job_start(&job, receive_three, ends[1]);
	for (int i = 0; i < 3; i++) {
		churn(5);
		assert_int_equal(send(ends[0], "", 1, 0), 1);
	}
	assert_int_equal(job_end(&job), 3);
	close(ends[0]);
	close(ends[1]);
}

static long wait_for_events(struct job *job)
{
	return epoll_wait(job->fd, &(struct epoll_event){}, 1, TIMEOUT_MS);
}

static long wait_for_signal(struct job *job)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	return sigtimedwait(&signals, NULL, &(struct timespec){ 0, TIMEOUT_MS * 1000000L });
}

/* Neither early, nor put off for as long as pages keep moving. */
static void expect_timeout(long (*run)(struct job *job), int fd, long result)
{
	uint64_t start = now_ns();
	struct job job;

	job_start(&job, run, fd);
	churn_until_done(&job);
	assert_true(now_ns() - start >= TIMEOUT_MS * 900000ULL);
	assert_int_equal(job_end(&job), result);
	assert_true(!result || job.error == EAGAIN);
}

static void timeouts_run_out(void **state)
{
	struct timeval timeout = { 0, TIMEOUT_MS * 1000L };
	int epoll = epoll_create1(0), ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	assert_int_equal(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)),
			 0);
	expect_timeout(wait_for_events, epoll, 0);
	expect_timeout(wait_for_signal, -1, -1);
	expect_timeout(receive_all, ends[0], -1);
	close(epoll);
	close(ends[0]);
	close(ends[1]);
}

static long wait_for_ever(struct job *job)
{
	return epoll_wait(job->fd, &(struct epoll_event){}, 1, -1);
}

static void on_signal(int number)
{
}

static void waits_can_still_be_ended(void **state)
{
	int epoll = epoll_create1(0);
	struct job job;
	void *result;

	signal(SIGUSR2, on_signal);
	job_start(&job, wait_for_ever, epoll);
	churn(10);
	assert_false(is_set(job.is_done));
	for (uint64_t deadline = patience(); !is_set(job.is_done); check_patience(deadline)) {
		pthread_kill(job.thread, SIGUSR2);
		churn(1);
	}
	assert_int_equal(job_end(&job), -1);
	assert_int_equal(job.error, EINTR);

	job_start(&job, wait_for_ever, epoll);
	churn(10);
	assert_int_equal(pthread_cancel(job.thread), 0);
	assert_int_equal(pthread_join(job.thread, &result), 0);
	assert_ptr_equal(result, PTHREAD_CANCELED);
	close(epoll);
}

static long register_own_stack(struct job *job)
{
	uint8_t buffer[BYTES];
	struct ibv_mr *mr = register_pages(buffer, sizeof(buffer));
	pid_t child;
	int status;

	key_fill(mr, 0, BYTES, 1);
	child = fork();
	if (!child)
		_exit(!has_pattern(buffer, BYTES, 1));
	waitpid(child, &status, 0);
	key_fill(mr, 0, BYTES, 2);
	deregister(mr);
	return status || !has_pattern(buffer, BYTES, 2);
}

static void stacks_can_be_registered(void **state)
{
	struct job job;

	assert_int_equal(register_own_stack(NULL), 0);
	job_start(&job, register_own_stack, -1);
	assert_int_equal(job_end(&job), 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(no_store_is_lost),
		TEST(child_gets_a_snapshot),
		TEST(threads_may_come_and_go),
		TEST(running_calls_are_whole),
		TEST(blocked_transfers_are_whole),
		TEST(all_messages_are_waited_for),
		TEST(timeouts_run_out),
		TEST(waits_can_still_be_ended),
		TEST(stacks_can_be_registered),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, loop_setup, loop_teardown);
}
