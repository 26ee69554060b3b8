/* Sends the requests that no stock program does, for capture.bats to find. */
#include "lib/work.h"

#include <endian.h>
#include <fcntl.h>

static void send_to(struct pair *pair, struct work *work)
{
	post_receive(&pair->b, 1, 0, SIDE_BYTES);
	work_post(&pair->a, work);
	expect(&pair->a, IBV_WC_SUCCESS);
}

static uint32_t bind_window(struct side *side, struct ibv_mw *window)
{
	struct ibv_send_wr bind = { .opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED },
			   *bad;

	assert_non_null(window);
	bind.bind_mw.mw = window;
	bind.bind_mw.rkey = ibv_inc_rkey(window->rkey);
	bind.bind_mw.bind_info =
		(struct ibv_mw_bind_info){ side->mr, (uintptr_t)side->buffer, 64, REMOTE_ACCESS };
	assert_int_equal(ibv_post_send(side->qp, &bind, &bad), 0);
	expect(side, IBV_WC_SUCCESS);
	return bind.bind_mw.rkey;
}

/* Two elements, the second of which starts in one packet and ends in the next. */
static void write_gathered(struct pair *pair, struct contact peer)
{
	uint8_t *buffer = pair->a.buffer;
	struct ibv_sge sges[] = { { (uintptr_t)buffer, 255, pair->a.mr->lkey },
				  { (uintptr_t)buffer + 1000, 3, pair->a.mr->lkey } };
	struct work work;

	buffer[1000] = 1;
	buffer[1001] = 2;
	buffer[1002] = 3;
	work_init(&work, &pair->a, peer, IBV_WR_RDMA_WRITE_WITH_IMM, 0);
	work.wr.sg_list = sges;
	work.wr.num_sge = 2;
	work.wr.imm_data = htobe32(11);
	send_to(pair, &work);
}

static void connected(void **state)
{
	struct pair *pair = *state;
	struct ibv_mw *window;
	struct contact peer;
	struct work work;

	pair_open(pair, (struct side_options){});
	pair->a.attr.path_mtu = pair->b.attr.path_mtu = IBV_MTU_256;
	pair->a.attr.sq_psn = pair->b.attr.rq_psn = 0xffffff;
	pair_connect(pair);
	peer = side_contact(&pair->b);
	window = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_2);

	work_init(&work, &pair->a, peer, IBV_WR_SEND_WITH_INV, 512);
	work.wr.invalidate_rkey = bind_window(&pair->b, window);
	send_to(pair, &work);
	write_gathered(pair, peer);
	work_init(&work, &pair->a, peer, IBV_WR_SEND_WITH_IMM, 0);
	work.wr.imm_data = htobe32(12);
	send_to(pair, &work);

	*(uint64_t *)pair->b.buffer = 13;
	work_init(&work, &pair->a, peer, IBV_WR_ATOMIC_CMP_AND_SWP, 8);
	work.wr.wr.atomic.compare_add = 14;
	work.wr.wr.atomic.swap = 15;
	send_to(pair, &work);
	assert_int_equal(ibv_dealloc_mw(window), 0);
}

static void multicast(void **state)
{
	struct ibv_ah_attr group = {
		.grh.dgid.raw = { 0xff, 0x12 }, .dlid = 0xc001, .is_global = 1, .port_num = 1
	};
	struct pair *pair = *state;
	struct work work;

	pair_open(pair, (struct side_options){ .type = IBV_QPT_UD });
	pair_connect(pair);
	work_init(&work, &pair->a, side_contact(&pair->b), IBV_WR_SEND_WITH_IMM, 5);
	work.wr.imm_data = htobe32(16);
	work.wr.wr.ud.ah = ibv_create_ah(pair->a.pd, &group);
	work.wr.wr.ud.remote_qpn = 0xffffff;
	send_to(pair, &work);
	assert_int_equal(ibv_destroy_ah(work.wr.wr.ud.ah), 0);
}

static void replace_qp(struct side *side, struct ibv_qp_init_attr_ex init)
{
	assert_int_equal(ibv_destroy_qp(side->qp), 0);
	side->qp = ibv_create_qp_ex(side->context, &init);
	assert_non_null(side->qp);
}

/* Both halves are connected with RC's masks, as perftest does it. */
static void xrc(void **state)
{
	struct ibv_xrcd_init_attr domain = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					     O_CREAT };
	struct ibv_srq_init_attr_ex queue = {
		.attr = { 1, 1, 0 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_XRCD |
			     IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = IBV_SRQT_XRC,
	};
	struct pair *pair = *state;
	struct side *a = &pair->a, *b = &pair->b;
	struct work work;

	pair_open(pair, (struct side_options){});
	queue.pd = b->pd;
	queue.cq = b->cq;
	queue.xrcd = ibv_open_xrcd(b->context, &domain);
	assert_non_null(queue.xrcd);
	b->srq = ibv_create_srq_ex(b->context, &queue);
	assert_non_null(b->srq);
	replace_qp(a, (struct ibv_qp_init_attr_ex){ .send_cq = a->cq,
						    .cap = { .max_send_wr = 1, .max_send_sge = 1 },
						    .qp_type = IBV_QPT_XRC_SEND,
						    .comp_mask = IBV_QP_INIT_ATTR_PD,
						    .pd = a->pd });
	replace_qp(b, (struct ibv_qp_init_attr_ex){ .qp_type = IBV_QPT_XRC_RECV,
						    .comp_mask = IBV_QP_INIT_ATTR_XRCD,
						    .xrcd = queue.xrcd });
	pair_connect(pair);

	work_init(&work, a, side_contact(b), IBV_WR_RDMA_WRITE, 10);
	assert_int_equal(ibv_get_srq_num(b->srq, &work.wr.qp_type.xrc.remote_srqn), 0);
	send_to(pair, &work);
}

int main(void)
{
	const struct CMUnitTest tests[] = { OWN_PAIR_TEST(connected), OWN_PAIR_TEST(multicast),
					    OWN_PAIR_TEST(xrc) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
