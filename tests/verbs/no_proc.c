/* A target that cannot ask /proc about its writer, or is told a lie. It needs to be able to mount.
 */
#include "lib/child.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTES (64 << 20)
#define ROUNDS 6

static void register_large_buffer(struct side *side)
{
	side->buffer =
		mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(side->buffer, MAP_FAILED);
	madvise(side->buffer, BYTES, MADV_NOHUGEPAGE);
	side->mr = ibv_reg_mr(side->pd, side->buffer, BYTES, FULL_ACCESS);
	assert_non_null(side->mr);
	side->qp = side_create_qp(side);
}

static void write_until_refused(int socket, void *arg)
{
	struct side side;

	side_open(&side, (struct side_options){ .adapter = 1 });
	for (int round = 0; round < ROUNDS; round++) {
		struct contact target;
		struct ibv_wc wc;

		register_large_buffer(&side);
		side.buffer[0] = 1;
		target = meet(socket, &side);
		do {
			post(&side, target, IBV_WR_RDMA_WRITE, BYTES);
			while (!ibv_poll_cq(side.cq, 1, &wc))
				;
		} while (!wc.status);
		assert_int_equal(wc.status, IBV_WC_REM_ACCESS_ERR);
		tell(socket, 0);
	}
}

static void hide_proc(pid_t writer)
{
	assert_int_equal(chroot("."), 0);
}

/* In another PID namespace, the writer's number may be that of a process that is stopped. */
static void replace_proc(pid_t writer)
{
	char path[64];
	FILE *file;

	assert_int_equal(unshare(CLONE_NEWNS), 0);
	assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	assert_int_equal(mount("none", "/proc", "tmpfs", 0, NULL), 0);
	snprintf(path, sizeof(path), "/proc/%d", writer);
	assert_int_equal(mkdir(path, 0700), 0);
	snprintf(path, sizeof(path), "/proc/%d/stat", writer);
	file = fopen(path, "w");
	assert_non_null(file);
	fprintf(file, "%d (another) T 1 1 1\n", writer);
	fclose(file);
}

static size_t pages_touched(void *buffer)
{
	static unsigned char resident[BYTES / 4096];
	size_t count = 0;

	assert_int_equal(mincore(buffer, BYTES, resident), 0);
	for (size_t i = 0; i < sizeof(resident); i++)
		count += resident[i] & 1;
	return count;
}

/* It must wait for a writer that runs, and must not for one that is stopped. */
static void deregister_in_mid_write(int socket, void *lose_proc)
{
	struct child writer = child_start(write_until_refused, NULL);
	struct side side;

	side_open(&side, (struct side_options){});
	((void (*)(pid_t))lose_proc)(writer.pid);
	for (int round = 0; round < ROUNDS; round++) {
		volatile uint8_t *bytes;
		size_t touched;

		register_large_buffer(&side);
		bytes = side.buffer;
		meet(writer.socket, &side);
		for (uint64_t deadline = patience(); !bytes[0]; usleep(50))
			check_patience(deadline);
		if (round % 2)
			child_stop(writer);
		assert_int_equal(ibv_dereg_mr(side.mr), 0);
		touched = pages_touched(side.buffer);
		child_continue(writer);
		hear(writer.socket);
		assert_int_equal(pages_touched(side.buffer), touched);
		munmap(side.buffer, BYTES);
	}
	child_finish(writer);
}

static void nothing_is_written_after_deregistration_without_proc(void **state)
{
	child_finish(child_start(deregister_in_mid_write, hide_proc));
}

static void nor_under_a_foreign_proc(void **state)
{
	child_finish(child_start(deregister_in_mid_write, replace_proc));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_written_after_deregistration_without_proc),
		cmocka_unit_test(nor_under_a_foreign_proc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
