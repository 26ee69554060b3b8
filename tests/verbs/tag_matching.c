/* usage: verbs-tag_matching [PATTERN]. The rules are rdma-core's Documentation/tag_matching.md. */
#include "lib/refusal.h"

#include <endian.h>
#include <infiniband/tm_types.h>

#define DATA_AT 8192
#define DATA_BYTES 1000
#define MTU 1024
#define MAX_TAGS 4
#define TAG 0x77
#define TAGGED_WR_ID 9
#define MATCHED (IBV_WC_TM_MATCH | IBV_WC_TM_DATA_VALID)

struct rendezvous {
	struct ibv_tmh tmh;
	struct ibv_rvh rvh;
};

static struct ibv_cq_ex *tag_cq;

/* The receiver's QP names the side's own CQ, and the SRQ has another. */
static void open_pair(struct pair *pair, uint32_t max_send_wr)
{
	struct ibv_srq_init_attr_ex srq = {
		.attr = { 64, 1, 0 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_CQ |
			     IBV_SRQ_INIT_ATTR_TM,
		.srq_type = IBV_SRQT_TM,
		.tm_cap = { MAX_TAGS, 16 },
	};
	struct ibv_qp_init_attr qp = { .cap.max_send_wr = max_send_wr, .qp_type = IBV_QPT_RC };
	struct ibv_cq_init_attr_ex cq = {
		.cqe = 16, .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_TM_INFO
	};
	struct side *side = &pair->b;

	pair_open(pair, (struct side_options){});
	assert_int_equal(ibv_destroy_qp(side->qp), 0);
	tag_cq = ibv_create_cq_ex(side->context, &cq);
	srq.pd = side->pd;
	srq.cq = ibv_cq_ex_to_cq(tag_cq);
	qp.srq = side->srq = ibv_create_srq_ex(side->context, &srq);
	assert_non_null(side->srq);
	qp.send_cq = qp.recv_cq = side->cq;
	side->qp = ibv_create_qp(side->pd, &qp);
	assert_non_null(side->qp);
	pair_connect(pair);
}

static int close_pair(void **state)
{
	struct side *side = &((struct pair *)*state)->b;

	expect_nothing(side);
	assert_int_equal(ibv_destroy_qp(side->qp), 0);
	assert_int_equal(ibv_destroy_srq(side->srq), 0);
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(tag_cq)), 0);
	side->qp = NULL;
	side->srq = NULL;
	return pair_teardown(state);
}

/* Returns its length; or with IBV_WC_TM_MATCH alone, its tag. */
static uint64_t expect_tagged(enum ibv_wc_status status, enum ibv_wc_opcode opcode,
			      unsigned int flags)
{
	struct ibv_wc_tm_info info;
	struct ibv_wc wc;

	for (uint64_t deadline = patience(); ibv_start_poll(tag_cq, &(struct ibv_poll_cq_attr){});)
		check_patience(deadline);
	wc = (struct ibv_wc){ .wr_id = tag_cq->wr_id,
			      .status = tag_cq->status,
			      .opcode = ibv_wc_read_opcode(tag_cq),
			      .byte_len = ibv_wc_read_byte_len(tag_cq),
			      .wc_flags = ibv_wc_read_wc_flags(tag_cq) };
	ibv_wc_read_tm_info(tag_cq, &info);
	ibv_end_poll(tag_cq);

	assert_int_equal(wc.status, status);
	assert_int_equal(wc.opcode, opcode);
	assert_int_equal(wc.wc_flags & MATCHED, flags);
	assert_int_equal(wc.wr_id == TAGGED_WR_ID, !!flags);
	return flags == IBV_WC_TM_MATCH ? info.tag : wc.byte_len;
}

static int try_add(const struct side *side, uint32_t length, uint32_t unexpected)
{
	struct ibv_sge sge = { (uintptr_t)side->buffer, length, side->mr->lkey };
	struct ibv_ops_wr *bad, add = {
		.opcode = IBV_WR_TAG_ADD,
		.flags = IBV_OPS_SIGNALED | IBV_OPS_TM_SYNC,
		.tm = { .unexpected_cnt = unexpected,
			.add = { TAGGED_WR_ID, &sge, 1, TAG, UINT64_MAX } },
	};

	return ibv_post_srq_ops(side->srq, &add, &bad);
}

static void add_tag(const struct side *side, uint32_t length, uint32_t unexpected)
{
	assert_int_equal(try_add(side, length, unexpected), 0);
	expect_tagged(IBV_WC_SUCCESS, IBV_WC_TM_ADD, 0);
}

static void send_eager(const struct pair *pair, uint32_t length)
{
	struct ibv_tmh tmh = { .opcode = IBV_TMH_EAGER, .tag = htobe64(TAG) };

	memcpy(pair->a.buffer, &tmh, sizeof(tmh));
	fill_pattern(pair->a.buffer + sizeof(tmh), length, length);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, sizeof(tmh) + length);
	expect(&pair->a, IBV_WC_SUCCESS);
}

