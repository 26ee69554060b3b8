/* The data path, against what libmlx5 and Linux's mlx5 driver ask of a ConnectX. */
#include "lib/refusal.h"

#define WINDOW_BYTES 64

static uint32_t bind_window(const struct side *side, struct ibv_mw *window, struct ibv_mr *mr,
			    uint64_t length, enum ibv_wc_status status)
{
	struct work work;

	work_init(&work, side, (struct contact){}, IBV_WR_BIND_MW, 0);
	work.wr.num_sge = 0;
	work.wr.bind_mw.mw = window;
	work.wr.bind_mw.rkey = ibv_inc_rkey(window->rkey);
	work.wr.bind_mw.bind_info = (struct ibv_mw_bind_info){ mr, (uintptr_t)side->buffer, length,
							       IBV_ACCESS_REMOTE_WRITE };
	work_post(side, &work);
	expect(side, status);
	return work.wr.bind_mw.rkey;
}

static void invalidate(const struct side *side, enum ibv_wr_opcode opcode, uint32_t key)
{
	struct work work;

	work_init(&work, side, (struct contact){}, opcode, 0);
	work.wr.num_sge = 0;
	work.wr.invalidate_rkey = key;
	work_post(side, &work);
}

/* libmlx5's set_bind_wr() looks at the region only under MW_DEBUG, and writes just its key. */
static void a_region_is_checked_when_its_window_is_used(void **state)
{
	struct pair *pair = *state;
	struct ibv_mr *half = ibv_reg_mr(pair->b.pd, pair->b.buffer, WINDOW_BYTES / 2, FULL_ACCESS);
	struct ibv_mw *window = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_2);
	struct contact peer = side_contact(&pair->b);

	peer.rkey = bind_window(&pair->b, window, half, WINDOW_BYTES, IBV_WC_SUCCESS);
	post(&pair->a, peer, IBV_WR_RDMA_WRITE, WINDOW_BYTES / 2);
	expect(&pair->a, IBV_WC_SUCCESS);
	post(&pair->a, peer, IBV_WR_RDMA_WRITE, WINDOW_BYTES);
	expect(&pair->a, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_dealloc_mw(window), 0);
	assert_int_equal(ibv_dereg_mr(half), 0);
}

static void so_are_its_access_flags(void **state)
{
	struct pair *pair = *state;
	struct ibv_mr *read_only = ibv_reg_mr(pair->b.pd, pair->b.buffer, WINDOW_BYTES, 0);
	struct ibv_mw *window = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_2);
	struct contact peer = side_contact(&pair->b);

	peer.rkey = bind_window(&pair->b, window, read_only, WINDOW_BYTES, IBV_WC_SUCCESS);
	post(&pair->a, peer, IBV_WR_RDMA_WRITE, WINDOW_BYTES);
	expect(&pair->a, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_dealloc_mw(window), 0);
	assert_int_equal(ibv_dereg_mr(read_only), 0);
}

/* set_umr_control_seg() sets MLX5_WQE_UMR_CTRL_FLAG_CHECK_QPN for both. */
static void an_unbound_type_2_window_takes_no_empty_bind_and_no_invalidation(void **state)
{
	struct pair *pair = *state;
	struct ibv_mw *near = ibv_alloc_mw(pair->a.pd, IBV_MW_TYPE_2);
	struct ibv_mw *far = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_2);

	bind_window(&pair->a, near, pair->a.mr, 0, IBV_WC_MW_BIND_ERR);
	invalidate(&pair->b, IBV_WR_LOCAL_INV, far->rkey);
	expect(&pair->b, IBV_WC_MW_BIND_ERR);
	assert_true(has_record("invalid-key", "is not bound"));
	assert_int_equal(ibv_dealloc_mw(near), 0);
	assert_int_equal(ibv_dealloc_mw(far), 0);
}

/* The IBA validates the IETH's key after the message has been taken, when no NAK is left to send.
 */
static void a_failed_send_with_invalidate_fails_the_receive_and_gets_no_nak(void **state)
{
	struct pair *pair = *state;

	post_receive(&pair->b, 5, 0, 8);
	invalidate(&pair->a, IBV_WR_SEND_WITH_INV, pair->b.mr->rkey);
	assert_int_equal(expect(&pair->b, IBV_WC_MW_BIND_ERR).wr_id, 5);
	expect(&pair->a, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(side_state(&pair->b), IBV_QPS_ERR);
}

/* Linux's create_user_qp() sets cs_res, and libmlx5's handle_responder() copies the data out. */
static void a_short_message_arrives_with_the_poll(void **state)
{
	struct pair *pair = *state;

	for (uint32_t length = 32; length <= 33; length++) {
		memset(pair->b.buffer, 0, length);
		fill_pattern(pair->a.buffer, length, 1);
		post_receive(&pair->b, 0, 0, length);
		post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, length);
		expect(&pair->a, IBV_WC_SUCCESS);
		assert_int_equal(is_zero(pair->b.buffer, length), length == 32);
		expect(&pair->b, IBV_WC_SUCCESS);
		assert_true(has_pattern(pair->b.buffer, length, 1));
	}
}

