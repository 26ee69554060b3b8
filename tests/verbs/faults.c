/* Injected faults, as a program sees them. It runs on host1, which has two adapters. */
#include "lib/work.h"

#include <stdio.h>

#define NODE_B "--node 'host1 mlx5_1'"
#define NODE_A "--node 'host1 mlx5_0'"

static void shell(const char *command)
{
	assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c): our own command. */
}

#define inject(fault) shell("ibweave fault add " fault " >/dev/null")
#define clear() shell("ibweave fault clear")

static int teardown(void **state)
{
	clear();
	return pair_teardown(state);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, pair_setup_empty, teardown)

/* A timeout of 8 is a millisecond. */
static struct pair *connect_with(void **state, enum ibv_qp_type type, int timeout, int retries)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){ .type = type });
	pair->a.attr.timeout = timeout;
	pair->a.attr.retry_cnt = retries;
	pair->a.attr.path_mtu = pair->b.attr.path_mtu = IBV_MTU_1024;
	pair_connect(pair);
	return pair;
}

static void post_a(struct pair *pair, enum ibv_wr_opcode opcode, uint32_t length)
{
	post(&pair->a, side_contact(&pair->b), opcode, length);
}

static void lost_request_is_sent_again(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 3);
	uint64_t timeouts = read_counter(&pair->a, "hw_counters/local_ack_timeout_err");
	uint64_t errors = read_counter(&pair->b, "counters/port_rcv_errors");

	fill_pattern(pair->a.buffer, 64, 1);
	inject("drop --traffic data --count 3");
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->b.buffer, 64, 1));
	assert_int_equal(read_counter(&pair->a, "hw_counters/local_ack_timeout_err"), timeouts + 3);
	assert_int_equal(read_counter(&pair->b, "counters/port_rcv_errors"), errors + 3);
}

static void one_loss_more_than_the_retries_fails(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 3);

	fill_pattern(pair->a.buffer, 64, 1);
	inject("drop --traffic data --count 4");
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_RETRY_EXC_ERR);
	assert_true(is_zero(pair->b.buffer, 64));
}

static void lost_answer_does_not_repeat_an_atomic(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 7);
	uint64_t duplicates = read_counter(&pair->b, "hw_counters/duplicate_request");
	struct work add;

	*(uint64_t *)pair->b.buffer = 40;
	work_init(&add, &pair->a, side_contact(&pair->b), IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	add.wr.wr.atomic.compare_add = 2;
	inject("drop --traffic data --after 1 --count 1");
	work_post(&pair->a, &add);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_int_equal(*(uint64_t *)pair->a.buffer, 40);
	assert_int_equal(*(uint64_t *)pair->b.buffer, 42);
	assert_int_equal(read_counter(&pair->b, "hw_counters/duplicate_request"), duplicates + 1);
}

static void lost_answer_does_not_repeat_a_send(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 7);

	post_receive(&pair->b, 1, 0, 64);
	post_receive(&pair->b, 2, 64, 64);
	inject("drop --traffic data --after 1 --count 1");
	post_a(pair, IBV_WR_SEND, 64);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->b, IBV_WC_SUCCESS);
	expect_nothing(&pair->b);
}

/* Of 1,024 packets about 54 are lost, where 7 retries would never do without progress. */
static void long_messages_survive_a_rate(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 7);
	uint64_t gaps = read_counter(&pair->b, "hw_counters/out_of_sequence");

	inject("drop --traffic data --rate 5%");
	fill_pattern(pair->a.buffer, SIDE_BYTES, 2);
	post_a(pair, IBV_WR_RDMA_WRITE, SIDE_BYTES);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_in_range(read_counter(&pair->b, "hw_counters/out_of_sequence") - gaps, 25, 85);

	memset(pair->a.buffer, 0, SIDE_BYTES);
	post_a(pair, IBV_WR_RDMA_READ, SIDE_BYTES);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->a.buffer, SIDE_BYTES, 2));
}

/* The QP would wait for ever. */
static void later_request_shows_up_a_loss(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 0, 7);
	uint64_t errors = read_counter(&pair->b, "counters/port_rcv_errors");

	inject("drop --traffic data --rate 99.9999% --count 1");
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect_nothing(&pair->a);
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_int_equal(read_counter(&pair->b, "counters/port_rcv_errors"), errors + 1);
}

static void lost_datagram_still_completes(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_UD, 0, 0);

	post_receive(&pair->b, 1, 0, 256);
	inject("drop --traffic data --count 1");
	post_a(pair, IBV_WR_SEND, 10);
	expect(&pair->a, IBV_WC_SUCCESS);
	post_a(pair, IBV_WR_SEND, 20);
	assert_int_equal(expect(&pair->b, IBV_WC_SUCCESS).byte_len, 40 + 20);
}

static void drop_elsewhere_spares_the_traffic(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 0);

	inject("drop --link host2");
	inject("drop --host host2");
	inject("drop --traffic mads");
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_SUCCESS);
	inject("drop --link 'host1 mlx5_1:1'");
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_RETRY_EXC_ERR);
}

static void delay_holds_both_ways(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 18, 7);
	uint64_t start;

	post_receive(&pair->b, 1, 0, 64);
	inject("delay --time 20ms");
	start = now_ns();
	post_a(pair, IBV_WR_SEND, 64);
	expect(&pair->b, IBV_WC_SUCCESS);
	assert_true(now_ns() - start >= 20000000);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_true(now_ns() - start >= 40000000);
}

static void delay_beyond_the_retries_fails(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 1);

	inject("delay --time 20ms");
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_RETRY_EXC_ERR);
}

