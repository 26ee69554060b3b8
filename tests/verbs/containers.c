/*
 * What the daemon must know of a program in another PID namespace. It needs TEST_CONTAINERS. The
 * argument says whether the daemon's namespace is around this one: "visible", or else "hidden".
 */
#include "lib/child.h"
#include "lib/command.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static bool is_visible;

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void register_among_threads(int socket, void *unused)
{
	pthread_t thread;
	struct side side;

	assert_int_equal(pthread_create(&thread, NULL, sleep_for_ever, NULL), 0);
	side_open(&side, (struct side_options){});
	tell(socket, 0);
	hear(socket);
}

static void threads_are_held_if_they_can_be_seen(void **state)
{
	struct child child = child_start(register_among_threads, NULL);

	hear(child.socket);
	assert_int_equal(command_number("ibweave status --json | jq '.processes[].mrs[].pinned'"),
			 is_visible ? SIDE_BYTES : 0);
	assert_int_equal(
		command_number(
			"ibweave status --json |"
			"jq '[.processes[].mrs[] | select(.unpinned == \"threads\")] | length'"),
		!is_visible);
	tell(child.socket, 0);
	child_finish(child);
}

static void check_snapshot(int socket, void *buffer)
{
	assert_true(has_pattern(buffer, SIDE_BYTES, 1));
}

static void a_child_in_a_new_namespace_gets_a_snapshot(void **state)
{
	struct side *side = &((struct pair *)*state)->a;

	side_open(side, (struct side_options){});
	for (int round = 0; round < 10; round++) {
		struct child child;

		fill_pattern(side->buffer, SIDE_BYTES, 1);
		child = child_start(check_snapshot, side->buffer);
		memset(side->buffer + SIDE_BYTES - 8, 0, 8);
		child_finish(child);
	}
}

static void register_past_the_limit(int socket, void *unused)
{
	struct side side;

	side_open(&side, (struct side_options){});
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 4096, 4096 }), 0);
	assert_null(ibv_reg_mr(side.pd, side.buffer, 8192, FULL_ACCESS));
	assert_int_equal(errno, ENOMEM);
}

static void a_lowered_memlock_limit_counts(void **state)
{
	child_finish(child_start(register_past_the_limit, NULL));
}

static struct ibv_xrcd *open_domain(int fd, int flags)
{
	struct ibv_xrcd_init_attr attr = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd,
					   flags };

	return ibv_open_xrcd(open_adapter(0), &attr);
}

static void create_domain(int socket, void *fd)
{
	assert_non_null(open_domain(*(int *)fd, O_CREAT | O_EXCL));
	tell(socket, 0);
	hear(socket);
}

static void an_xrc_domain_is_found_by_its_file(void **state)
{
	int fd = memfd_create("domain", 0);
	struct child child = child_start(create_domain, &fd);

	hear(child.socket);
	assert_non_null(open_domain(fd, 0));
	assert_null(open_domain(memfd_create("another", 0), 0));
	tell(child.socket, 0);
	child_finish(child);
}

static void replace_buffer(int socket, void *unused)
{
	struct side side;

	side_open(&side, (struct side_options){ .adapter = 1 });
	meet(socket, &side);
	hear(socket);
	assert_ptr_equal(mmap(side.buffer, SIDE_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 side.buffer);
	tell(socket, 0);
	hear(socket);
}

static void strict_mode_reports_a_replaced_target(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct contact target;
	struct child child;

	if (!is_visible)
		skip();
	child = child_start(replace_buffer, NULL);
	side_open(side, (struct side_options){});
	target = meet(child.socket, side);
	for (int replaced = 0; replaced < 2; replaced++) {
		post(side, target, IBV_WR_RDMA_WRITE, 64);
		expect(side, IBV_WC_SUCCESS);
		assert_int_equal(
			command_number(
				"ibweave explain --json |"
				"jq 'map(select(.rule == \"stale-registration\")) | length'"),
			replaced);
		tell(child.socket, 0);
		if (!replaced)
			hear(child.socket);
	}
	child_finish(child);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_are_held_if_they_can_be_seen),
		OWN_PAIR_TEST(a_child_in_a_new_namespace_gets_a_snapshot),
		cmocka_unit_test(a_lowered_memlock_limit_counts),
		cmocka_unit_test(an_xrc_domain_is_found_by_its_file),
		OWN_PAIR_TEST(strict_mode_reports_a_replaced_target),
	};

	is_visible = argc == 2 && !strcmp(argv[1], "visible");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
