/*
 * What Linux 6.12 refuses of a QP, and what it tells of one. Each test names the function, under
 * drivers/infiniband, that it follows.
 */
#include "lib/refusal.h"

#include <infiniband/mlx5dv.h>
#include <linux/capability.h>

#define TO_INIT (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define TO_RTR                                                                          \
	(IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | \
	 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)

static int modify(struct side *side, enum ibv_qp_state state, int mask)
{
	side->attr.qp_state = state;
	return ibv_modify_qp(side->qp, &side->attr, mask);
}

static struct ibv_qp_attr query(const struct side *side)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(side->qp, &attr, IBV_QP_STATE, &init), 0);
	return attr;
}

/* hw/mlx5/qp.c: __mlx5_ib_modify_qp(), whose table has no command for it */
static void there_is_no_way_to_sqd(void **state)
{
	struct side *side = &((struct pair *)*state)->a;

	assert_int_equal(modify(side, IBV_QPS_SQD, IBV_QP_STATE), EINVAL);
	assert_int_equal(side_state(side), IBV_QPS_RTS);
	assert_true(has_record("bad-transition", "cannot move a QP to SQD"));
}

static void stop_send_queue(struct pair *pair)
{
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 4097);
	expect(&pair->a, IBV_WC_LOC_LEN_ERR);
}

/* hw/mlx5/qp.c: mlx5_ib_modify_qp(), which starts from qp->state */
static void leaving_sqe_needs_a_query_or_the_current_state(void **state)
{
	struct pair *pair = *state;

	pair_open(pair, (struct side_options){ .type = IBV_QPT_UD });
	pair_connect(pair);
	stop_send_queue(pair);
	assert_int_equal(modify(&pair->a, IBV_QPS_RTS, IBV_QP_STATE), EINVAL);
	assert_true(has_record("bad-transition", "from RTS to SQE"));
	pair->a.attr.cur_qp_state = IBV_QPS_SQE;
	assert_int_equal(modify(&pair->a, IBV_QPS_RTS, IBV_QP_STATE | IBV_QP_CUR_STATE), 0);
	assert_int_equal(modify(&pair->a, IBV_QPS_RTS, IBV_QP_STATE | IBV_QP_CUR_STATE), EINVAL);

	stop_send_queue(pair);
	assert_int_equal(side_state(&pair->a), IBV_QPS_SQE);
	assert_int_equal(modify(&pair->a, IBV_QPS_RTS, IBV_QP_STATE), 0);
}

static void use_privileges(int socket, void *unused)
{
	struct ibv_qp_init_attr raw = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RAW_PACKET };
	struct side side;

	side_open(&side, (struct side_options){ .type = IBV_QPT_UD });
	side.attr.qkey = 0x80010000;
	if (is_capable(CAP_NET_RAW))
		assert_int_equal(modify(&side, IBV_QPS_INIT, TO_INIT | IBV_QP_QKEY), 0);
	drop_capabilities();
	assert_int_equal(modify(&side, IBV_QPS_INIT, TO_INIT | IBV_QP_QKEY), EPERM);
	side.attr.qkey = 0x7fffffff;
	assert_int_equal(modify(&side, IBV_QPS_INIT, TO_INIT | IBV_QP_QKEY), 0);

	raw.send_cq = raw.recv_cq = side.cq;
	assert_refused(ibv_create_qp(side.pd, &raw), EPERM);
}

/* core/uverbs_cmd.c: modify_qp(), create_qp() */
static void a_controlled_qkey_and_a_raw_qp_need_cap_net_raw(void **state)
{
	child_finish(child_start(use_privileges, NULL));
	assert_true(has_record("controlled-qkey", "0x80010000"));
}

/* hw/mlx5/qp.c: mlx5r_ib_rate() */
static void a_static_rate_is_0_or_from_2_to_23(void **state)
{
	struct side *side = &((struct pair *)*state)->a;

	side_open(side, (struct side_options){});
	for (int rate = 0; rate <= 25; rate++) {
		side_set_state(side, IBV_QPS_RESET);
		side_connect_until(side, side_contact(side), IBV_QPS_INIT);
		side->attr.ah_attr.static_rate = rate;
		assert_int_equal(modify(side, IBV_QPS_RTR, TO_RTR),
				 rate == 1 || rate > 23 ? EINVAL : 0);
	}
}

