/* Completion queues: events, moderation, timestamps, overrun and resizing. */
#include "lib/work.h"

static void open_with_channel(struct pair *pair)
{
	pair_open(pair, (struct side_options){ .with_channel = true });
	pair_connect(pair);
}

static void deliver(struct pair *pair, uint64_t wr_id, int flags)
{
	struct work work;

	post_receive(&pair->b, wr_id, 0, 8);
	work_init(&work, &pair->a, side_contact(&pair->b), IBV_WR_SEND, 8);
	work.wr.send_flags |= flags;
	work_post(&pair->a, &work);
	expect(&pair->a, IBV_WC_SUCCESS);
}

static void take_one_event(struct side *side)
{
	struct ibv_cq *cq;
	void *context;

	wait_readable(side->channel->fd);
	assert_int_equal(ibv_get_cq_event(side->channel, &cq, &context), 0);
	assert_ptr_equal(cq, side->cq);
	assert_ptr_equal(context, side);
	ibv_ack_cq_events(cq, 1);
	assert_false(is_readable(side->channel->fd));
}

static void an_armed_cq_gives_one_event(void **state)
{
	struct pair *pair = *state;

	open_with_channel(pair);
	for (int round = 0; round < 3; round++) {
		assert_int_equal(ibv_req_notify_cq(pair->b.cq, 0), 0);
		assert_false(is_readable(pair->b.channel->fd));
		deliver(pair, 0, 0);
		deliver(pair, 0, 0);
		take_one_event(&pair->b);
		expect(&pair->b, IBV_WC_SUCCESS);
		expect(&pair->b, IBV_WC_SUCCESS);
	}

	/* A ConnectX also fires for an entry that came before it was armed. */
	deliver(pair, 0, 0);
	assert_int_equal(ibv_req_notify_cq(pair->b.cq, 0), 0);
	take_one_event(&pair->b);
}

static void solicited_only_waits_for_a_solicited_message_or_an_error(void **state)
{
	struct pair *pair = *state;

	open_with_channel(pair);
	assert_int_equal(ibv_req_notify_cq(pair->b.cq, 1), 0);
	deliver(pair, 0, 0);
	assert_false(is_readable(pair->b.channel->fd));
	deliver(pair, 0, IBV_SEND_SOLICITED);
	take_one_event(&pair->b);

	assert_int_equal(ibv_req_notify_cq(pair->b.cq, 1), 0);
	post_receive(&pair->b, 0, 0, 8);
	assert_false(is_readable(pair->b.channel->fd));
	side_set_state(&pair->b, IBV_QPS_ERR);
	take_one_event(&pair->b);
}

static void destroying_a_cq_takes_its_unread_event_with_it(void **state)
{
	struct pair *pair = *state;

	open_with_channel(pair);
	assert_int_equal(ibv_req_notify_cq(pair->b.cq, 0), 0);
	deliver(pair, 0, 0);
	wait_readable(pair->b.channel->fd);
	assert_int_equal(ibv_destroy_qp(pair->b.qp), 0);
	assert_int_equal(ibv_destroy_cq(pair->b.cq), 0);
	pair->b.qp = NULL;
	pair->b.cq = NULL;
	assert_false(is_readable(pair->b.channel->fd));
}

static void moderation_holds_an_event_back_for_its_period(void **state)
{
	struct ibv_modify_cq_attr attr = { IBV_CQ_ATTR_MODERATE, { 100, 4000 } };
	struct pair *pair = *state;
	uint64_t start;

	open_with_channel(pair);
	assert_int_equal(ibv_modify_cq(pair->b.cq, &attr), 0);
	assert_int_equal(ibv_req_notify_cq(pair->b.cq, 0), 0);
	start = now_ns();
	deliver(pair, 0, 0);
	take_one_event(&pair->b);
	assert_true(now_ns() - start >= 4000000);

	attr.moderate.cq_period = 4096;
	assert_int_equal(ibv_modify_cq(pair->b.cq, &attr), EINVAL);
}

