/* What each side sees when a request goes wrong. */
#include "lib/work.h"

#include <sys/mman.h>

#define TIMEOUT_NS (4096ULL << 10)

static void reopen(struct pair *pair, enum ibv_qp_type type)
{
	pair_close(pair);
	pair_open(pair, (struct side_options){ .type = type });
}

static void reconnect(struct pair *pair)
{
	reopen(pair, IBV_QPT_RC);
	pair_connect(pair);
}

/* Both QPs fail, and the responder is told by an event. */
static void expect_nak(struct pair *pair, enum ibv_wc_status status, enum ibv_event_type event)
{
	expect(&pair->a, status);
	assert_ptr_equal(expect_event(pair->b.context, event).element.qp, pair->b.qp);
	assert_int_equal(side_state(&pair->a), IBV_QPS_ERR);
	assert_int_equal(side_state(&pair->b), IBV_QPS_ERR);
	assert_true(is_zero(pair->b.buffer, SIDE_BYTES));
}

enum key_fault {
	WRONG_KEY,
	STALE_KEY,
	PAST_THE_END,
	BEFORE_THE_START,
	NO_RIGHT,
	OTHER_PD,
	KEY_FAULTS
};

/* A range of the side's buffer that is wrong in one way. The caller frees what is in @spare. */
static struct ibv_sge bad_range(struct side *side, enum key_fault fault, struct side *spare)
{
	struct ibv_sge range = { (uintptr_t)side->buffer + 8, 8, 0 };

	spare->pd = ibv_alloc_pd(side->context);
	spare->mr = ibv_reg_mr(fault == OTHER_PD ? spare->pd : side->pd, side->buffer + 8, 64,
			       fault == NO_RIGHT ? 0 : FULL_ACCESS);
	assert_non_null(spare->mr);
	range.lkey = spare->mr->lkey + (fault == WRONG_KEY);
	range.addr += fault == PAST_THE_END ? 64 : fault == BEFORE_THE_START ? -8 : 0;
	if (fault == STALE_KEY) {
		assert_int_equal(ibv_dereg_mr(spare->mr), 0);
		spare->mr = ibv_reg_mr(side->pd, side->buffer + 8, 64, FULL_ACCESS);
	}
	return range;
}

static void free_spare(struct side *spare)
{
	assert_int_equal(ibv_dereg_mr(spare->mr), 0);
	assert_int_equal(ibv_dealloc_pd(spare->pd), 0);
}

static void a_bad_rkey_fails_both_sides(void **state)
{
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
					       IBV_WR_ATOMIC_FETCH_AND_ADD };
	struct pair *pair = *state;
	struct side spare;

	for (int i = 0; i < 3 * KEY_FAULTS; i++) {
		struct ibv_sge range;

		reconnect(pair);
		range = bad_range(&pair->b, i / 3, &spare);
		fill_pattern(pair->a.buffer, 8, 0);
		post(&pair->a, (struct contact){ .address = range.addr, .rkey = range.lkey },
		     opcodes[i % 3], 8);
		expect_nak(pair, IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
		free_spare(&spare);
	}
}

static void a_bad_lkey_fails_the_requester_alone(void **state)
{
	struct pair *pair = *state;
	struct side spare;
	struct work work;

	for (int fault = 0; fault < KEY_FAULTS; fault++) {
		reconnect(pair);
		work_init(&work, &pair->a, side_contact(&pair->b),
			  fault == NO_RIGHT ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 8);
		work.sge = bad_range(&pair->a, fault, &spare);
		work.wr.send_flags = 0;
		work_post(&pair->a, &work);
		expect(&pair->a, IBV_WC_LOC_PROT_ERR);
		assert_int_equal(side_state(&pair->a), IBV_QPS_ERR);
		assert_int_equal(side_state(&pair->b), IBV_QPS_RTS);
		free_spare(&spare);
	}
}

static void a_bad_receive_fails_both_sides_with_completions(void **state)
{
	struct pair *pair = *state;
	struct ibv_recv_wr *bad;
	struct side spare;

	for (int fault = 0; fault < KEY_FAULTS; fault++) {
		struct ibv_sge range;

		reconnect(pair);
		range = bad_range(&pair->b, fault, &spare);
		assert_int_equal(ibv_post_recv(pair->b.qp,
					       &(struct ibv_recv_wr){ 5, NULL, &range, 1 }, &bad),
				 0);
		post_receive(&pair->b, 6, 0, 8);
		post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 8);
		expect(&pair->a, IBV_WC_REM_OP_ERR);
		assert_int_equal(expect(&pair->b, IBV_WC_LOC_PROT_ERR).wr_id, 5);
		assert_int_equal(expect(&pair->b, IBV_WC_WR_FLUSH_ERR).wr_id, 6);
		free_spare(&spare);
	}
}

