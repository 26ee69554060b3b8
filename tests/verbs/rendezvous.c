/* Tag matching's rendezvous, in which the receiver's adapter reads from the sender. */
#include "lib/work.h"

#include <endian.h>
#include <infiniband/tm_types.h>

#define DATA_AT 4096
#define DATA_BYTES 1000

struct request {
	struct ibv_tmh tmh;
	struct ibv_rvh rvh;
};

static void open_tag_matching(struct side *side)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { 64, 1, 0 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_CQ |
			     IBV_SRQ_INIT_ATTR_TM,
		.srq_type = IBV_SRQT_TM,
		.tm_cap = { 4, 4 },
	};

	side_open(side, (struct side_options){ .adapter = 1 });
	assert_int_equal(ibv_destroy_qp(side->qp), 0);
	assert_int_equal(ibv_destroy_cq(side->cq), 0);
	side->cq = ibv_cq_ex_to_cq(
		ibv_create_cq_ex(side->context, &(struct ibv_cq_init_attr_ex){ .cqe = 16 }));
	init.pd = side->pd;
	init.cq = side->cq;
	side->srq = ibv_create_srq_ex(side->context, &init);
	assert_non_null(side->srq);
	side->qp = side_create_qp(side);
}

static void request_rendezvous(struct pair *pair, unsigned int senders_access)
{
	struct ibv_ops_wr *bad, add = { .opcode = IBV_WR_TAG_ADD, .tm.add.num_sge = 1 };
	struct request request = { .tmh.opcode = IBV_TMH_RNDV };

	side_open(&pair->a, (struct side_options){});
	open_tag_matching(&pair->b);
	pair->a.attr.qp_access_flags = senders_access;
	pair_connect(pair);
	add.tm.add.sg_list =
		&(struct ibv_sge){ (uintptr_t)pair->b.buffer, DATA_BYTES, pair->b.mr->lkey };
	assert_int_equal(ibv_post_srq_ops(pair->b.srq, &add, &bad), 0);

	fill_pattern(pair->a.buffer + DATA_AT, DATA_BYTES, 1);
	request.rvh = (struct ibv_rvh){ htobe64((uintptr_t)pair->a.buffer + DATA_AT),
					htobe32(pair->a.mr->rkey), htobe32(DATA_BYTES) };
	memcpy(pair->a.buffer, &request, sizeof(request));
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, sizeof(request));
}

static void it_waits_for_a_receive_for_its_fin(void **state)
{
	struct pair *pair = *state;

	request_rendezvous(pair, REMOTE_ACCESS);
	assert_int_equal(side_state(&pair->b), IBV_QPS_RTS);

	post_receive(&pair->a, 2, sizeof(struct request), sizeof(struct request));
	expect(&pair->a, IBV_WC_SUCCESS);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_int_equal(pair->a.buffer[sizeof(struct request)], IBV_TMH_FIN);
	assert_true(has_pattern(pair->b.buffer, DATA_BYTES, 1));
}

static void it_reads_nothing_through_a_qp_that_allows_no_reads(void **state)
{
	struct pair *pair = *state;

	request_rendezvous(pair, IBV_ACCESS_REMOTE_WRITE);
	post_receive(&pair->a, 2, sizeof(struct request), sizeof(struct request));
	expect_event(pair->b.context, IBV_EVENT_QP_FATAL);
	assert_int_equal(side_state(&pair->a), IBV_QPS_ERR);
	assert_true(is_zero(pair->b.buffer, DATA_BYTES));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(it_waits_for_a_receive_for_its_fin),
		OWN_PAIR_TEST(it_reads_nothing_through_a_qp_that_allows_no_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
