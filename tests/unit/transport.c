/* The requester, the completer and the responder, one rule at a time. Side 0 sends. */
#include "transport_fixture.h"

#include "base/mutex.h"

#define MTU 1024
#define TIMEOUT_NS (4096ULL << 14)
#define RNR_NS (640 * NS_PER_US)
#define MOST_PACKETS 512

/* What has left either side. The packets in @lost and @doubled count from 0. */
static struct headers seen[MOST_PACKETS];
static u32 num_seen;
static u64 lost, doubled;
static u32 num_records;

static void count_records(enum report_type type, const void *report, size_t size)
{
	num_records += type == REPORT_FAILURE;
	report_dispatch(type, report, size);
}

static int watch(const struct headers *hdr)
{
	u64 bit = num_seen < 64 ? 1ULL << num_seen : 0;

	assert_true(num_seen < MOST_PACKETS);
	seen[num_seen++] = *hdr;
	return lost & bit ? 0 : doubled & bit ? 2 : 1;
}

static u32 count_seen(enum operation operation)
{
	u32 count = 0;

	for (u32 i = 0; i < num_seen; i++)
		count += seen[i].operation == operation;
	return count;
}

static int open_pair(void **state)
{
	pair_open(*state == &pair ? LOCAL : WIRE, QP_RC);
	pair.wire.copies = watch;
	report_sink = count_records;
	num_seen = num_records = lost = doubled = 0;
	for (u32 i = 0; i < 16 * MTU; i++) {
		data_of(0)[i] = i % 251;
		data_of(1)[i] = i % 241;
	}
	return 0;
}

static int close_pair(void **state)
{
	pair_close();
	return 0;
}

static struct wc expect(int side, u8 syndrome)
{
	struct wc wc;

	assert_true(poll_cq(side, &wc));
	assert_int_equal(wc.syndrome, syndrome);
	return wc;
}

static void expect_nothing(int side)
{
	struct wc wc;

	assert_false(poll_cq(side, &wc));
}

static void post(u8 opcode, u32 length)
{
	post_send(0, (struct work){ opcode, .length = length, .swap_add = 1 });
}

static void a_message_takes_a_psn_for_each_packet_and_they_wrap(void **state)
{
	pair.sides[0].attr.sq_psn = pair.sides[1].attr.rq_psn = IB_PSN_MASK;
	pair_connect();
	post(MLX5_OPCODE_RDMA_WRITE, 2 * MTU + 1);
	assert_int_equal(run_to_rest(), 0);
	expect(0, 0);
	assert_memory_equal(data_of(1), data_of(0), 2 * MTU + 1);

	assert_int_equal(num_seen, 4);
	for (u32 i = 0; i < 3; i++) {
		assert_int_equal(seen[i].psn, (IB_PSN_MASK + i) & IB_PSN_MASK);
		assert_int_equal(seen[i].first, i == 0);
		assert_int_equal(seen[i].last, i == 2);
	}
	assert_int_equal(seen[3].operation, OPERATION_ACK);
	assert_int_equal(seen[3].psn, 1);
	assert_int_equal(seen[3].msn, 1);
}

static void a_gap_draws_one_nak_and_the_requester_goes_back_to_it(void **state)
{
	pair_connect();
	lost = BIT(1);
	post(MLX5_OPCODE_RDMA_WRITE, 4 * MTU);
	assert_int_equal(run_to_rest(), 0);
	expect(0, 0);
	assert_memory_equal(data_of(1), data_of(0), 4 * MTU);

	assert_int_equal(num_seen, 4 + 1 + 3 + 1);
	assert_int_equal(seen[4].syndrome, IB_NAK_SEQUENCE);
	assert_int_equal(seen[4].psn, 1);
	assert_int_equal(seen[5].psn, 1);
	assert_false(seen[5].first);
}

static void a_send_whose_ack_is_lost_is_acknowledged_again_and_received_once(void **state)
{
	pair_connect();
	lost = BIT(1);
	post_recv(1, 0, 100);
	post_recv(1, 0, 100);
	post(MLX5_OPCODE_SEND, 100);
	assert_int_equal(run_to_rest(), TIMEOUT_NS);
	expect(0, 0);
	assert_int_equal(expect(1, 0).length, 100);
	expect_nothing(1);
	assert_int_equal(count_seen(OPERATION_ACK), 2);
}