static void a_receive_that_is_too_short(void **state)
{
	struct pair *pair = *state;

	post_receive(&pair->b, 0, 0, 99);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 100);
	expect(&pair->a, IBV_WC_REM_INV_REQ_ERR);
	expect(&pair->b, IBV_WC_LOC_LEN_ERR);

	/* UD needs 40 bytes more, and its sender hears nothing. */
	reopen(pair, IBV_QPT_UD);
	pair_connect(pair);
	post_receive(&pair->b, 0, 0, 139);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 100);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->b, IBV_WC_LOC_LEN_ERR);
}

static void requests_that_the_responder_finds_invalid(void **state)
{
	struct pair *pair = *state;

	for (int fault = 0; fault < 4; fault++) {
		struct contact b;

		reopen(pair, IBV_QPT_RC);
		b = side_contact(&pair->b);
		b.address += fault == 0 ? 4 : 0;
		pair->b.attr.qp_access_flags &= fault == 1 ? ~IBV_ACCESS_REMOTE_ATOMIC : ~0;
		pair->b.attr.max_dest_rd_atomic = fault == 2 ? 0 : 1;
		pair->b.attr.path_mtu = fault == 3 ? IBV_MTU_512 : IBV_MTU_1024;
		pair_connect(pair);
		post(&pair->a, b, fault == 3 ? IBV_WR_RDMA_WRITE : IBV_WR_ATOMIC_FETCH_AND_ADD,
		     fault == 3 ? 513 : 8);
		expect_nak(pair, IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
	}
}

static void what_comes_before_a_bad_write_lands_and_what_follows_is_flushed(void **state)
{
	struct pair *pair = *state;
	struct work work[5];

	fill_pattern(pair->a.buffer, 8, 0);
	for (int i = 0; i < 5; i++) {
		work_init(&work[i], &pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 8);
		work[i].wr.wr_id = i;
		work[i].wr.send_flags = 0;
		work[i].wr.wr.rdma.remote_addr += 8 * i;
		work[i].wr.wr.rdma.rkey += i == 3;
		work[i].wr.next = i < 4 ? &work[i + 1].wr : NULL;
	}
	work_post(&pair->a, work);
	assert_int_equal(expect(&pair->a, IBV_WC_REM_ACCESS_ERR).wr_id, 3);
	assert_int_equal(expect(&pair->a, IBV_WC_WR_FLUSH_ERR).wr_id, 4);
	assert_true(has_pattern(pair->b.buffer + 16, 8, 0));
	assert_true(is_zero(pair->b.buffer + 24, 16));
}

static void rnr_waits_its_timer_and_gives_up_after_its_count(void **state)
{
	struct pair *pair = *state;
	uint64_t before, start;

	pair_open(pair, (struct side_options){});
	pair->a.attr.rnr_retry = 3;
	pair->b.attr.min_rnr_timer = 18; /* 5.12 ms */
	pair_connect(pair);
	before = read_counter(&pair->b, "hw_counters/out_of_buffer");

	start = now_ns();
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 8);
	expect(&pair->a, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_true(now_ns() - start >= 3 * 5120000ULL);
	assert_int_equal(read_counter(&pair->b, "hw_counters/out_of_buffer") - before, 4);
	assert_int_equal(side_state(&pair->b), IBV_QPS_RTS);
}

static void an_rnr_retry_of_seven_is_for_ever(void **state)
{
	struct pair *pair = *state;
	uint64_t before = read_counter(&pair->b, "hw_counters/out_of_buffer");

	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 8);
	for (uint64_t deadline = patience();
	     read_counter(&pair->b, "hw_counters/out_of_buffer") < before + 20;)
		check_patience(deadline);
	expect_nothing(&pair->a);
	post_receive(&pair->b, 0, 0, 8);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->b, IBV_WC_SUCCESS);
	expect_nothing(&pair->b);
}

enum silence {
	GONE,
	IN_INIT,
	IN_ERROR,
	OTHER_LID,
	NO_SUCH_LID,
	PSN_AHEAD,
	PSN_BEHIND,
	NO_PKEY,
	ANSWERS_ELSEWHERE,
	SILENCES
};

