/*
 * The adapter as a whole, as Linux 6.12 shows it. Each test names the function, under
 * drivers/infiniband, that it follows.
 */
#include "lib/refusal.h"

#include <infiniband/mlx5dv.h>
#include <rdma/ib_user_verbs.h>
#include <time.h>
#include <unistd.h>

/* hw/mlx5/main.c: mlx5_ib_query_device(), mlx5_ib_calc_max_qp_wr(), mlx5_query_hca_port() */
static void the_limits_are_a_connectx_5s(void **state)
{
	struct ibv_context *context = ((struct pair *)*state)->a.context;
	struct ibv_device_attr_ex ex;
	const struct ibv_device_attr *attr = &ex.orig_attr;
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_device_ex(context, NULL, &ex), 0);
	assert_int_equal(attr->max_qp, 262144);
	assert_int_equal(attr->max_qp_wr, 8192);
	assert_int_equal(attr->max_cq, 16777216);
	assert_int_equal(attr->max_mr, 16777216);
	assert_int_equal(attr->max_mw, 16777216);
	assert_int_equal(attr->max_pd, 8388608);
	assert_int_equal(attr->max_srq, 8388608);
	assert_int_equal(attr->max_res_rd_atom, 4194304);
	assert_int_equal(attr->max_mcast_grp, 2097152);
	assert_int_equal(attr->max_mcast_qp_attach, 240);
	assert_int_equal(attr->max_total_mcast_qp_attach, 503316480);
	assert_int_equal(ex.tm_caps.max_ops, is_ethernet(context) ? 0 : 32768);
	assert_int_equal(ex.hca_core_clock, 156250);
	assert_int_equal(ibv_query_port(context, 1, &port), 0);
	assert_int_equal(port.max_msg_sz, 1 << 30);
}

