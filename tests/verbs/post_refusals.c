/* Posts that libmlx5 refuses by itself are explained. Each limit in a record is libmlx5's own. */
#include "lib/refusal.h"

#include <stdio.h>

#define assert_record(rule, ...)                           \
	do {                                               \
		char text[160];                            \
                                                           \
		snprintf(text, sizeof(text), __VA_ARGS__); \
		assert_true(has_record(rule, text));       \
	} while (0)

static struct ibv_sge sges[64];

static struct ibv_qp_cap cap_of(const struct side *side)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(side->qp, &attr, IBV_QP_CAP, &init), 0);
	return init.cap;
}

static int try_write(const struct pair *pair, uint32_t length, int num_sge, unsigned int flags)
{
	struct ibv_send_wr *bad;
	struct work work;

	work_init(&work, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, length);
	sges[0] = work.sge;
	work.wr.sg_list = sges;
	work.wr.num_sge = num_sge;
	work.wr.send_flags |= flags;
	return ibv_post_send(pair->a.qp, &work.wr, &bad);
}

static int try_recv(struct ibv_qp *qp, int num_sge)
{
	struct ibv_recv_wr *bad, wr = { .sg_list = sges, .num_sge = num_sge };

	return ibv_post_recv(qp, &wr, &bad);
}

static int try_srq_recv(struct ibv_srq *srq, int num_sge)
{
	struct ibv_recv_wr *bad, wr = { .sg_list = sges, .num_sge = num_sge };

	return ibv_post_srq_recv(srq, &wr, &bad);
}

static int try_batch(const struct pair *pair, int requests, size_t inline_bytes)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(pair->a.qp);

	ibv_wr_start(qp);
	for (int i = 0; i < requests; i++) {
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_rdma_write(qp, pair->b.mr->rkey, (uintptr_t)pair->b.buffer);
		ibv_wr_set_inline_data(qp, pair->a.buffer, inline_bytes);
	}
	return ibv_wr_complete(qp);
}

static int try_bind(const struct side *side, struct ibv_mw *window, uint64_t length,
		    unsigned int access)
{
	struct ibv_mw_bind bind = { .bind_info = { side->mr, (uintptr_t)side->buffer, length,
						   access } };

	return ibv_bind_mw(side->qp, window, &bind);
}

/* _mlx5_post_send() and set_data_inl_seg() */
static void a_request_that_is_too_large_is_told_its_limit(void **state)
{
	struct pair *pair = *state;
	struct ibv_qp_cap cap = cap_of(&pair->a);
	int sge = (int)cap.max_send_sge;

	assert_int_equal(try_write(pair, 8, sge, 0), 0);
	assert_int_equal(try_write(pair, 8, sge + 1, 0), ENOMEM);
	assert_record("too-many-sges", "num_sge is %d, but the QP's max_send_sge is %d", sge + 1,
		      sge);
	assert_int_equal(try_write(pair, cap.max_inline_data, 1, IBV_SEND_INLINE), 0);
	assert_int_equal(try_write(pair, cap.max_inline_data + 1, 1, IBV_SEND_INLINE), ENOMEM);
	assert_record("inline-too-long", "%u bytes are inline, but the QP's max_inline_data is %u",
		      cap.max_inline_data + 1, cap.max_inline_data);
}

/* mlx5_post_recv() and mlx5_post_srq_recv(), whose limits are rounded up */
static void so_is_a_receive(void **state)
{
	struct pair *pair = *state;

	side_open(&pair->a, (struct side_options){ .receive_sges = 5 });
	side_open(&pair->b, (struct side_options){ .with_srq = true });
	pair_connect(pair);
	assert_int_equal(try_recv(pair->a.qp, 8), 0);
	assert_int_equal(try_recv(pair->a.qp, 9), EINVAL);
	assert_record("too-many-sges", "num_sge is 9, but the QP's max_recv_sge is 8");
	assert_int_equal(try_srq_recv(pair->b.srq, 7), 0);
	assert_int_equal(try_srq_recv(pair->b.srq, 8), EINVAL);
	assert_record("too-many-sges", "num_sge is 8, but the SRQ's max_sge is 7");
}

/* mlx5_wq_overflow(), with a max_post of 0 */
static void a_queue_that_was_never_made_is_not_full(void **state)
{
	struct pair *pair = *state;
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC };
	struct ibv_send_wr *bad, wr = { .opcode = IBV_WR_SEND };
	struct ibv_qp *bare;

	side_open(&pair->a, (struct side_options){ .with_srq = true });
	assert_int_equal(try_recv(pair->a.qp, 1), ENOMEM);
	assert_record("no-queue", "use ibv_post_srq_recv");

	init.send_cq = init.recv_cq = pair->a.cq;
	init.cap.max_recv_wr = 1;
	bare = ibv_create_qp(pair->a.pd, &init);
	assert_int_equal(ibv_post_send(bare, &wr, &bad), ENOMEM);
	assert_record("no-queue", "without a send queue");
	assert_int_equal(ibv_destroy_qp(bare), 0);
}