static void connect_badly(struct pair *pair, enum silence how)
{
	struct contact a = side_contact(&pair->a), b = side_contact(&pair->b);

	pair->a.attr.retry_cnt = 2;
	pair->a.attr.sq_psn += how == PSN_AHEAD ? 1 : how == PSN_BEHIND ? -1 : 0;
	pair->b.attr.pkey_index = how == NO_PKEY;
	if (how == OTHER_LID)
		b.port = a.port;
	if (how == NO_SUCH_LID && b.port.lid)
		b.port.lid = 999;
	else if (how == NO_SUCH_LID)
		b.port.gid.raw[15] = 99;      /* beyond a gateway, which answers in its place */
	b.qpn += how == OTHER_LID ? 1000 : 0; /* or it would be the sender's own number */
	a.qpn += how == ANSWERS_ELSEWHERE ? 1000 : 0;
	side_connect(&pair->a, b);
	side_connect_until(&pair->b, a, how == IN_INIT ? IBV_QPS_INIT : IBV_QPS_RTS);
	if (how == IN_ERROR)
		side_set_state(&pair->b, IBV_QPS_ERR);
	if (how == GONE) {
		assert_int_equal(ibv_destroy_qp(pair->b.qp), 0);
		pair->b.qp = NULL;
	}
}

static void silence_ends_in_retry_exceeded_after_the_real_timeout(void **state)
{
	struct pair *pair = *state;

	for (enum silence how = 0; how < SILENCES; how++) {
		struct contact b;
		uint64_t start;

		reopen(pair, IBV_QPT_RC);
		if (how == NO_PKEY && is_ethernet(pair->a.context))
			continue;
		b = side_contact(&pair->b);
		connect_badly(pair, how);
		start = now_ns();
		post(&pair->a, b, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
		expect(&pair->a, IBV_WC_RETRY_EXC_ERR);
		assert_true(now_ns() - start >= 3 * TIMEOUT_NS);
		/* A request that arrives three times is executed once. */
		assert_int_equal(*(uint64_t *)pair->b.buffer, how == ANSWERS_ELSEWHERE);
	}
}

static void a_peer_that_becomes_ready_in_time_gets_the_retry(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){});
	pair->a.attr.timeout = 16;
	side_connect(&pair->a, side_contact(&pair->b));
	post(&pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 8);
	expect_nothing(&pair->a);
	side_connect_until(&pair->b, side_contact(&pair->a), IBV_QPS_RTR);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect_event(pair->b.context, IBV_EVENT_COMM_EST);
}

/* The next good message is the first that arrives. */
static void check_next_arrives(struct pair *pair)
{
	post_receive(&pair->b, 0, 0, 4096);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND_WITH_IMM, 8);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_true(expect(&pair->b, IBV_WC_SUCCESS).wc_flags & IBV_WC_WITH_IMM);
}

static void check_dropped(struct pair *pair, struct work *lost)
{
	work_post(&pair->a, lost);
	expect(&pair->a, IBV_WC_SUCCESS);
	check_next_arrives(pair);
}

/* Its completion does not say that it has arrived, and a receive that came first would take it. */
static void check_finds_no_receive(struct pair *pair, struct work *lost)
{
	uint64_t before = read_counter(&pair->b, "hw_counters/out_of_buffer");

	work_post(&pair->a, lost);
	expect(&pair->a, IBV_WC_SUCCESS);
	for (uint64_t deadline = patience();
	     read_counter(&pair->b, "hw_counters/out_of_buffer") == before;)
		check_patience(deadline);
	check_next_arrives(pair);
}

static void uc_and_ud_drop_in_silence(void **state)
{
	struct pair *pair = *state;
	struct ibv_port_attr before, after;
	struct work work;

	reopen(pair, IBV_QPT_UC);
	pair_connect(pair);
	work_init(&work, &pair->a, side_contact(&pair->b), IBV_WR_SEND, 8);
	check_finds_no_receive(pair, &work);
	work_init(&work, &pair->a, (struct contact){ .rkey = 1 }, IBV_WR_RDMA_WRITE, 8);
	check_dropped(pair, &work);

	reopen(pair, IBV_QPT_UD);
	pair_connect(pair);
	work_init(&work, &pair->a, side_contact(&pair->b), IBV_WR_SEND, 8);
	check_finds_no_receive(pair, &work);
	ibv_query_port(pair->b.context, 1, &before);
	post_receive(&pair->b, 0, 0, 4096);
	work.wr.wr.ud.remote_qkey++;
	check_dropped(pair, &work);
	ibv_query_port(pair->b.context, 1, &after);
	assert_int_equal(after.qkey_viol_cntr, before.qkey_viol_cntr + 1);
}

