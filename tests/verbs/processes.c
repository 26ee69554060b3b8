/* Peers that are stopped, killed, forked and replaced, at awkward moments. */
#include "lib/child.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROUNDS 40
#define ADDERS 4
#define ADDS 3000

static void be_target(int socket, void *arg)
{
	struct side side;

	side_open(&side, (struct side_options){ .adapter = 1 });
	meet(socket, &side);
	post_receive(&side, 0, 8192, 4096);
	tell(socket, 0);
	if (hear(socket)) {
		execlp("sleep", "sleep", "600", NULL);
		fail_msg("cannot run sleep");
	}
	assert_true(has_pattern(side.buffer + 8, 4088, 1));
	assert_int_equal(expect(&side, IBV_WC_SUCCESS).byte_len, 4096);
}

static struct contact start_target(struct side *side, struct child *child)
{
	struct contact target;

	*child = child_start(be_target, NULL);
	side_open(side, (struct side_options){});
	target = meet(child->socket, side);
	hear(child->socket);
	return target;
}

static void requests_complete_while_the_target_is_stopped(void **state)
{
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_SEND,
					       IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_RDMA_READ };
	struct side *side = &((struct pair *)*state)->a;
	struct child child;
	struct contact target = start_target(side, &child);

	child_stop(child);
	fill_pattern(side->buffer + 8, 4088, 1);
	for (int i = 0; i < 4; i++) {
		if (i == 3)
			memset(side->buffer, 0, 4096);
		post(side, target, opcodes[i], i == 2 ? 8 : 4096);
		expect(side, IBV_WC_SUCCESS);
	}
	assert_int_equal(*(uint64_t *)side->buffer, 1);
	assert_true(has_pattern(side->buffer + 8, 4088, 1));
	child_continue(child);
	tell(child.socket, false);
	child_finish(child);
}

/* An inline send needs no copy, so nothing but the process's record can show that it is gone. */
static void a_killed_target_is_gone_as_soon_as_it_has_been_waited_for(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct child child;
	struct contact target = start_target(side, &child);
	struct work work;

	work_init(&work, side, target, IBV_WR_SEND, 8);
	work.wr.send_flags |= IBV_SEND_INLINE;
	child_kill(child);
	work_post(side, &work);
	expect(side, IBV_WC_RETRY_EXC_ERR);
}

static void writes_stop_reaching_a_target_that_calls_exec(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct child child;
	struct contact target = start_target(side, &child);
	struct ibv_wc wc = {};

	tell(child.socket, true);
	for (uint64_t deadline = patience(); !wc.status; check_patience(deadline)) {
		post(side, target, IBV_WR_RDMA_WRITE, 65536);
		while (!ibv_poll_cq(side->cq, 1, &wc))
			check_patience(deadline);
	}
	assert_int_equal(wc.status, IBV_WC_RETRY_EXC_ERR);
	child_kill(child);
}