/* set_qp_operational_state() */
static void a_post_in_the_wrong_state_names_it(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){ .send_ops = IBV_QP_EX_WITH_RDMA_WRITE });
	assert_int_equal(try_recv(pair->a.qp, 1), EINVAL);
	assert_record("wrong-qp-state",
		      "in RESET, and takes no such request until it has been moved to INIT");
	side_connect_until(&pair->a, side_contact(&pair->b), IBV_QPS_INIT);
	assert_int_equal(try_batch(pair, 1, 8), EINVAL);
	assert_record("wrong-qp-state",
		      "in INIT, and takes no such request until it has been moved to RTS");
	side_connect_until(&pair->a, side_contact(&pair->b), IBV_QPS_RTR);
	assert_int_equal(try_write(pair, 8, 1, 0), ENOMEM);
	assert_record("wrong-qp-state",
		      "in RTR, and takes no such request until it has been moved to RTS");

	side_connect(&pair->a, side_contact(&pair->b));
	side_set_state(&pair->a, IBV_QPS_RESET);
	side_connect_until(&pair->a, side_contact(&pair->b), IBV_QPS_INIT);
	side_set_state(&pair->a, IBV_QPS_ERR);
	assert_int_equal(try_write(pair, 8, 1, 0), ENOMEM);
	assert_record("wrong-qp-state",
		      "in ERR, and takes no such request until it has been moved to RTS");
}

/* mlx5_bind_mw() and set_bind_wr() */
static void a_bind_is_explained(void **state)
{
	const struct side *side = &((struct pair *)*state)->a;
	struct ibv_mw *window = ibv_alloc_mw(side->pd, IBV_MW_TYPE_1);

	assert_int_equal(try_bind(side, window, 8, IBV_ACCESS_ZERO_BASED), EINVAL);
	assert_record("bad-access-flags", "IBV_ACCESS_ZERO_BASED");
	assert_int_equal(try_bind(side, window, 1UL << 31, 0), 0);
	assert_int_equal(try_bind(side, window, (1UL << 31) + 1, 0), EOPNOTSUPP);
	assert_record("limit", "2147483649 bytes, but can be at most 2147483648");
	assert_int_equal(ibv_dealloc_mw(window), 0);
}

/* mlx5_wq_overflow(). tests/e2e/linux.bats checks how these are counted. */
static void full_queues(void **state)
{
	struct pair *pair = *state;
	int receives = 0, shared = 0;

	side_open(&pair->a, (struct side_options){ .depth = 5 });
	side_open(&pair->b, (struct side_options){ .adapter = 1, .depth = 20, .with_srq = true });
	pair_connect(pair);
	for (int i = 0; i < 100; i++) {
		try_write(pair, 8, 1, 0);
		receives += !try_recv(pair->a.qp, 0);
		shared += !try_srq_recv(pair->b.srq, 0);
	}
	assert_record("send-queue-full", "max_send_wr of 5,");
	assert_record("receive-queue-full", "the receive queue is full with %d:", receives);
	assert_record("receive-queue-full", "the SRQ is full with %d:", shared);
}

/* _common_wqe_init_op() and _mlx5_send_wr_set_inline_data() */
static void full_batches(void **state)
{
	struct pair *pair = *state;
	uint32_t most;

	pair_open(pair, (struct side_options){ .depth = 3, .send_ops = IBV_QP_EX_WITH_RDMA_WRITE });
	pair_connect(pair);
	most = cap_of(&pair->a).max_inline_data;
	assert_int_equal(try_batch(pair, 1, most + 1), ENOMEM);
	assert_record("batch-too-large", "max_inline_data of %u,", most);
	while (!try_batch(pair, 1, most))
		assert_false(has_record("send-queue-full", "max_send_wr of 3,"));
	assert_record("send-queue-full", "max_send_wr of 3,");
}

/* usage: verbs-post_refusals [PATTERN] */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(a_request_that_is_too_large_is_told_its_limit),
		OWN_PAIR_TEST(so_is_a_receive),
		OWN_PAIR_TEST(a_queue_that_was_never_made_is_not_full),
		OWN_PAIR_TEST(a_post_in_the_wrong_state_names_it),
		PAIR_TEST(a_bind_is_explained),
		OWN_PAIR_TEST(full_queues),
		OWN_PAIR_TEST(full_batches),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