static void a_later_ack_stands_for_a_lost_one(void **state)
{
	pair_connect();
	lost = BIT(2);
	post(MLX5_OPCODE_RDMA_WRITE, 8);
	post(MLX5_OPCODE_RDMA_WRITE, 8);
	assert_int_equal(run_to_rest(), 0);
	assert_int_equal(seen[2].operation, OPERATION_ACK);
	assert_int_equal(expect(0, 0).index, 0);
	assert_int_equal(expect(0, 0).index, 1);
	assert_int_equal(count_seen(OPERATION_WRITE), 2);
}

static void a_repeated_atomic_is_answered_from_memory(void **state)
{
	u64 *word = (u64 *)data_of(1);

	pair_connect();
	*word = 41;
	doubled = BIT(0);
	lost = BIT(1) | BIT(2);
	post(MLX5_OPCODE_ATOMIC_FA, 8);
	assert_int_equal(run_to_rest(), TIMEOUT_NS);
	expect(0, 0);
	assert_int_equal(count_seen(OPERATION_ATOMIC_ACK), 3);
	assert_int_equal(*(u64 *)data_of(0), 41);
	assert_int_equal(*word, 42);
}

static void a_read_asks_again_for_what_is_missing(void **state)
{
	pair_connect();
	lost = BIT(3);
	post(MLX5_OPCODE_RDMA_READ, 4 * MTU);
	assert_int_equal(run_to_rest(), 0);
	expect(0, 0);
	assert_memory_equal(data_of(0), data_of(1), 4 * MTU);

	assert_int_equal(seen[5].operation, OPERATION_READ);
	assert_int_equal(seen[5].psn, 2);
	assert_int_equal(seen[5].length, 2 * MTU);
	assert_int_equal(seen[5].address, seen[0].address + 2 * MTU);
}

static void an_ack_beyond_a_read_shows_that_its_response_was_lost(void **state)
{
	pair_connect();
	lost = BIT(2);
	post(MLX5_OPCODE_RDMA_READ, 100);
	post_send(0, (struct work){ MLX5_OPCODE_RDMA_WRITE, .remote = MTU, .length = 8 });
	assert_int_equal(run_to_rest(), 0);
	assert_int_equal(seen[2].operation, OPERATION_READ_RESPONSE);
	assert_int_equal(expect(0, 0).wqe_opcode, MLX5_OPCODE_RDMA_READ);
	expect(0, 0);
	assert_int_equal(count_seen(OPERATION_READ), 2);
	assert_memory_equal(data_of(0), data_of(1), 100);
}

static void the_window_limits_what_is_unacknowledged(void **state)
{
	pair_connect();
	lost = UINT64_MAX;
	for (int i = 0; i < SQ_WINDOW + 10; i++)
		post(MLX5_OPCODE_RDMA_WRITE, 8);
	run_now();
	assert_int_equal(num_seen, SQ_WINDOW);
	assert_int_equal(run_to_rest(), TIMEOUT_NS);
	for (u32 i = 0; i < SQ_WINDOW + 10; i++)
		assert_int_equal(expect(0, 0).index, i);
}

static void max_rd_atomic_and_a_fence_hold_requests_back(void **state)
{
	pair.sides[0].attr.max_rd_atomic = 2;
	pair_connect();
	for (int i = 0; i < 3; i++)
		post(MLX5_OPCODE_RDMA_READ, 8);
	post_send(0, (struct work){ MLX5_OPCODE_RDMA_WRITE, .length = 8, .fenced = true });
	run_to_rest();
	assert_int_equal(num_seen, 8);
	assert_int_equal(seen[1].operation, OPERATION_READ);
	assert_int_equal(seen[2].operation, OPERATION_READ_RESPONSE);
	assert_int_equal(seen[5].operation, OPERATION_READ_RESPONSE);
	assert_int_equal(seen[6].operation, OPERATION_WRITE);
}

