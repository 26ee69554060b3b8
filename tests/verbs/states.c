/* The QP state machine, and the events that go with it. */
#include "lib/work.h"

#include <fcntl.h>

static const int rc_masks[] = {
	[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
	[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
};

static int modify(struct side *side, enum ibv_qp_state state, int mask)
{
	side->attr.qp_state = state;
	return ibv_modify_qp(side->qp, &side->attr, IBV_QP_STATE | mask);
}

static struct ibv_qp_attr query(struct side *side)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(side->qp, &attr, 2 * IBV_QP_DEST_QPN - 1, &init), 0);
	return attr;
}

static void each_transition_takes_exactly_its_attributes(void **state)
{
	struct side *side = &((struct pair *)*state)->a;

	side_open(side, (struct side_options){});
	for (int to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		for (int bit = 1; bit <= IBV_QP_DEST_QPN; bit *= 2)
			if (rc_masks[to] & bit)
				assert_int_equal(modify(side, to, rc_masks[to] & ~bit), EINVAL);
		assert_int_equal(modify(side, to, rc_masks[to] | IBV_QP_QKEY), EINVAL);
		if (to < IBV_QPS_RTS)
			assert_int_equal(modify(side, to + 1, rc_masks[to + 1]), EINVAL);
		assert_int_equal(side_state(side), to - 1);
		assert_int_equal(modify(side, to, rc_masks[to]), 0);
	}
	assert_int_equal(modify(side, IBV_QPS_RTS, IBV_QP_MIN_RNR_TIMER | IBV_QP_ACCESS_FLAGS), 0);
	assert_int_equal(modify(side, IBV_QPS_RTS, IBV_QP_AV), EINVAL);
	assert_int_equal(modify(side, IBV_QPS_ERR, 0), 0);
	assert_int_equal(modify(side, IBV_QPS_RTS, 0), EINVAL);
}

static void values_out_of_range_are_refused(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct ibv_qp_attr good;

	side_open(side, (struct side_options){});
	good = side->attr;
	side->attr.port_num = 2;
	assert_int_equal(modify(side, IBV_QPS_INIT, rc_masks[IBV_QPS_INIT]), EINVAL);
	side->attr = good;
	side->attr.pkey_index = 128;
	assert_int_equal(modify(side, IBV_QPS_INIT, rc_masks[IBV_QPS_INIT]), EINVAL);
	side->attr = good;
	assert_int_equal(modify(side, IBV_QPS_INIT, rc_masks[IBV_QPS_INIT]), 0);

	for (int fault = 0; fault < 3; fault++) {
		side->attr = good;
		side->attr.path_mtu += fault == 0 ? 3 : 0;
		side->attr.max_dest_rd_atomic += fault == 1;
		side->attr.ah_attr.port_num -= fault == 2;
		assert_int_equal(modify(side, IBV_QPS_RTR, rc_masks[IBV_QPS_RTR]), EINVAL);
	}
}

static void a_query_shows_what_was_set_and_the_psns_counted_by_mtu(void **state)
{
	struct pair *pair = *state;
	struct contact b = side_contact(&pair->b);
	struct ibv_qp_attr attr;

	post(&pair->a, b, IBV_WR_RDMA_READ, 20 * 1024 + 1);
	expect(&pair->a, IBV_WC_SUCCESS);
	attr = query(&pair->a);
	assert_int_equal(attr.sq_psn, (pair->a.attr.sq_psn + 21) & 0xffffff);
	assert_int_equal(query(&pair->b).rq_psn, attr.sq_psn);
	assert_int_equal(attr.dest_qp_num, b.qpn);
	assert_int_equal(attr.ah_attr.dlid, b.port.lid);
	assert_int_equal(attr.path_mtu, IBV_MTU_1024);
	assert_int_equal(attr.timeout, pair->a.attr.timeout);
	assert_int_equal(attr.qp_access_flags, REMOTE_ACCESS);
}

