/* XRC, DC and multicast. */
#include "lib/child.h"

#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <stdio.h>

#define DC_KEY 0xabcdef0123

static struct ibv_xrcd *open_domain(struct ibv_context *context, FILE *file, int flags)
{
	struct ibv_xrcd_init_attr init = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
					   fileno(file), flags };

	return ibv_open_xrcd(context, &init);
}

static uint32_t create_xrc_srq(struct side *side, struct ibv_xrcd *xrcd)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { 8, 1, 0 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = side->pd,
		.xrcd = xrcd,
		.cq = side->cq,
	};
	uint32_t number;

	side->srq = ibv_create_srq_ex(side->context, &init);
	assert_non_null(side->srq);
	assert_int_equal(ibv_get_srq_num(side->srq, &number), 0);
	return number;
}

/* Makes the target QP and an SRQ, takes one message, and leaves. */
static void own_target(int socket, void *file)
{
	struct ibv_qp_init_attr_ex init = { .qp_type = IBV_QPT_XRC_RECV,
					    .comp_mask = IBV_QP_INIT_ATTR_XRCD };
	struct side side;

	side_open(&side, (struct side_options){ .adapter = 1 });
	init.xrcd = open_domain(side.context, file, O_CREAT);
	side.qp = ibv_create_qp_ex(side.context, &init);
	meet(socket, &side);
	tell(socket, create_xrc_srq(&side, init.xrcd));
	post_receive(&side, 0, 0, 100);
	assert_int_equal(expect(&side, IBV_WC_SUCCESS).byte_len, 11);
}

static void send_to_srq(struct side *from, uint32_t srq, uint32_t length, enum ibv_wc_status status)
{
	struct work work;

	work_init(&work, from, (struct contact){}, IBV_WR_SEND, length);
	work.wr.qp_type.xrc.remote_srqn = srq;
	work_post(from, &work);
	expect(from, status);
}

static void an_xrc_target_serves_two_processes_and_outlives_its_creator(void **state)
{
	struct ibv_qp_open_attr open = { .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
						      IBV_QP_OPEN_ATTR_TYPE,
					 .qp_type = IBV_QPT_XRC_RECV };
	struct pair *pair = *state;
	FILE *file = tmpfile();
	uint32_t theirs, ours;
	struct child creator;
	struct ibv_qp *opened;

	side_open(&pair->a, (struct side_options){ .type = IBV_QPT_XRC_SEND });
	side_open(&pair->b, (struct side_options){ .adapter = 1 });
	assert_null(open_domain(pair->b.context, file, 0));
	creator = child_start(own_target, file);
	open.qp_num = meet(creator.socket, &pair->a).qpn;
	theirs = hear(creator.socket);
	open.xrcd = open_domain(pair->b.context, file, 0);
	opened = ibv_open_qp(pair->b.context, &open);
	assert_non_null(opened);
	ours = create_xrc_srq(&pair->b, open.xrcd);

	send_to_srq(&pair->a, theirs, 11, IBV_WC_SUCCESS);
	child_finish(creator);
	post_receive(&pair->b, 0, 0, 100);
	send_to_srq(&pair->a, ours, 22, IBV_WC_SUCCESS);
	assert_int_equal(expect(&pair->b, IBV_WC_SUCCESS).byte_len, 22);
	send_to_srq(&pair->a, ours + 1000, 1, IBV_WC_REM_INV_REQ_ERR);
	assert_ptr_equal(expect_event(pair->b.context, IBV_EVENT_QP_REQ_ERR).element.qp, opened);

	assert_int_equal(ibv_close_xrcd(open.xrcd), EBUSY);
	/* libmlx5 crashes if asked to destroy a QP that was opened, so the context goes whole. */
	assert_int_equal(ibv_close_device(pair->b.context), 0);
	pair->b.context = NULL;
	fclose(file);
}

static void modify(struct side *side, enum ibv_qp_state state, int mask)
{
	side->attr.qp_state = state;
	assert_int_equal(ibv_modify_qp(side->qp, &side->attr, IBV_QP_STATE | mask), 0);
}

