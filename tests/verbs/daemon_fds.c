/* Takes every free descriptor from the daemon whose pid it is given. */
#include "lib/work.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEVICE "/dev/infiniband/uverbs0"

static pid_t daemon_pid;
static struct rlimit usual;

/* Once it has answered a call, the daemon has closed what it opened for the one before. */
static void starve_daemon(struct ibv_context *context)
{
	struct rlimit low = { 0, usual.rlim_max };
	struct ibv_port_attr attr;
	struct stat status;
	char path[64];

	assert_int_equal(ibv_query_port(context, 1, &attr), 0);
	for (;; low.rlim_cur++) {
		snprintf(path, sizeof(path), "/proc/%d/fd/%ju", daemon_pid,
			 (uintmax_t)low.rlim_cur);
		if (lstat(path, &status))
			break;
	}
	assert_int_equal(prlimit(daemon_pid, RLIMIT_NOFILE, &low, NULL), 0);
}

static int feed_daemon(void **state)
{
	return prlimit(daemon_pid, RLIMIT_NOFILE, &usual, NULL);
}

static void calls_that_need_a_descriptor_get_enfile(void **state)
{
	struct ibv_context *context = open_adapter(0);
	struct ibv_xrcd_init_attr xrcd = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
					   open("xrcd", O_RDWR | O_CREAT, 0600), O_CREAT };

	starve_daemon(context);
	assert_int_equal(open(DEVICE, O_RDWR), -1);
	assert_int_equal(errno, ENFILE);
	assert_int_equal(open("/dev/infiniband/rdma_cm", O_RDWR), -1);
	assert_int_equal(errno, ENFILE);
	assert_null(ibv_create_comp_channel(context));
	assert_int_equal(errno, ENFILE);
	assert_null(ibv_open_xrcd(context, &xrcd));
	assert_int_equal(errno, ENFILE);

	feed_daemon(state);
	assert_non_null(ibv_create_comp_channel(context));
}

static void a_new_process_gets_enfile(void **state)
{
	int status;

	starve_daemon(open_adapter(0));
	if (!fork())
		_exit(open(DEVICE, O_RDWR) < 0 ? errno : 0);
	wait(&status);
	assert_int_equal(status, W_EXITCODE(ENFILE, 0));
}

static void completion_events_and_counters_still_come(void **state)
{
	struct ibv_cq *cq;
	struct pair pair;
	void *context;
	long packets = 0;
	FILE *counter;

	pair_open(&pair, (struct side_options){ .with_channel = true });
	pair_connect(&pair);
	post_receive(&pair.b, 0, 0, 8);
	assert_int_equal(ibv_req_notify_cq(pair.b.cq, 0), 0);
	starve_daemon(pair.a.context);

	post(&pair.a, (struct contact){}, IBV_WR_SEND, 8);
	assert_int_equal(ibv_get_cq_event(pair.b.channel, &cq, &context), 0);
	counter = fopen("/sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_packets", "r");
	assert_non_null(counter);
	assert_int_equal(fscanf(counter, "%ld", &packets), 1);
	assert_true(packets > 0);
	fclose(counter);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(calls_that_need_a_descriptor_get_enfile, feed_daemon),
		cmocka_unit_test_teardown(completion_events_and_counters_still_come, feed_daemon),
		cmocka_unit_test_teardown(a_new_process_gets_enfile, feed_daemon),
	};

	daemon_pid = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	return daemon_pid <= 1 || prlimit(daemon_pid, RLIMIT_NOFILE, NULL, &usual) ||
	       cmocka_run_group_tests(tests, NULL, NULL);
}