static void add_and_sum(int socket, void *arg)
{
	struct contact target;
	struct side side;
	uint64_t sum = 0;

	side_open(&side, (struct side_options){});
	target = meet(socket, &side);
	hear(socket);
	for (int i = 0; i < ADDS; i++) {
		post(&side, target, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
		expect(&side, IBV_WC_SUCCESS);
		sum += *(uint64_t *)side.buffer;
	}
	tell(socket, sum);
	hear(socket);
}

/* Some are stopped on the way, perhaps between their read and their write. */
static void atomics_from_four_processes_lose_no_update(void **state)
{
	struct side *side = &((struct pair *)*state)->b, links[ADDERS];
	const uint64_t total = ADDERS * ADDS;
	struct child adders[ADDERS];
	uint64_t sum = 0;

	side_open(side, (struct side_options){ .adapter = 1 });
	for (int i = 0; i < ADDERS; i++) {
		adders[i] = child_start(add_and_sum, NULL);
		links[i] = *side;
		links[i].qp = side_create_qp(side);
		meet(adders[i].socket, &links[i]);
	}
	for (int i = 0; i < ADDERS; i++)
		tell(adders[i].socket, 0);
	for (int i = 0; i < ROUNDS; i++) {
		child_stop(adders[i % ADDERS]);
		usleep(300);
		child_continue(adders[i % ADDERS]);
	}

	for (int i = 0; i < ADDERS; i++) {
		sum += hear(adders[i].socket);
		tell(adders[i].socket, 0);
		child_finish(adders[i]);
		ibv_destroy_qp(links[i].qp);
	}
	assert_int_equal(*(uint64_t *)side->buffer, total);
	assert_int_equal(sum, total * (total - 1) / 2);
}

static void hammer(int socket, void *arg)
{
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_SEND,
					       IBV_WR_ATOMIC_FETCH_AND_ADD };
	struct ibv_wc wc = {};
	struct contact target;
	struct side side;
	struct work work;

	side_open(&side, (struct side_options){});
	side.attr.timeout = 4;
	fill_pattern(side.buffer, SIDE_BYTES, 1);
	target = meet(socket, &side);
	for (unsigned int i = 0; !wc.status; i++) {
		work_init(&work, &side, target, opcodes[i % 4],
			  i % 4 < 2 ? 8 << (*(int *)arg % 16) : 8);
		work.wr.send_flags |= i % 4 == 2 ? IBV_SEND_INLINE : 0;
		work_post(&side, &work);
		while (!ibv_poll_cq(side.cq, 1, &wc))
			;
	}
}

static void receive_some(struct side *side, int count)
{
	for (int i = 0; i < 32; i++)
		post_receive(side, 0, 0, SIDE_BYTES);
	for (int i = 0; i < count; i++) {
		expect(side, IBV_WC_SUCCESS);
		post_receive(side, 0, 0, SIDE_BYTES);
	}
}

/* Whatever the requester was in the middle of, it must not finish it once it goes on. */
static void a_target_lets_go_of_its_memory_while_the_requester_is_stopped(void **state)
{
	struct side *side = &((struct pair *)*state)->b;
	struct ibv_wc wc;

	for (int round = 0; round < ROUNDS; round++) {
		struct child child = child_start(hammer, &round);

		side_open(side, (struct side_options){ .adapter = 1, .with_srq = round % 2 });
		meet(child.socket, side);
		receive_some(side, 1 + round * 7 % 50);
		child_stop(child);

		while (ibv_poll_cq(side->cq, 1, &wc) > 0)
			assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_int_equal(ibv_dereg_mr(side->mr), 0);
		assert_int_equal(ibv_destroy_qp(side->qp), 0);
		side->mr = NULL;
		side->qp = NULL;
		memset(side->buffer, 0, SIDE_BYTES);

		child_continue(child);
		child_finish(child);
		assert_true(is_zero(side->buffer, SIDE_BYTES));
		expect_nothing(side);
		side_close(side);
	}
}

/* Each receive that was posted comes back exactly once: with data, or flushed. */
static void a_killed_requester_costs_the_target_no_receive(void **state)
{
	struct side *side = &((struct pair *)*state)->b;
	struct ibv_wc wc;

	for (int round = 0; round < ROUNDS; round++) {
		struct child child = child_start(hammer, &round);

		side_open(side, (struct side_options){ .adapter = 1 });
		meet(child.socket, side);
		receive_some(side, 1 + round * 7 % 50);
		child_kill(child);

		side_set_state(side, IBV_QPS_ERR);
		for (uint64_t deadline = patience(), back = 0; back < 32; check_patience(deadline))
			back += ibv_poll_cq(side->cq, 1, &wc);
		expect_nothing(side);
		side_close(side);
	}
}

static void scribble_and_leave(int socket, void *arg)
{
	struct pair *pair = arg;

	/* The child's copies of the queues are its own, and it can have a device of its own too. */
	post_receive(&pair->b, 666, 64, 8);
	closefrom(3);
	pair_open(pair, (struct side_options){});
	pair_connect(pair);
	post(&pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 8);
	expect(&pair->a, IBV_WC_SUCCESS);
}