/* hw/mlx5/odp.c: internal_fill_odp_caps() */
static void paging_is_offered_for_some_uses(void **state)
{
	const uint32_t xrc = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
			     IBV_ODP_SUPPORT_SRQ_RECV;
	struct ibv_device_attr_ex ex;

	assert_int_equal(ibv_query_device_ex(((struct pair *)*state)->a.context, NULL, &ex), 0);
	assert_int_equal(ex.odp_caps.per_transport_caps.rc_odp_caps, xrc | IBV_ODP_SUPPORT_RECV);
	assert_int_equal(ex.odp_caps.per_transport_caps.uc_odp_caps, 0);
	assert_int_equal(ex.odp_caps.per_transport_caps.ud_odp_caps, IBV_ODP_SUPPORT_SEND);
	assert_int_equal(ex.xrc_odp_caps, xrc);
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* hw/mlx5/main.c: mlx5_ib_mmap_clock_info_page() */
static void cycles_convert_to_the_time_of_day(void **state)
{
	struct ibv_context *context = ((struct pair *)*state)->a.context;
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	uint64_t before = read_clock(CLOCK_MONOTONIC), cycles, time, second;
	struct mlx5dv_clock_info info;

	assert_int_equal(ibv_query_rt_values_ex(context, &values), 0);
	cycles = values.raw_clock.tv_nsec;
	assert_in_range(cycles, before * 5 / 32, read_clock(CLOCK_MONOTONIC) * 5 / 32);

	assert_int_equal(mlx5dv_get_clock_info(context, &info), 0);
	time = mlx5dv_ts_to_ns(&info, cycles);
	second = mlx5dv_ts_to_ns(&info, cycles + 156250000) - time;
	assert_in_range(second, 1000000000 - 10, 1000000000 + 10);
	assert_in_range(read_clock(CLOCK_REALTIME) + second, time, time + 60 * second);
}

/* core/rdma_core.c: lookup_get_idr_uobject(), rdma_lookup_get_uobject() */
static void an_unknown_handle_is_enoent_and_one_of_another_type_einval(void **state)
{
	struct pair *pair = *state;
	struct side *side = &pair->a;
	struct ibv_qp_init_attr init = { .send_cq = side->cq,
					 .recv_cq = side->cq,
					 .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };
	uint32_t pd = side->pd->handle, qp = side->qp->handle, mr = side->mr->handle;

	side->pd->handle = side->qp->handle = side->mr->handle = pair->b.pd->handle;
	assert_int_equal(ibv_dealloc_pd(side->pd), ENOENT);
	assert_refused(ibv_reg_mr(side->pd, side->buffer, 1, 0), ENOENT);
	assert_refused(ibv_alloc_mw(side->pd, IBV_MW_TYPE_1), ENOENT);
	assert_refused(ibv_create_qp(side->pd, &init), ENOENT);
	assert_int_equal(ibv_modify_qp(side->qp, &side->attr, IBV_QP_STATE), ENOENT);
	assert_int_equal(ibv_dereg_mr(side->mr), ENOENT);

	side->pd->handle = mr;
	assert_int_equal(ibv_dealloc_pd(side->pd), EINVAL);
	side->pd->handle = pd;
	side->qp->handle = qp;
	side->mr->handle = mr;
}

/* core/rdma_core.c: lookup_get_fd_uobject() */
static void a_channel_serves_only_its_own_context(void **state)
{
	struct pair *pair = *state;
	struct ibv_context *other = open_adapter(0);
	struct ibv_comp_channel *channel = ibv_create_comp_channel(other);

	assert_refused(ibv_create_cq(pair->a.context, 1, NULL, channel, 0), EBADF);
	assert_int_equal(ibv_destroy_comp_channel(channel) | ibv_close_device(other), 0);
}

static void write_a_command(int socket, void *context)
{
	struct ib_uverbs_cmd_hdr header = { IB_USER_VERBS_CMD_ALLOC_PD, 2, 0 };

	assert_int_equal(write(((struct ibv_context *)context)->cmd_fd, &header, sizeof(header)),
			 -1);
	assert_int_equal(errno, EACCES);
}

/* core/uverbs_main.c: ib_uverbs_write() */
static void a_child_may_not_write_to_its_parents_context(void **state)
{
	child_finish(child_start(write_a_command, ((struct pair *)*state)->a.context));
}

/* hw/mlx5/main.c: mlx5_ib_mcg_attach() */
static void a_group_takes_240_qps_of_an_adapter(void **state)
{
	const union ibv_gid group = { .raw = { 0xff, 1 } }, other = { .raw = { 0xff, 2 } };
	struct side *side = &((struct pair *)*state)->a;
	struct ibv_qp *qps[240];

	side_open(side, (struct side_options){ .type = IBV_QPT_UD, .depth = 1 });
	for (int i = 0; i < 240; i++) {
		qps[i] = side_create_qp(side);
		assert_int_equal(ibv_attach_mcast(qps[i], &group, 0xc000), 0);
	}
	assert_int_equal(ibv_attach_mcast(side->qp, &group, 0xc001), ENOMEM);
	assert_int_equal(ibv_attach_mcast(side->qp, &other, 0xc000), 0);
	assert_int_equal(ibv_detach_mcast(side->qp, &other, 0xc000), 0);
	for (int i = 0; i < 240; i++) {
		assert_int_equal(ibv_detach_mcast(qps[i], &group, 0xc000) | ibv_destroy_qp(qps[i]),
				 0);
		assert_int_equal(ibv_attach_mcast(side->qp, &group, 0xc000), 0);
		assert_int_equal(ibv_detach_mcast(side->qp, &group, 0xc000), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(the_limits_are_a_connectx_5s),
		PAIR_TEST(paging_is_offered_for_some_uses),
		PAIR_TEST(cycles_convert_to_the_time_of_day),
		PAIR_TEST(an_unknown_handle_is_enoent_and_one_of_another_type_einval),
		PAIR_TEST(a_channel_serves_only_its_own_context),
		PAIR_TEST(a_child_may_not_write_to_its_parents_context),
		OWN_PAIR_TEST(a_group_takes_240_qps_of_an_adapter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