static void err_flushes_both_queues_and_reset_makes_the_qp_new(void **state)
{
	struct pair *pair = *state;
	struct contact b = side_contact(&pair->b);

	for (int life = 0; life < 3; life++) {
		uint64_t seen = 0;

		post_receive(&pair->a, 2, 0, 8);
		post(&pair->a, b, IBV_WR_SEND, 8);
		side_set_state(&pair->a, IBV_QPS_ERR);
		post_receive(&pair->a, 4, 0, 8);
		for (int i = 0; i < 3; i++)
			seen += expect(&pair->a, IBV_WC_WR_FLUSH_ERR).wr_id;
		assert_int_equal(seen, 7);
		post(&pair->a, b, IBV_WR_SEND, 8);
		expect(&pair->a, IBV_WC_WR_FLUSH_ERR);

		/* A receive that is posted at RESET is gone without a completion. */
		post_receive(&pair->b, 13, 0, 8);
		side_set_state(&pair->a, IBV_QPS_RESET);
		side_set_state(&pair->b, IBV_QPS_RESET);
		pair_connect(pair);
		post_receive(&pair->b, 14, 0, 8);
		post(&pair->a, b, IBV_WR_SEND, 8);
		expect(&pair->a, IBV_WC_SUCCESS);
		assert_int_equal(expect(&pair->b, IBV_WC_SUCCESS).wr_id, 14);
	}
}

static void an_srq_tells_once_when_it_falls_below_its_limit(void **state)
{
	struct pair *pair = *state;
	struct ibv_srq_attr attr = { .srq_limit = 3 };

	pair_open(pair, (struct side_options){ .with_srq = true });
	pair_connect(pair);
	for (int i = 0; i < 5; i++)
		post_receive(&pair->b, i, 0, 8);
	assert_int_equal(ibv_modify_srq(pair->b.srq, &attr, IBV_SRQ_LIMIT), 0);

	for (int left = 4; left >= 0; left--) {
		post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 8);
		expect(&pair->a, IBV_WC_SUCCESS);
		assert_int_equal(ibv_query_srq(pair->b.srq, &attr), 0);
		assert_int_equal(attr.srq_limit, left >= 3 ? 3 : 0);
		if (left == 2)
			expect_event(pair->b.context, IBV_EVENT_SRQ_LIMIT_REACHED);
		assert_false(is_readable(pair->b.context->async_fd));
	}
}

static void a_failed_qp_leaves_its_srq_alone_and_says_so(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){ .with_srq = true });
	pair_connect(pair);
	post_receive(&pair->b, 0, 0, 8);
	side_set_state(&pair->b, IBV_QPS_ERR);
	expect_event(pair->b.context, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_nothing(&pair->b);
}

static void destroying_a_qp_takes_its_unread_events_with_it(void **state)
{
	struct pair *pair = *state;
	struct ibv_async_event event;

	pair_open(pair, (struct side_options){ .with_srq = true });
	pair_connect(pair);
	side_set_state(&pair->b, IBV_QPS_ERR);
	wait_readable(pair->b.context->async_fd);
	assert_int_equal(ibv_destroy_qp(pair->b.qp), 0);
	pair->b.qp = NULL;

	assert_false(is_readable(pair->b.context->async_fd));
	fcntl(pair->b.context->async_fd, F_SETFL, O_NONBLOCK);
	assert_int_equal(ibv_get_async_event(pair->b.context, &event), -1);
	assert_int_equal(errno, EAGAIN);
}

static void destroying_a_qp_leaves_the_events_of_others_in_their_order(void **state)
{
	struct side *side = &((struct pair *)*state)->a, others[5];

	side_open(side, (struct side_options){ .with_srq = true });
	for (int i = 0; i < 5; i++) {
		others[i] = *side;
		others[i].qp = side_create_qp(side);
		side_connect_until(&others[i], side_contact(side), IBV_QPS_INIT);
		side_set_state(&others[i], IBV_QPS_ERR);
	}
	assert_int_equal(ibv_destroy_qp(others[3].qp) | ibv_destroy_qp(others[1].qp), 0);
	for (int i = 0; i < 5; i += 2) {
		assert_ptr_equal(
			expect_event(side->context, IBV_EVENT_QP_LAST_WQE_REACHED).element.qp,
			others[i].qp);
		assert_int_equal(ibv_destroy_qp(others[i].qp), 0);
	}
	assert_false(is_readable(side->context->async_fd));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(each_transition_takes_exactly_its_attributes),
		OWN_PAIR_TEST(values_out_of_range_are_refused),
		PAIR_TEST(a_query_shows_what_was_set_and_the_psns_counted_by_mtu),
		PAIR_TEST(err_flushes_both_queues_and_reset_makes_the_qp_new),
		OWN_PAIR_TEST(an_srq_tells_once_when_it_falls_below_its_limit),
		OWN_PAIR_TEST(a_failed_qp_leaves_its_srq_alone_and_says_so),
		OWN_PAIR_TEST(destroying_a_qp_takes_its_unread_events_with_it),
		OWN_PAIR_TEST(destroying_a_qp_leaves_the_events_of_others_in_their_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