static void more_reads_than_the_responder_has_resources_for_are_refused(void **state)
{
	pair.sides[1].attr.max_dest_rd_atomic = 2;
	pair_connect();
	for (int i = 0; i < 4; i++)
		post(MLX5_OPCODE_RDMA_READ, 8);
	run_to_rest();
	expect(0, 0);
	expect(0, 0);
	expect(0, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
	expect(0, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
	assert_int_equal(take_event(1), IBV_EVENT_QP_REQ_ERR);
}

static void silence_takes_one_timeout_for_each_try(void **state)
{
	pair.sides[0].attr.retry_cnt = 3;
	pair_connect();
	qp_fail(qp_of(1), NO_EVENT);
	post(MLX5_OPCODE_RDMA_WRITE, 8);
	post(MLX5_OPCODE_RDMA_WRITE, 8);
	assert_int_equal(run_to_rest(), 4 * TIMEOUT_NS);
	expect(0, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR);
	expect(0, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
}

static void a_timeout_of_zero_never_ends(void **state)
{
	pair.sides[0].attr.timeout = 0;
	pair_connect();
	qp_fail(qp_of(1), NO_EVENT);
	post(MLX5_OPCODE_RDMA_WRITE, 8);
	assert_true(run_now() == NEVER);
	expect_nothing(0);
}

static void rnr_takes_the_responders_timer_for_each_retry(void **state)
{
	pair.sides[0].attr.rnr_retry = 3;
	pair_connect();
	post(MLX5_OPCODE_SEND, 8);
	assert_int_equal(run_to_rest(), 3 * RNR_NS);
	expect(0, MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR);
	assert_int_equal(qp_state(qp_of(1)), IBV_QPS_RTS);
}

static void an_rnr_retry_of_seven_waits_for_the_receive(void **state)
{
	pair_connect();
	post(MLX5_OPCODE_SEND, 8);
	assert_int_equal(run_for(100 * RNR_NS), 100 * RNR_NS);
	expect_nothing(0);
	post_recv(1, 0, 8);
	assert_int_equal(run_to_rest(), RNR_NS);
	expect(0, 0);
	expect(1, 0);
}

static void an_atomic_with_a_bad_lkey_has_changed_the_remote_word(void **state)
{
	pair_connect();
	*(u64 *)data_of(1) = 0;
	post_send(0, (struct work){ MLX5_OPCODE_ATOMIC_FA, .length = 8, .swap_add = 5,
				    .lkey_error = 1 });
	run_to_rest();
	expect(0, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	assert_int_equal(*(u64 *)data_of(1), 5);
}

static void a_message_has_at_most_a_gibibyte(void **state)
{
	pair_connect();
	post(MLX5_OPCODE_RDMA_WRITE, BIT(30) + 1);
	run_to_rest();
	expect(0, MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
	assert_int_equal(num_seen, 0);
}

static void a_gap_that_is_mended_leaves_no_record(void **state)
{
	struct side *a = &pair.sides[0], *b = &pair.sides[1];

	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++)
		assert_int_equal(side_step(a, b, to), 0);
	post(MLX5_OPCODE_RDMA_WRITE, 8);
	run_now();
	assert_int_equal(side_step(b, a, IBV_QPS_INIT), 0);
	assert_int_equal(side_step(b, a, IBV_QPS_RTR), 0);
	post(MLX5_OPCODE_RDMA_WRITE, 8);
	assert_int_equal(run_to_rest(), 0);
	expect(0, 0);
	expect(0, 0);
	assert_int_equal(num_records, 0);
}

static void reconnect_responder(void)
{
	struct side *b = &pair.sides[1];
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RESET };

	assert_int_equal(hca_modify_qp(command(b), b->qp, &attr, IBV_QP_STATE), 0);
	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++)
		assert_int_equal(side_step(b, &pair.sides[0], to), 0);
}

/* The message is copied, and then meets the CQ's lock. */
static void a_retry_after_the_responders_reset_copies_everything_again(void **state)
{
	struct lock *lock = &pair.sides[1].cq->cq->lock;
	struct thread_slot *other;

	pair_connect();
	post_recv(1, 0, 100);
	post(MLX5_OPCODE_SEND, 100);
	other = section_enter();
	assert_true(lock_try(other, lock, RANK_CQ));
	lock_order_note(LEVEL_SECTION, -1); /* it stands for another thread's */
	run_now();
	lock_order_note(LEVEL_SECTION, 1);
	lock_release(lock);
	section_leave(other);
	assert_memory_equal(data_of(1), data_of(0), 100);
	expect_nothing(1);

	reconnect_responder();
	post_recv(1, MTU, 100);
	run_to_rest();
	expect(1, 0);
	assert_memory_equal(data_of(1) + MTU, data_of(0), 100);
}

static void an_old_connections_error_does_not_end_a_new_one(void **state)
{
	u32 generation = qp_of(1)->reset_generation;

	pair_connect();
	reconnect_responder();
	assert_false(qp_fail_unless_reset(qp_of(1), generation, IBV_EVENT_QP_FATAL));
	assert_int_equal(qp_state(qp_of(1)), IBV_QPS_RTS);
	assert_int_equal(take_event(1), NO_EVENT);
}

static void write_once(u8 syndrome)
{
	post(MLX5_OPCODE_RDMA_WRITE, 64);
	run_to_rest();
	expect(0, syndrome);
}

static void a_connection_is_checked_once_until_it_changes(void **state)
{
	const struct connection *connection =
		pair.carrier == LOCAL ? &pair.local[0].connection : &pair.wire.ends[1].connection;
	struct ibv_qp_attr attr = { .qp_access_flags = IBV_ACCESS_REMOTE_READ };

	pair_connect();
	for (int i = 0; i < 50; i++) {
		write_once(0);
		post_recv(1, 0, 64);
		post(MLX5_OPCODE_SEND, 64);
		run_to_rest();
		expect(0, 0);
		expect(1, 0);
	}
	assert_int_equal(connection->times_checked, 1);

	assert_int_equal(hca_modify_qp(command(&pair.sides[1]), pair.sides[1].qp, &attr,
				       IBV_QP_ACCESS_FLAGS),
			 0);
	write_once(MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
	assert_int_equal(connection->times_checked, 2);
}

static void the_fast_path_takes_writes_like_the_last_and_counts_them_alike(void **state)
{
	const struct pending_counters *pending = &qp_of(0)->pending;
	struct pending_counters first;

	pair_connect();
	write_once(0);
	first = *pending;
	for (int i = 1; i < 10; i++)
		write_once(0);
	assert_int_equal(pair.local[0].fast_path.times_taken, 9);
	for (size_t i = 0; i < ARRAY_SIZE(first.total); i++)
		assert_int_equal(pending->total[i], 10 * first.total[i]);
	assert_int_equal(qp_of(1)->responder.msn, 10);
}

static void what_the_fast_path_cannot_do_fails_the_ordinary_way(void **state)
{
	static const struct {
		struct work work;
		u8 syndrome;
	} cases[] = {
		{ { .length = 64, .lkey_error = 1 }, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR },
		{ { .length = 64, .rkey_error = 1 }, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR },
		{ { .length = 64, .remote = SIDE_BYTES - 63 },
		  MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR },
		{ { .length = 513 }, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct work work = cases[i].work;

		pair.sides[1].attr.path_mtu = IBV_MTU_512;
		pair_connect();
		write_once(0);
		write_once(0);
		work.opcode = MLX5_OPCODE_RDMA_WRITE;
		post_send(0, work);
		run_to_rest();
		expect(0, cases[i].syndrome);
		assert_int_equal(pair.local[0].fast_path.times_taken, 1);
		close_pair(state);
		open_pair(state);
	}
}

#define on_wire(name) cmocka_unit_test_setup_teardown(name, open_pair, close_pair)
#define on_local(name)                                               \
	{                                                            \
#name " (local)", name, open_pair, close_pair, &pair \
	}
#define on_both(name) on_wire(name), on_local(name)

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_wire(a_message_takes_a_psn_for_each_packet_and_they_wrap),
		on_wire(a_gap_draws_one_nak_and_the_requester_goes_back_to_it),
		on_wire(a_send_whose_ack_is_lost_is_acknowledged_again_and_received_once),
		on_wire(a_later_ack_stands_for_a_lost_one),
		on_wire(a_repeated_atomic_is_answered_from_memory),
		on_wire(a_read_asks_again_for_what_is_missing),
		on_wire(an_ack_beyond_a_read_shows_that_its_response_was_lost),
		on_wire(the_window_limits_what_is_unacknowledged),
		on_wire(max_rd_atomic_and_a_fence_hold_requests_back),
		on_both(more_reads_than_the_responder_has_resources_for_are_refused),
		on_both(silence_takes_one_timeout_for_each_try),
		on_both(a_timeout_of_zero_never_ends),
		on_both(rnr_takes_the_responders_timer_for_each_retry),
		on_both(an_rnr_retry_of_seven_waits_for_the_receive),
		on_both(an_atomic_with_a_bad_lkey_has_changed_the_remote_word),
		on_both(a_message_has_at_most_a_gibibyte),
		on_both(a_gap_that_is_mended_leaves_no_record),
		on_local(a_retry_after_the_responders_reset_copies_everything_again),
		on_local(an_old_connections_error_does_not_end_a_new_one),
		on_both(a_connection_is_checked_once_until_it_changes),
		on_local(the_fast_path_takes_writes_like_the_last_and_counts_them_alike),
		on_local(what_the_fast_path_cannot_do_fails_the_ordinary_way),
	};

	return cmocka_run_group_tests(tests, start_hosts, NULL);
}
