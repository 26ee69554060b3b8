/* usage: verbs-threads [ROUNDS]. Threads share QPs, CQs and an SRQ, also under ThreadSanitizer. */
#include "lib/child.h"

#include <pthread.h>
#include <stdatomic.h>

#define MOST_THREADS 32
#define SLOT_BYTES 4096UL
#define SEND_OPS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE)
/* A wr_id is a thread's number, plus this for a receive. */
#define RECEIVE MOST_THREADS

static uint32_t rounds = 300;
static struct pair pair;
static struct contact contacts[2];
static enum ibv_wc_status due;
/* Relaxed throughout, so that the test orders no accesses that the library leaves unordered. */
static atomic_int outstanding[2 * MOST_THREADS], running;

static int add(atomic_int *count, int change)
{
	return atomic_fetch_add_explicit(count, change, memory_order_relaxed);
}

static void poll_once(const struct side *side)
{
	struct ibv_wc wc;
	int found = ibv_poll_cq(side->cq, 1, &wc);

	assert_in_range(found, 0, 1);
	if (!found)
		return;
	assert_int_equal(wc.status, due);
	assert_int_equal(add(&outstanding[wc.wr_id], -1), 1);
}

static void await_completions(size_t thread)
{
	for (uint64_t deadline = patience();
	     add(&outstanding[thread], 0) || add(&outstanding[RECEIVE + thread], 0);
	     check_patience(deadline)) {
		poll_once(&pair.a);
		poll_once(&pair.b);
	}
}

static void post_from(size_t thread, int from, enum ibv_wr_opcode opcode, uint32_t length)
{
	const struct side *side = from ? &pair.b : &pair.a;
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(side->qp);
	struct work work;

	work_init(&work, side, contacts[!from], opcode, length);
	work.wr.wr_id = thread;
	add(&outstanding[thread], 1);
	if (thread % 2) {
		work_post(side, &work);
		return;
	}
	ibv_wr_start(qp);
	qp->wr_id = thread;
	qp->wr_flags = IBV_SEND_SIGNALED;
	if (opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else
		ibv_wr_rdma_write(qp, work.wr.wr.rdma.rkey, work.wr.wr.rdma.remote_addr);
	ibv_wr_set_sge_list(qp, 1, &work.sge);
	assert_int_equal(ibv_wr_complete(qp), 0);
}

static void receive_on(size_t thread, const struct side *side)
{
	add(&outstanding[RECEIVE + thread], 1);
	post_receive(side, RECEIVE + thread, (1 + thread) * SLOT_BYTES, SLOT_BYTES);
}

/* Threads go both ways, so that each CQ has two producers. Some sends come before their receive. */
static void *exchange(void *argument)
{
	size_t thread = (size_t)argument;
	int from = thread / 2 % 2;
	const struct side *to = from ? &pair.a : &pair.b;

	for (uint32_t round = 0; round < rounds; round++) {
		uint32_t length = 1U << round % 13;

		if (round % 8)
			receive_on(thread, to);
		post_from(thread, from, IBV_WR_SEND, length);
		if (round % 8 == 0)
			receive_on(thread, to);
		if (to->channel)
			assert_int_equal(ibv_req_notify_cq(to->cq, 0), 0);
		await_completions(thread);
		post_from(thread, from, IBV_WR_RDMA_WRITE, length);
		await_completions(thread);
	}
	add(&running, -1);
	return NULL;
}

static void run_threads(int count, void (*meanwhile)(void))
{
	pthread_t threads[MOST_THREADS];

	running = count;
	for (int i = 0; i < count; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, exchange, (void *)(size_t)i), 0);
	while (meanwhile && add(&running, 0))
		meanwhile();
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	expect_nothing(&pair.a);
	expect_nothing(&pair.b);
	pair_close(&pair);
}

static void open_pair(struct side_options options, enum ibv_wc_status status)
{
	options.send_ops = SEND_OPS;
	pair_open(&pair, options);
	pair_connect(&pair);
	contacts[0] = side_contact(&pair.a);
	contacts[1] = side_contact(&pair.b);
	due = status;
}

static void both_posting_interfaces_share_a_qp(void **state)
{
	open_pair((struct side_options){}, IBV_WC_SUCCESS);
	run_threads(8, NULL);
}

static void threads_share_an_srq_and_an_armed_cq(void **state)
{
	open_pair((struct side_options){ .with_srq = true, .with_channel = true }, IBV_WC_SUCCESS);
	run_threads(8, NULL);
}

/* They are more than the library has thread slots. */
static void all_that_32_threads_post_to_a_qp_in_error_is_flushed(void **state)
{
	open_pair((struct side_options){}, IBV_WC_WR_FLUSH_ERR);
	side_set_state(&pair.a, IBV_QPS_ERR);
	side_set_state(&pair.b, IBV_QPS_ERR);
	run_threads(MOST_THREADS, NULL);
}