/* hw/mlx5/qp.c: set_qpc_atomic_flags(), query_qp_attr(), to_rdma_ah_attr() */
static void a_query_shows_what_the_adapter_holds(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct ibv_qp_attr attr;

	side_open(side, (struct side_options){});
	side->attr.max_rd_atomic = side->attr.max_dest_rd_atomic = 0;
	side->attr.ah_attr.grh.hop_limit = 7;
	side_connect(side, side_contact(side));
	attr = query(side);
	assert_int_equal(attr.max_rd_atomic, 1);
	assert_int_equal(attr.max_dest_rd_atomic, 1);
	assert_int_equal(attr.qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
	/* Without a GRH there is none, and on Ethernet the IP route has replaced it. */
	assert_int_equal(attr.ah_attr.grh.hop_limit, is_ethernet(side->context) ? 64 : 0);
}

static struct ibv_qp *create_dc(const struct side *side, enum mlx5dv_dc_type type,
				struct ibv_qp_cap cap)
{
	struct mlx5dv_qp_init_attr dv = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
					  .dc_init_attr.dc_type = type };
	struct ibv_qp_init_attr_ex init = {
		.send_cq = side->cq,
		.recv_cq = side->cq,
		.srq = type == MLX5DV_DCTYPE_DCT ? side->srq : NULL,
		.cap = cap,
		.qp_type = IBV_QPT_DRIVER,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = side->pd,
	};

	return mlx5dv_create_qp(side->context, &init, &dv);
}

/* hw/mlx5/qp.c: check_qp_attr(), modify_dci_qp_is_ok() */
static void a_dci_has_no_receives_and_each_change_names_a_state(void **state)
{
	struct side *side = &((struct pair *)*state)->a, dci;

	side_open(side, (struct side_options){});
	assert_refused(create_dc(side, MLX5DV_DCTYPE_DCI, (struct ibv_qp_cap){ 1, 1, 1, 0, 0 }),
		       EINVAL);
	assert_refused(create_dc(side, MLX5DV_DCTYPE_DCI, (struct ibv_qp_cap){ 1, 0, 1, 1, 0 }),
		       EINVAL);
	dci = *side;
	dci.qp = create_dc(side, MLX5DV_DCTYPE_DCI, (struct ibv_qp_cap){ 1, 0, 1, 0, 0 });
	assert_int_equal(modify(&dci, IBV_QPS_INIT, TO_INIT), 0);
	assert_int_equal(modify(&dci, IBV_QPS_INIT, IBV_QP_PKEY_INDEX), EINVAL);
	assert_int_equal(modify(&dci, IBV_QPS_INIT, IBV_QP_STATE | IBV_QP_PKEY_INDEX), 0);
	assert_int_equal(ibv_destroy_qp(dci.qp), 0);
}

/* hw/mlx5/qp.c: mlx5_ib_dct_query_qp() */
static void a_dct_is_queried_only_in_rtr_and_for_what_it_has(void **state)
{
	struct side *side = &((struct pair *)*state)->a, dct;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	side_open(side, (struct side_options){ .with_srq = true });
	dct = *side;
	dct.qp = create_dc(side, MLX5DV_DCTYPE_DCT, (struct ibv_qp_cap){});
	assert_int_equal(modify(&dct, IBV_QPS_INIT, TO_INIT | IBV_QP_ACCESS_FLAGS), 0);
	assert_int_equal(ibv_query_qp(dct.qp, &attr, IBV_QP_STATE, &init), EINVAL);
	assert_int_equal(modify(&dct, IBV_QPS_RTR,
				IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER),
			 0);
	assert_int_equal(side_state(&dct), IBV_QPS_RTR);
	assert_int_equal(ibv_query_qp(dct.qp, &attr, IBV_QP_CAP, &init), EINVAL);
	assert_int_equal(ibv_destroy_qp(dct.qp), 0);
}

static struct ibv_qp_init_attr_ex small_qp(const struct side *side, enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr_ex){
		.send_cq = side->cq,
		.recv_cq = side->cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS,
		.pd = side->pd,
	};
}

/* hw/mlx5/qp.c: create_user_qp(), qp_has_rq() */
static void an_xrc_sender_has_no_receives(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct ibv_qp_init_attr_ex init = small_qp(side, IBV_QPT_XRC_SEND);

	assert_refused(ibv_create_qp_ex(side->context, &init), EINVAL);
	init.cap.max_recv_wr = 0;
	assert_int_equal(ibv_destroy_qp(ibv_create_qp_ex(side->context, &init)), 0);
}

/* core/uverbs_std_types_qp.c: check_creation_flags() */
static void a_connected_qp_takes_no_creation_flags(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct ibv_qp_init_attr_ex init = small_qp(side, IBV_QPT_RC);

	init.create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB;
	assert_refused(ibv_create_qp_ex(side->context, &init), EINVAL);
	init.qp_type = IBV_QPT_UD;
	assert_int_equal(ibv_destroy_qp(ibv_create_qp_ex(side->context, &init)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(there_is_no_way_to_sqd),
		OWN_PAIR_TEST(leaving_sqe_needs_a_query_or_the_current_state),
		cmocka_unit_test(a_controlled_qkey_and_a_raw_qp_need_cap_net_raw),
		OWN_PAIR_TEST(a_static_rate_is_0_or_from_2_to_23),
		OWN_PAIR_TEST(a_query_shows_what_the_adapter_holds),
		OWN_PAIR_TEST(a_dci_has_no_receives_and_each_change_names_a_state),
		OWN_PAIR_TEST(a_dct_is_queried_only_in_rtr_and_for_what_it_has),
		PAIR_TEST(an_xrc_sender_has_no_receives),
		PAIR_TEST(a_connected_qp_takes_no_creation_flags),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