static void make_dc(struct side *side, enum mlx5dv_dc_type type)
{
	bool target = type == MLX5DV_DCTYPE_DCT;
	struct mlx5dv_qp_init_attr dc = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
					  .dc_init_attr = { type, { .dct_access_key = DC_KEY } } };
	struct ibv_qp_init_attr_ex init = {
		.send_cq = side->cq,
		.recv_cq = side->cq,
		.srq = target ? side->srq : NULL,
		.cap = { .max_send_wr = 8, .max_send_sge = 1 },
		.qp_type = IBV_QPT_DRIVER,
		.comp_mask = IBV_QP_INIT_ATTR_PD | (target ? 0 : IBV_QP_INIT_ATTR_SEND_OPS_FLAGS),
		.pd = side->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_READ,
	};

	ibv_destroy_qp(side->qp);
	side->qp = mlx5dv_create_qp(side->context, &init, &dc);
	assert_non_null(side->qp);
	modify(side, IBV_QPS_INIT,
	       IBV_QP_PKEY_INDEX | IBV_QP_PORT | (target ? IBV_QP_ACCESS_FLAGS : 0));
	modify(side, IBV_QPS_RTR,
	       IBV_QP_AV | IBV_QP_PATH_MTU | (target ? IBV_QP_MIN_RNR_TIMER : 0));
	if (!target)
		modify(side, IBV_QPS_RTS,
		       IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			       IBV_QP_MAX_QP_RD_ATOMIC);
}

static void post_dc(struct side *from, const struct side *to, bool read, uint64_t key)
{
	struct contact peer = side_contact(to);
	struct ibv_ah_attr address = port_address_vector(peer.port);
	struct ibv_ah *ah = ibv_create_ah(from->pd, &address);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(from->qp);

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	if (read)
		ibv_wr_rdma_read(qp, peer.rkey, peer.address);
	else
		ibv_wr_send(qp);
	mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), ah, peer.qpn, key);
	ibv_wr_set_sge(qp, from->mr->lkey, (uintptr_t)from->buffer, 5000);
	assert_int_equal(ibv_wr_complete(qp), 0);
	ibv_destroy_ah(ah);
}

static void one_dci_reaches_many_targets_and_a_wrong_key_fails_only_itself(void **state)
{
	struct pair *pair = *state;
	struct side near;
	uint64_t connects;

	pair_open(pair, (struct side_options){ .with_srq = true });
	connects = read_counter(&pair->b, "hw_counters/rx_dct_connect");
	side_open(&near, (struct side_options){ .with_srq = true });
	make_dc(&pair->a, MLX5DV_DCTYPE_DCI);
	make_dc(&pair->b, MLX5DV_DCTYPE_DCT);
	make_dc(&near, MLX5DV_DCTYPE_DCT);

	fill_pattern(near.buffer, 5000, 3);
	post_dc(&pair->a, &near, true, DC_KEY);
	expect(&pair->a, IBV_WC_SUCCESS);
	post_receive(&pair->b, 0, 0, 5000);
	post_dc(&pair->a, &pair->b, false, DC_KEY);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_int_equal(expect(&pair->b, IBV_WC_SUCCESS).src_qp, pair->a.qp->qp_num);
	assert_true(has_pattern(pair->b.buffer, 5000, 3));
	assert_int_equal(read_counter(&pair->b, "hw_counters/rx_dct_connect"), connects + 1);

	post_dc(&pair->a, &pair->b, false, DC_KEY + 1);
	expect(&pair->a, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(side_state(&pair->b), IBV_QPS_RTR);
	side_close(&near);
}

/* With no join the switch forwards nothing, but the adapter still loops the datagram back. */
static void multicast_reaches_the_attached_qps_of_the_senders_own_adapter(void **state)
{
	const union ibv_gid ipv4_group = { .raw = { [10] = 0xff, 0xff, 239, 0, 0, 7 } };
	union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 7 } };
	struct contact everyone = { .qpn = 0xffffff, .port.lid = 0xc123 };
	struct pair *pair = *state;

	side_open(&pair->a, (struct side_options){ .type = IBV_QPT_UD });
	side_open(&pair->b, (struct side_options){ .type = IBV_QPT_UD });
	if (is_ethernet(pair->a.context))
		group = ipv4_group;
	pair->a.attr.ah_attr.is_global = 1;
	pair->a.attr.ah_attr.grh.dgid = group;
	pair->b.attr.ah_attr = pair->a.attr.ah_attr;
	side_connect(&pair->a, everyone);
	side_connect(&pair->b, everyone);
	if (!is_ethernet(pair->b.context))
		assert_int_equal(ibv_attach_mcast(pair->b.qp, &group, 5), EINVAL);
	assert_int_equal(ibv_attach_mcast(pair->b.qp, &group, everyone.port.lid), 0);
	assert_int_equal(ibv_destroy_qp(pair->b.qp), EBUSY);

	for (int attached = 1; attached >= 0; attached--) {
		post_receive(&pair->b, 0, 0, 100);
		post(&pair->a, everyone, IBV_WR_SEND, 60);
		expect(&pair->a, IBV_WC_SUCCESS);
		if (attached)
			assert_true(expect(&pair->b, IBV_WC_SUCCESS).wc_flags & IBV_WC_GRH);
		expect_nothing(&pair->b);
		assert_int_equal(ibv_detach_mcast(pair->b.qp, &group, everyone.port.lid),
				 attached ? 0 : EINVAL);
	}
}