static uint64_t device_clock(struct ibv_context *context)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	assert_int_equal(ibv_query_rt_values_ex(context, &values), 0);
	return values.raw_clock.tv_nsec;
}

static void a_timestamp_lies_between_two_readings_of_the_device_clock(void **state)
{
	struct ibv_cq_init_attr_ex init = { .cqe = 8,
					    .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };
	struct pair *pair = *state;
	struct side *a = &pair->a;
	uint64_t before, stamp;
	struct ibv_cq_ex *cq;

	pair_open(pair, (struct side_options){});
	cq = ibv_create_cq_ex(a->context, &init);
	assert_non_null(cq);
	ibv_destroy_qp(a->qp);
	ibv_destroy_cq(a->cq);
	a->cq = ibv_cq_ex_to_cq(cq);
	a->qp = side_create_qp(a);
	pair_connect(pair);

	before = device_clock(a->context);
	post(a, side_contact(&pair->b), IBV_WR_RDMA_READ, 77);
	for (uint64_t deadline = patience(); ibv_start_poll(cq, &(struct ibv_poll_cq_attr){});)
		check_patience(deadline);
	assert_int_equal(cq->status, IBV_WC_SUCCESS);
	assert_int_equal(ibv_wc_read_opcode(cq), IBV_WC_RDMA_READ);
	stamp = ibv_wc_read_completion_ts(cq);
	ibv_end_poll(cq);
	assert_in_range(stamp, before + 1, device_clock(a->context) - 1);
}

static void overrun_fails_the_cq_and_then_its_qp(void **state)
{
	struct pair *pair = *state;

	side_open(&pair->a, (struct side_options){});
	side_open(&pair->b, (struct side_options){ .adapter = 1, .cq_size = 3 });
	pair_connect(pair);
	for (int i = 0; i < 20; i++) {
		deliver(pair, 0, 0);
		expect(&pair->b, IBV_WC_SUCCESS);
	}
	for (int i = 0; i < 5; i++)
		deliver(pair, 0, 0);
	assert_ptr_equal(expect_event(pair->b.context, IBV_EVENT_CQ_ERR).element.cq, pair->b.cq);
	expect_event(pair->b.context, IBV_EVENT_QP_FATAL);
	assert_int_equal(side_state(&pair->b), IBV_QPS_ERR);
}

static void resize_keeps_what_is_pending_and_refuses_to_drop_it(void **state)
{
	struct pair *pair = *state;
	uint64_t next = 0, expected = 0;

	side_open(&pair->a, (struct side_options){});
	side_open(&pair->b, (struct side_options){ .adapter = 1, .cq_size = 7 });
	pair_connect(pair);
	for (int pending = 0; pending <= 7; pending++) {
		for (int i = 0; i < pending; i++)
			deliver(pair, next++, 0);
		assert_int_equal(ibv_resize_cq(pair->b.cq, 3), pending > 3 ? EINVAL : 0);
		assert_int_equal(ibv_resize_cq(pair->b.cq, 100), 0);
		assert_int_equal(ibv_resize_cq(pair->b.cq, 7), 0);
		for (int i = pending; i < 7; i++)
			deliver(pair, next++, 0);
		while (expected < next)
			assert_int_equal(expect(&pair->b, IBV_WC_SUCCESS).wr_id, expected++);
		expect_nothing(&pair->b);
	}
	assert_false(is_readable(pair->b.context->async_fd));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(an_armed_cq_gives_one_event),
		OWN_PAIR_TEST(solicited_only_waits_for_a_solicited_message_or_an_error),
		OWN_PAIR_TEST(destroying_a_cq_takes_its_unread_event_with_it),
		OWN_PAIR_TEST(moderation_holds_an_event_back_for_its_period),
		OWN_PAIR_TEST(a_timestamp_lies_between_two_readings_of_the_device_clock),
		OWN_PAIR_TEST(overrun_fails_the_cq_and_then_its_qp),
		OWN_PAIR_TEST(resize_keeps_what_is_pending_and_refuses_to_drop_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