/* The QP shares all else with the busy one, and is destroyed with its request still retrying. */
static void make_and_destroy_queues(void)
{
	struct side other = pair.a;

	other.cq = ibv_create_cq(other.context, 16, NULL, other.channel, 0);
	other.mr = ibv_reg_mr(other.pd, other.buffer, SLOT_BYTES, FULL_ACCESS);
	assert_true(other.cq && other.mr);
	other.srq = NULL;
	other.qp = side_create_qp(&other);
	side_connect(&other, side_contact(&other));
	post_receive(&other, 0, 0, 64);
	post(&other, side_contact(&other), IBV_WR_SEND, 64);
	expect(&other, IBV_WC_SUCCESS);
	expect(&other, IBV_WC_SUCCESS);
	post(&other, side_contact(&other), IBV_WR_SEND, 64);
	assert_int_equal(ibv_destroy_qp(other.qp), 0);
	assert_int_equal(ibv_dereg_mr(other.mr), 0);
	assert_int_equal(ibv_destroy_cq(other.cq), 0);

	other.qp = side_create_qp(&pair.a);
	assert_int_equal(ibv_destroy_qp(other.qp), 0);
	assert_int_equal(ibv_resize_cq(pair.b.cq, pair.b.cq->cqe < 1000 ? 1000 : 256), 0);
}

static void do_nothing(int socket, void *arg)
{
}

static void fork_child(void)
{
	child_finish(child_start(do_nothing, NULL));
}

static void the_program_forks_beside_busy_queues(void **state)
{
	open_pair((struct side_options){}, IBV_WC_SUCCESS);
	run_threads(4, fork_child);
}

static void queues_come_and_go_beside_busy_ones(void **state)
{
	open_pair((struct side_options){ .with_srq = true, .with_channel = true }, IBV_WC_SUCCESS);
	run_threads(6, make_and_destroy_queues);
}

/* Posts until libmlx5 refuses, which it decides under the CQ's lock. */
static void *fill_send_queue(void *arg)
{
	struct ibv_send_wr *bad;
	struct work work;

	work_init(&work, &pair.a, contacts[1], IBV_WR_RDMA_WRITE, 8);
	work.wr.send_flags = 0;
	while (!ibv_post_send(pair.a.qp, &work.wr, &bad))
		add(&running, -1);
	return NULL;
}

static void a_thread_that_is_polling_may_modify_a_qp_whose_queue_is_full(void **state)
{
	struct ibv_qp_attr attr;
	struct ibv_qp_init_attr created;
	struct ibv_cq_ex *cq;
	pthread_t poster;

	pair_open(&pair, (struct side_options){ .depth = 16 });
	assert_int_equal(ibv_destroy_qp(pair.a.qp), 0);
	assert_int_equal(ibv_destroy_cq(pair.a.cq), 0);
	cq = ibv_create_cq_ex(pair.a.context, &(struct ibv_cq_init_attr_ex){ .cqe = 16 });
	assert_non_null(cq);
	pair.a.cq = ibv_cq_ex_to_cq(cq);
	pair.a.qp = side_create_qp(&pair.a);
	pair_connect(&pair);
	contacts[1] = side_contact(&pair.b);
	assert_int_equal(ibv_query_qp(pair.a.qp, &attr, IBV_QP_CAP, &created), 0);
	running = (int)created.cap.max_send_wr;

	post(&pair.a, contacts[1], IBV_WR_RDMA_WRITE, 8);
	for (uint64_t deadline = patience(); ibv_start_poll(cq, &(struct ibv_poll_cq_attr){});)
		check_patience(deadline);
	assert_int_equal(pthread_create(&poster, NULL, fill_send_queue, NULL), 0);
	for (int times = 0; times < 100; times += add(&running, 0) <= 0)
		assert_int_equal(ibv_modify_qp(pair.a.qp, &attr, IBV_QP_MIN_RNR_TIMER), 0);
	ibv_end_poll(cq);
	pthread_join(poster, NULL);
	pair_close(&pair);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_posting_interfaces_share_a_qp),
		cmocka_unit_test(threads_share_an_srq_and_an_armed_cq),
		cmocka_unit_test(all_that_32_threads_post_to_a_qp_in_error_is_flushed),
		cmocka_unit_test(the_program_forks_beside_busy_queues),
		cmocka_unit_test(queues_come_and_go_beside_busy_ones),
		cmocka_unit_test(a_thread_that_is_polling_may_modify_a_qp_whose_queue_is_full),
	};

	if (argc > 1)
		rounds = strtoul(argv[1], NULL, 10);
	/* cmocka cannot fail a test from another thread. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