#define GROUPS 24

static union ibv_gid group_gid(int index)
{
	return (union ibv_gid){ .raw = { 0xff, 0x12, [15] = index } };
}

static void send_to_group(struct side *from, int index)
{
	struct ibv_ah_attr address = {
		.grh.dgid = group_gid(index), .dlid = 0xc000, .is_global = 1, .port_num = 1
	};
	struct work work;

	work_init(&work, from, (struct contact){ .qpn = 0xffffff }, IBV_WR_SEND, 8);
	work.wr.wr.ud.ah = ibv_create_ah(from->pd, &address);
	work_post(from, &work);
	expect(from, IBV_WC_SUCCESS);
	assert_int_equal(ibv_destroy_ah(work.wr.wr.ud.ah), 0);
}

/* The attachments grow and dwindle by turns. */
static void multicast_follows_any_order_of_attaching_and_detaching(void **state)
{
	unsigned short seed[3] = { 1, 2, 3 };
	struct pair *pair = *state;
	struct side *sides[] = { &pair->a, &pair->b }, sender;
	bool attached[2][GROUPS] = {};

	side_open(&sender, (struct side_options){ .type = IBV_QPT_UD });
	side_connect(&sender, side_contact(&sender));
	for (int i = 0; i < 2; i++) {
		side_open(sides[i], (struct side_options){ .type = IBV_QPT_UD });
		side_connect(sides[i], side_contact(&sender));
		post_receive(sides[i], 0, 0, 100);
	}
	for (int step = 0; step < 1200; step++) {
		int who = nrand48(seed) % 2, index = nrand48(seed) % GROUPS;
		bool attach = (nrand48(seed) % 16 == 0) == step / 200 % 2;
		union ibv_gid gid = group_gid(index);

		assert_int_equal((attach ? ibv_attach_mcast : ibv_detach_mcast)(sides[who]->qp,
										&gid, 0xc000),
				 attach || attached[who][index] ? 0 : EINVAL);
		attached[who][index] = attach;

		index = nrand48(seed) % GROUPS;
		send_to_group(&sender, index);
		for (int i = 0; i < 2; i++) {
			if (attached[i][index]) {
				expect(sides[i], IBV_WC_SUCCESS);
				post_receive(sides[i], 0, 0, 100);
			}
			expect_nothing(sides[i]);
		}
	}
	for (int i = 0; i < 2 * GROUPS; i++) {
		union ibv_gid gid = group_gid(i / 2);

		if (attached[i % 2][i / 2])
			assert_int_equal(ibv_detach_mcast(sides[i % 2]->qp, &gid, 0xc000), 0);
	}
	side_close(&sender);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(an_xrc_target_serves_two_processes_and_outlives_its_creator),
		OWN_PAIR_TEST(one_dci_reaches_many_targets_and_a_wrong_key_fails_only_itself),
		OWN_PAIR_TEST(multicast_reaches_the_attached_qps_of_the_senders_own_adapter),
		OWN_PAIR_TEST(multicast_follows_any_order_of_attaching_and_detaching),
	};

	setenv("MLX5_DEBUG_FILE", "/dev/null", 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