static void failed_completion_takes_both_qps_and_flushes(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 7);

	post_receive(&pair->b, 1, 0, 64);
	inject("completion --status rem_access_err --after 1 --count 1");
	for (int i = 0; i < 3; i++)
		post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->a, IBV_WC_REM_ACCESS_ERR);
	expect(&pair->a, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(side_state(&pair->a), IBV_QPS_ERR);
	expect_event(pair->b.context, IBV_EVENT_QP_ACCESS_ERR);
	expect(&pair->b, IBV_WC_WR_FLUSH_ERR);
}

static void datagram_qp_gets_only_local_errors(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_UD, 0, 0);

	post_receive(&pair->b, 1, 0, 256);
	inject("completion --status IBV_WC_RETRY_EXC_ERR");
	post_a(pair, IBV_WR_SEND, 10);
	expect(&pair->a, IBV_WC_SUCCESS);
	inject("completion --status LOC_PROT_ERR");
	post_a(pair, IBV_WR_SEND, 10);
	expect(&pair->a, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(side_state(&pair->a), IBV_QPS_SQE);
}

/* Each registration reaches the daemon twice, and must count once. */
static void call_fails_after_and_count(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 7);

	inject("call --verb reg_mr --errno ENOMEM --after 2 --count 2");
	for (int i = 0; i < 5; i++) {
		struct ibv_mr *mr = ibv_reg_mr(pair->a.pd, pair->a.buffer, 64, 0);

		assert_int_equal(mr ? ibv_dereg_mr(mr) : errno, i == 2 || i == 3 ? ENOMEM : 0);
	}
	inject("call --verb ibv_create_cq --errno einval");
	assert_null(ibv_create_cq(pair->a.context, 1, NULL, NULL, 0));
	assert_int_equal(errno, EINVAL);
}

static void cq_overrun_fails_its_qp(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 7);

	inject("cq-overrun --after 1 " NODE_A);
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_SUCCESS);
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	assert_ptr_equal(expect_event(pair->a.context, IBV_EVENT_CQ_ERR).element.cq, pair->a.cq);
	expect_event(pair->a.context, IBV_EVENT_QP_FATAL);
	expect_nothing(&pair->a);
}

static void qp_fatal_hits_an_idle_qp_at_once(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 7);

	post_receive(&pair->b, 1, 0, 64);
	inject("qp-fatal " NODE_B);
	assert_ptr_equal(expect_event(pair->b.context, IBV_EVENT_QP_FATAL).element.qp, pair->b.qp);
	expect(&pair->b, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(side_state(&pair->a), IBV_QPS_RTS);
}

static void qp_fatal_counts_arriving_requests(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 1);

	inject("qp-fatal --after 1 " NODE_B);
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_SUCCESS);
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_RETRY_EXC_ERR);
	expect_event(pair->b.context, IBV_EVENT_QP_FATAL);
}

static void flap_is_ridden_out_by_retries(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 17, 7);
	uint64_t downed = read_counter(&pair->b, "counters/link_downed");

	inject("flap --down 20ms --up 1ms --count 2 " NODE_B);
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_SUCCESS);
	for (uint64_t deadline = patience();
	     read_counter(&pair->b, "counters/link_downed") != downed + 2;)
		check_patience(deadline);
	expect_event(pair->b.context, IBV_EVENT_PORT_ERR);
}

static void device_fatal_ends_the_context(void **state)
{
	struct pair *pair = connect_with(state, IBV_QPT_RC, 8, 1);
	struct ibv_async_event event;

	inject("device-fatal --after 1 " NODE_A);
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_SUCCESS);
	post_a(pair, IBV_WR_RDMA_WRITE, 64);
	expect(&pair->a, IBV_WC_WR_FLUSH_ERR);
	expect_event(pair->a.context, IBV_EVENT_DEVICE_FATAL);
	assert_int_equal(ibv_get_async_event(pair->a.context, &event), -1);
	assert_null(ibv_alloc_pd(pair->a.context));
	assert_int_equal(errno, EIO);
	/* core/rdma_core.c: rdma_lookup_get_uobject() still lets a destroy through. */
	assert_int_equal(ibv_dereg_mr(pair->a.mr), 0);
	pair->a.mr = NULL;
	assert_null(ibv_open_device(pair->a.context->device));
	assert_int_equal(side_state(&pair->b), IBV_QPS_RTS);

	clear();
	assert_int_equal(ibv_close_device(open_adapter(0)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(lost_request_is_sent_again),
		TEST(one_loss_more_than_the_retries_fails),
		TEST(lost_answer_does_not_repeat_an_atomic),
		TEST(lost_answer_does_not_repeat_a_send),
		TEST(long_messages_survive_a_rate),
		TEST(later_request_shows_up_a_loss),
		TEST(lost_datagram_still_completes),
		TEST(drop_elsewhere_spares_the_traffic),
		TEST(delay_holds_both_ways),
		TEST(delay_beyond_the_retries_fails),
		TEST(failed_completion_takes_both_qps_and_flushes),
		TEST(datagram_qp_gets_only_local_errors),
		TEST(call_fails_after_and_count),
		TEST(cq_overrun_fails_its_qp),
		TEST(qp_fatal_hits_an_idle_qp_at_once),
		TEST(qp_fatal_counts_arriving_requests),
		TEST(flap_is_ridden_out_by_retries),
		TEST(device_fatal_ends_the_context),
	};

	/* Without it, libibverbs reports that a removed device's objects cannot be destroyed. */
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