static void a_datagram_over_the_mtu_stops_only_the_send_queue(void **state)
{
	struct pair *pair = *state;

	reopen(pair, IBV_QPT_UD);
	pair_connect(pair);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 4097);
	expect(&pair->a, IBV_WC_LOC_LEN_ERR);
	assert_int_equal(side_state(&pair->a), IBV_QPS_SQE);

	post_receive(&pair->a, 0, 0, 48);
	post(&pair->b, side_contact(&pair->a), IBV_WR_SEND, 8);
	expect(&pair->a, IBV_WC_SUCCESS);
	side_set_state(&pair->a, IBV_QPS_RTS);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 4096);
	expect(&pair->a, IBV_WC_SUCCESS);
}

static int registration_error(struct side *side, void *address, size_t length, int access)
{
	struct ibv_mr *mr = ibv_reg_mr(side->pd, address, length, access);

	return mr ? ibv_dereg_mr(mr) : errno;
}

static void registration_checks_the_range_and_the_flags(void **state)
{
	struct side *side = &((struct pair *)*state)->a;

	/* Small and large ranges are checked in different ways. */
	for (size_t size = 16384; size <= 64 << 20; size *= 4096) {
		uint8_t *range = mmap(NULL, size, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		assert_int_equal(registration_error(side, range + 1, size - 1, FULL_ACCESS), 0);
		mprotect(range + size / 2, 4096, PROT_READ);
		assert_int_equal(registration_error(side, range, size, IBV_ACCESS_REMOTE_READ), 0);
		assert_int_equal(registration_error(side, range, size, IBV_ACCESS_LOCAL_WRITE),
				 EFAULT);
		mprotect(range + size / 2, 4096, PROT_NONE);
		assert_int_equal(registration_error(side, range, size, 0), EFAULT);
		munmap(range + size / 2, 4096);
		assert_int_equal(registration_error(side, range, size, 0), EFAULT);
		assert_int_equal(registration_error(side, range, size / 2, FULL_ACCESS), 0);
		munmap(range, size);
	}
	assert_int_equal(registration_error(side, side->buffer, 8, IBV_ACCESS_REMOTE_WRITE),
			 EINVAL);
	assert_int_equal(registration_error(side, side->buffer, 8, 1 << 15), EINVAL);
	assert_int_equal(registration_error(side, side->buffer, SIZE_MAX - 5, 0), EINVAL);
}

static void what_is_in_use_cannot_be_destroyed(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){ .with_srq = true, .with_channel = true });
	assert_int_equal(ibv_dealloc_pd(pair->a.pd), EBUSY);
	assert_int_equal(ibv_destroy_cq(pair->a.cq), EBUSY);
	assert_int_equal(ibv_destroy_srq(pair->a.srq), EBUSY);
	assert_int_equal(ibv_destroy_comp_channel(pair->a.channel), EBUSY);

	pair_connect(pair);
	post_receive(&pair->a, 0, 0, 8);
	post(&pair->b, side_contact(&pair->a), IBV_WR_SEND, 8);
	expect(&pair->a, IBV_WC_SUCCESS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(a_bad_rkey_fails_both_sides),
		OWN_PAIR_TEST(a_bad_lkey_fails_the_requester_alone),
		OWN_PAIR_TEST(a_bad_receive_fails_both_sides_with_completions),
		PAIR_TEST(a_receive_that_is_too_short),
		OWN_PAIR_TEST(requests_that_the_responder_finds_invalid),
		PAIR_TEST(what_comes_before_a_bad_write_lands_and_what_follows_is_flushed),
		OWN_PAIR_TEST(rnr_waits_its_timer_and_gives_up_after_its_count),
		PAIR_TEST(an_rnr_retry_of_seven_is_for_ever),
		OWN_PAIR_TEST(silence_ends_in_retry_exceeded_after_the_real_timeout),
		OWN_PAIR_TEST(a_peer_that_becomes_ready_in_time_gets_the_retry),
		OWN_PAIR_TEST(uc_and_ud_drop_in_silence),
		OWN_PAIR_TEST(a_datagram_over_the_mtu_stops_only_the_send_queue),
		PAIR_TEST(registration_checks_the_range_and_the_flags),
		OWN_PAIR_TEST(what_is_in_use_cannot_be_destroyed),
	};

	/* libmlx5 prints every error completion there. */
	setenv("MLX5_DEBUG_FILE", "/dev/null", 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
