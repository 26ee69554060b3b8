/* Memory that a program gets back from the queues of a dead device is its own again. */
#include "lib/command.h"
#include "lib/work.h"

#include <malloc.h>
#include <signal.h>

#define BLOCK_BYTES (4 << 10)
#define BLOCKS 2048

/* The new blocks take the place of the rings. */
static void check_after(void (*kill_device)(void))
{
	static void *blocks[BLOCKS];
	struct side side;

	side_open(&side, (struct side_options){ .depth = 4000, .with_srq = true });
	kill_device();
	expect_event(side.context, IBV_EVENT_DEVICE_FATAL);
	assert_int_equal(ibv_destroy_qp(side.qp), 0);
	assert_int_equal(ibv_destroy_srq(side.srq), 0);
	assert_int_equal(ibv_destroy_cq(side.cq), 0);
	side.qp = NULL;
	side.srq = NULL;
	side.cq = NULL;

	for (int i = 0; i < BLOCKS; i++) {
		blocks[i] = malloc(BLOCK_BYTES);
		assert_non_null(blocks[i]);
		fill_pattern(blocks[i], BLOCK_BYTES, i);
	}
	side_close(&side);
	for (int i = 0; i < BLOCKS; i++) {
		assert_true(has_pattern(blocks[i], BLOCK_BYTES, i));
		free(blocks[i]);
	}
}

static void add_fault(void)
{
	run_command("ibweave fault add device-fatal --host host1 >/dev/null");
}

static void kill_daemon(void)
{
	pid_t pid = fabric_status("pid");

	assert_true(pid > 1 && !kill(pid, SIGKILL));
}

static void closing_leaves_reused_memory_alone_after_a_fatal_error(void **state)
{
	check_after(add_fault);
	run_command("ibweave fault clear");
}

static void and_after_the_daemon_has_died(void **state)
{
	check_after(kill_daemon);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(closing_leaves_reused_memory_alone_after_a_fatal_error),
		cmocka_unit_test(and_after_the_daemon_has_died),
	};

	/* So each ring and each block is a mapping, which free() gives back to the kernel. */
	mallopt(M_MMAP_THRESHOLD, BLOCK_BYTES);
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