/* Linux's configure_requester_scat_cqe(), and libmlx5's mlx5_copy_to_send_wqe() */
static void so_does_a_short_read_if_all_requests_are_signalled(void **state)
{
	struct pair *pair = *state;
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	struct ibv_cq *cq;
	void *context;

	pair_open(pair, (struct side_options){ .with_channel = true });
	assert_int_equal(ibv_destroy_qp(pair->a.qp), 0);
	init.send_cq = init.recv_cq = pair->a.cq;
	pair->a.qp = ibv_create_qp(pair->a.pd, &init);
	pair_connect(pair);

	fill_pattern(pair->b.buffer, 32, 1);
	assert_int_equal(ibv_req_notify_cq(pair->a.cq, 0), 0);
	post(&pair->a, side_contact(&pair->b), IBV_WR_RDMA_READ, 32);
	assert_int_equal(ibv_get_cq_event(pair->a.channel, &cq, &context), 0);
	ibv_ack_cq_events(cq, 1);
	assert_true(is_zero(pair->a.buffer, 32));
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->a.buffer, 32, 1));

	/* UCX's uct_rc_mlx5_common_atomic64_le_handler() swaps what libmlx5 does not. */
	*(uint64_t *)pair->b.buffer = 0x0102030405060708;
	post(&pair->a, side_contact(&pair->b), IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_memory_equal(pair->a.buffer, "\1\2\3\4\5\6\7\10", 8);
}

static void fail_and_count(struct pair *pair, enum ibv_wc_status status, const char *counter)
{
	uint64_t before = read_counter(&pair->a, counter);

	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 8);
	expect(&pair->a, status);
	assert_int_equal(read_counter(&pair->a, counter), before + 1);
}

/* extended_err_cnts[], in Linux's hw/mlx5/counters.c */
static void retries_that_run_out_are_counted(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){});
	pair->a.attr.rnr_retry = 1;
	pair_connect(pair);
	fail_and_count(pair, IBV_WC_RNR_RETRY_EXC_ERR, "hw_counters/req_rnr_retries_exceeded");

	side_set_state(&pair->a, IBV_QPS_RESET);
	side_connect(&pair->a, side_contact(&pair->b));
	side_set_state(&pair->b, IBV_QPS_RESET);
	fail_and_count(pair, IBV_WC_RETRY_EXC_ERR, "hw_counters/req_transport_retries_exceeded");
}

/* Linux's add_modify_gid() takes any GID but zero, and an unused index has the subnet's prefix. */
static void a_gid_without_a_guid_is_accepted_and_reaches_nobody(void **state)
{
	struct pair *pair = *state;
	struct ibv_ah_attr *path = &pair->a.attr.ah_attr;
	struct ibv_gid_entry entry, table[8];

	require_infiniband();
	pair_open(pair, (struct side_options){});
	assert_int_equal(ibv_query_gid_table(pair->b.context, table, 8, 0), 8);
	assert_int_equal(ibv_query_gid_ex(pair->b.context, 1, 8, &entry, 0), EINVAL);
	assert_int_equal(ibv_query_gid_ex(pair->b.context, 1, 3, &entry, 0), 0);
	assert_true(entry.gid.global.subnet_prefix && !entry.gid.global.interface_id);

	path->is_global = true;
	path->grh = (struct ibv_global_route){ .dgid = entry.gid, .sgid_index = 3, .hop_limit = 1 };
	pair_connect(pair);
	post(&pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 8);
	expect(&pair->a, IBV_WC_RETRY_EXC_ERR);
	assert_true(has_record("wrong-gid", "fe80000000000000:0000000000000000"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(a_region_is_checked_when_its_window_is_used),
		PAIR_TEST(so_are_its_access_flags),
		PAIR_TEST(an_unbound_type_2_window_takes_no_empty_bind_and_no_invalidation),
		PAIR_TEST(a_failed_send_with_invalidate_fails_the_receive_and_gets_no_nak),
		PAIR_TEST(a_short_message_arrives_with_the_poll),
		OWN_PAIR_TEST(so_does_a_short_read_if_all_requests_are_signalled),
		OWN_PAIR_TEST(retries_that_run_out_are_counted),
		OWN_PAIR_TEST(a_gid_without_a_guid_is_accepted_and_reaches_nobody),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