static void send_rendezvous(const struct pair *pair)
{
	struct rendezvous request = {
		{ .opcode = IBV_TMH_RNDV, .tag = htobe64(TAG) },
		{ htobe64((uintptr_t)pair->a.buffer + DATA_AT), htobe32(pair->a.mr->rkey),
		  htobe32(DATA_BYTES) },
	};

	fill_pattern(pair->a.buffer + DATA_AT, DATA_BYTES, 1);
	memcpy(pair->a.buffer, &request, sizeof(request));
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, sizeof(request));
}

static void only_a_message_of_one_packet_has_one_completion(void **state)
{
	const uint32_t most = MTU - sizeof(struct ibv_tmh);
	struct pair *pair = *state;

	open_pair(pair, 0);
	for (uint32_t length = most; length <= most + 2; length++) {
		add_tag(&pair->b, 4 * MTU, 0);
		send_eager(pair, length);
		if (length > most)
			assert_int_equal(
				expect_tagged(IBV_WC_SUCCESS, IBV_WC_TM_RECV, IBV_WC_TM_MATCH),
				TAG);
		assert_int_equal(expect_tagged(IBV_WC_SUCCESS, IBV_WC_TM_RECV,
					       length > most ? IBV_WC_TM_DATA_VALID : MATCHED),
				 length);
		assert_true(has_pattern(pair->b.buffer, length, length));
	}
}

static void a_new_tag_waits_until_the_program_has_seen_what_was_unexpected(void **state)
{
	struct pair *pair = *state;

	open_pair(pair, 0);
	for (int i = 0; i < 2; i++) {
		post_receive(&pair->b, 2, DATA_AT, MTU);
		send_eager(pair, 100);
		assert_int_equal(expect_tagged(IBV_WC_SUCCESS, IBV_WC_TM_RECV, 0),
				 100 + sizeof(struct ibv_tmh));
		add_tag(&pair->b, MTU, 2 * i);
	}
	send_eager(pair, 100);
	expect_tagged(IBV_WC_SUCCESS, IBV_WC_TM_RECV, MATCHED);
}

static void the_rendezvous_waits_for_the_receive(void **state)
{
	struct pair *pair = *state;

	open_pair(pair, 0);
	add_tag(&pair->b, DATA_BYTES, 0);
	send_rendezvous(pair);
	assert_int_equal(side_state(&pair->b), IBV_QPS_RTS);

	post_receive(&pair->a, 2, sizeof(struct rendezvous), sizeof(struct rendezvous));
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_int_equal(pair->a.buffer[sizeof(struct rendezvous)], IBV_TMH_FIN);
	assert_int_equal(expect_tagged(IBV_WC_SUCCESS, IBV_WC_TM_RECV, IBV_WC_TM_MATCH), TAG);
	expect_tagged(IBV_WC_SUCCESS, IBV_WC_TM_RECV, IBV_WC_TM_DATA_VALID);
	assert_true(has_pattern(pair->b.buffer, DATA_BYTES, 1));
}

static void a_rendezvous_reads_nothing_through_a_qp_that_allows_no_reads(void **state)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS,
				    .qp_access_flags = IBV_ACCESS_REMOTE_WRITE };
	struct pair *pair = *state;

	open_pair(pair, 0);
	assert_int_equal(ibv_modify_qp(pair->a.qp, &attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS), 0);
	add_tag(&pair->b, DATA_BYTES, 0);
	post_receive(&pair->a, 2, sizeof(struct rendezvous), sizeof(struct rendezvous));
	send_rendezvous(pair);
	expect_event(pair->b.context, IBV_EVENT_QP_FATAL);
	assert_int_equal(side_state(&pair->a), IBV_QPS_ERR);
	assert_true(is_zero(pair->b.buffer, DATA_BYTES));
}

/* Linux's create_user_qp() sets MLX5_QPC_OFFLOAD_TYPE_RNDV only with no_sq. */
static void a_qp_with_a_send_queue_leaves_the_rendezvous_to_the_program(void **state)
{
	struct pair *pair = *state;

	open_pair(pair, 1);
	add_tag(&pair->b, DATA_BYTES, 0);
	send_rendezvous(pair);
	expect(&pair->a, IBV_WC_SUCCESS);
	expect_tagged(IBV_WC_TM_RNDV_INCOMPLETE, IBV_WC_TM_RECV, MATCHED);
	assert_false(has_pattern(pair->b.buffer, DATA_BYTES, 1));
}

/* mlx5_post_srq_ops() */
static void a_full_list_is_explained(void **state)
{
	struct pair *pair = *state;

	open_pair(pair, 0);
	for (int i = 0; i < MAX_TAGS; i++)
		add_tag(&pair->b, 8, 0);
	assert_int_equal(try_add(&pair->b, 8, 0), ENOMEM);
	assert_true(has_record("tag-list-full", "max_num_tags of 4,"));
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, pair_setup_empty, close_pair)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(only_a_message_of_one_packet_has_one_completion),
		TEST(a_new_tag_waits_until_the_program_has_seen_what_was_unexpected),
		TEST(the_rendezvous_waits_for_the_receive),
		TEST(a_rendezvous_reads_nothing_through_a_qp_that_allows_no_reads),
		TEST(a_qp_with_a_send_queue_leaves_the_rendezvous_to_the_program),
		TEST(a_full_list_is_explained),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