static void fork_and_system_leave_the_parent_as_it_was(void **state)
{
	struct pair *pair = *state;

	child_finish(child_start(scribble_and_leave, pair));
	assert_int_equal(system("true"), 0);

	fill_pattern(pair->a.buffer, 100, 4);
	post_receive(&pair->b, 7, 0, 100);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 100);
	assert_int_equal(expect(&pair->b, IBV_WC_SUCCESS).wr_id, 7);
	assert_true(has_pattern(pair->b.buffer, 100, 4));
}

static _Atomic pid_t reader_id;

static bool reader_sleeps(void)
{
	char path[48], state = 0;
	FILE *stat;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", reader_id);
	stat = fopen(path, "r");
	assert_non_null(stat);
	assert_int_equal(fscanf(stat, "%*d %*s %c", &state), 1);
	fclose(stat);
	return state == 'S';
}

static void *wait_for_an_event(void *arg)
{
	struct ibv_async_event event;

	reader_id = gettid();
	ibv_get_async_event(arg, &event);
	return NULL;
}

/* How many of this process's descriptors are of the same file as @fd. */
static int count_copies(int fd)
{
	struct stat file, other;
	int count = 0;

	assert_int_equal(fstat(fd, &file), 0);
	for (int i = 0; i < 1024; i++)
		count += !fstat(i, &other) && other.st_dev == file.st_dev &&
			 other.st_ino == file.st_ino;
	return count;
}

static void expect_one_copy(int socket, void *arg)
{
	assert_int_equal(count_copies(*(int *)arg), 1);
}

static void a_child_does_not_inherit_what_another_threads_call_holds(void **state)
{
	struct pair *pair = *state;
	int fd = pair->a.context->async_fd;
	pthread_t reader;

	assert_int_equal(pthread_create(&reader, NULL, wait_for_an_event, pair->a.context), 0);
	for (uint64_t deadline = patience(); count_copies(fd) < 2 || !reader_sleeps();)
		check_patience(deadline);
	child_finish(child_start(expect_one_copy, &fd));
	assert_int_equal(pthread_cancel(reader), 0);
	assert_int_equal(pthread_join(reader, NULL), 0);
	assert_int_equal(count_copies(fd), 1);
}

/* A region of less than a page is not pinned. The request fails, and nothing crashes. */
static void short_region_that_is_unmapped_fails_the_request(void **state)
{
	struct pair *pair = *state;
	struct contact a, b = side_contact(&pair->b);

	assert_int_equal(ibv_dereg_mr(pair->a.mr), 0);
	pair->a.mr = ibv_reg_mr(pair->a.pd, pair->a.buffer, 64, FULL_ACCESS);
	a = side_contact(&pair->a);
	munmap(pair->a.buffer, 4096);
	post(&pair->a, b, IBV_WR_RDMA_WRITE, 8);
	expect(&pair->a, IBV_WC_LOC_PROT_ERR);

	side_set_state(&pair->a, IBV_QPS_RESET);
	side_connect(&pair->a, b);
	post(&pair->b, a, IBV_WR_RDMA_READ, 8);
	expect(&pair->b, IBV_WC_REM_ACCESS_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(requests_complete_while_the_target_is_stopped),
		OWN_PAIR_TEST(a_killed_target_is_gone_as_soon_as_it_has_been_waited_for),
		OWN_PAIR_TEST(writes_stop_reaching_a_target_that_calls_exec),
		OWN_PAIR_TEST(atomics_from_four_processes_lose_no_update),
		OWN_PAIR_TEST(a_target_lets_go_of_its_memory_while_the_requester_is_stopped),
		OWN_PAIR_TEST(a_killed_requester_costs_the_target_no_receive),
		PAIR_TEST(fork_and_system_leave_the_parent_as_it_was),
		PAIR_TEST(a_child_does_not_inherit_what_another_threads_call_holds),
		PAIR_TEST(short_region_that_is_unmapped_fails_the_request),
	};

	setenv("MLX5_DEBUG_FILE", "/dev/null", 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
