/* What libmlx5 and libibverbs refuse or wait for by themselves is explained all the same. */
#include "lib/refusal.h"

#include <pthread.h>
#include <stdio.h>

static struct ibv_qp *create_qp(const struct side *side, enum ibv_qp_type type, uint64_t ops,
				struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = side->cq,
		.recv_cq = side->cq,
		.cap = cap,
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | (ops ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = side->pd,
		.send_ops_flags = ops,
	};

	return ibv_create_qp_ex(side->context, &init);
}

struct size_case {
	enum ibv_qp_type type;
	uint64_t ops;
	union {
		uint32_t words[5];
		struct ibv_qp_cap cap;
	};
	int at_limit; /* which word */
};

/* In a process of its own, since one process's like records are folded together. */
static void pass_limit(int socket, void *arg)
{
	static const char *const names[] = { "max_send_wr", "max_recv_wr", "max_send_sge",
					     "max_recv_sge", "max_inline_data" };
	struct size_case *it = arg;
	uint32_t *limit = &it->words[it->at_limit];
	struct side side;
	char text[80];

	side_open(&side, (struct side_options){});
	assert_non_null(create_qp(&side, it->type, it->ops, it->cap));
	snprintf(text, sizeof(text), "%s is %u, but can be at most %u", names[it->at_limit],
		 *limit + 1, *limit);
	++*limit;
	assert_refused(create_qp(&side, it->type, it->ops, it->cap), EINVAL);
	assert_true(has_record("limit", text));
}

/* Each limit that a record gives is libmlx5's own: the QP is made with it, and not with one more.
 */
static void a_qp_that_is_too_large_is_told_its_limit(void **state)
{
	struct size_case cases[] = {
		{ IBV_QPT_RC, 0, { { 8192, 1, 1, 1, 0 } }, 0 },
		{ IBV_QPT_RC, 0, { { 4096, 1, 1, 1, 256 } }, 0 },
		{ IBV_QPT_UD, 0, { { 16384, 1, 1, 1, 0 } }, 0 },
		{ IBV_QPT_RC, IBV_QP_EX_WITH_SEND, { { 32768, 1, 1, 1, 0 } }, 0 },
		{ IBV_QPT_RC, 0, { { 1, 32768, 1, 1, 0 } }, 1 },
		{ IBV_QPT_RC, 0, { { 1, 1, 52, 1, 0 } }, 2 },
		{ IBV_QPT_RC, 0, { { 1, 1, 1, 32, 0 } }, 3 },
		{ IBV_QPT_RC, 0, { { 1, 1, 1, 1, 828 } }, 4 },
		{ IBV_QPT_UD, 0, { { 1, 1, 1, 1, 956 } }, 4 },
		{ IBV_QPT_RC, IBV_QP_EX_WITH_RDMA_WRITE, { { 1, 1, 1, 1, 988 } }, 4 },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		child_finish(child_start(pass_limit, &cases[i]));
}

static void so_is_a_cq_or_an_srq(void **state)
{
	const struct side *side = &((struct pair *)*state)->a;
	struct ibv_srq_init_attr deep = { .attr = { 40000, 1, 0 } },
				 wide = { .attr = { 1, 40, 0 } };

	assert_refused(ibv_create_cq(side->context, 0, NULL, NULL, 0), EINVAL);
	assert_true(has_record("limit", "cqe is 0, but must be from 1 to 4194303"));
	assert_refused(
		ibv_create_cq_ex(side->context, &(struct ibv_cq_init_attr_ex){ .cqe = 1 << 24 }),
		EINVAL);
	assert_true(has_record("limit", "cqe is 16777216"));
	assert_refused(ibv_create_srq(side->pd, &deep), EINVAL);
	assert_true(has_record("limit", "max_wr is 40000, but can be at most 32767"));
	assert_refused(ibv_create_srq(side->pd, &wide), EINVAL);
	assert_true(has_record("limit", "max_sge is 40, but can be at most 31"));
}

static void *destroy_cq(void *cq)
{
	return ibv_destroy_cq(cq) ? cq : NULL;
}

static void *destroy_qp(void *qp)
{
	return ibv_destroy_qp(qp) ? qp : NULL;
}

static void join(pthread_t thread)
{
	void *failed;

	assert_int_equal(pthread_join(thread, &failed), 0);
	assert_null(failed);
}

static void a_destroy_that_waits_for_an_acknowledgement_is_a_stall(void **state)
{
	struct pair *pair = *state;
	struct ibv_async_event event;
	pthread_t threads[2];
	struct ibv_cq *cq;
	void *context;

	pair_open(pair, (struct side_options){ .with_channel = true, .with_srq = true });
	pair_connect(pair);
	assert_int_equal(ibv_req_notify_cq(pair->a.cq, 0), 0);
	post(&pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 8);
	assert_int_equal(ibv_get_cq_event(pair->a.channel, &cq, &context), 0);
	assert_int_equal(ibv_destroy_qp(pair->a.qp), 0);
	side_set_state(&pair->b, IBV_QPS_ERR);
	assert_int_equal(ibv_get_async_event(pair->b.context, &event), 0);

	assert_int_equal(pthread_create(&threads[0], NULL, destroy_cq, cq), 0);
	assert_int_equal(pthread_create(&threads[1], NULL, destroy_qp, pair->b.qp), 0);
	for (uint64_t deadline = patience();
	     !has_record("unacknowledged-event", "acknowledged 0 with ibv_ack_cq_events") ||
	     !has_record("unacknowledged-event", "acknowledged 0 with ibv_ack_async_event");)
		check_patience(deadline);
	ibv_ack_cq_events(cq, 1);
	ibv_ack_async_event(&event);
	join(threads[0]);
	join(threads[1]);
	pair->a.qp = pair->b.qp = NULL;
	pair->a.cq = NULL;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_qp_that_is_too_large_is_told_its_limit),
		PAIR_TEST(so_is_a_cq_or_an_srq),
		OWN_PAIR_TEST(a_destroy_that_waits_for_an_acknowledgement_is_a_stall),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
