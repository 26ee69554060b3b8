#include "side.h"

#include <sys/mman.h>

#define PSN 0xfffff0

struct ibv_context *open_adapter(int index)
{
	int count;
	struct ibv_device **devices = ibv_get_device_list(&count);
	struct ibv_context *context = NULL;
	char name[16] = "mlx5_0";

	assert_non_null(devices);
	name[5] += index;
	for (int i = 0; i < count; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), name))
			context = ibv_open_device(devices[i]);
	ibv_free_device_list(devices);
	assert_non_null(context);
	/* The analyser does not know that a failed assertion ends the test. */
	if (!context)
		abort();
	return context;
}

void require_infiniband(void)
{
	struct ibv_context *context = open_adapter(0);
	bool skips = is_ethernet(context);

	assert_int_equal(ibv_close_device(context), 0);
	if (skips)
		skip();
}

struct ibv_qp *side_create_qp(const struct side *side)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = side->cq,
		.recv_cq = side->cq,
		.srq = side->srq,
		.cap = { side->options.depth, side->options.depth, 4, side->options.receive_sges,
			 128 },
		.qp_type = side->options.type,
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (side->options.send_ops ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = side->pd,
		.send_ops_flags = side->options.send_ops,
	};
	struct ibv_qp *qp;

	if (init.qp_type == IBV_QPT_XRC_SEND)
		init.cap.max_recv_wr = 0;
	qp = ibv_create_qp_ex(side->context, &init);
	assert_non_null(qp);
	return qp;
}

static void create_queues(struct side *side)
{
	struct ibv_srq_init_attr srq = { .attr = { side->options.depth, 4, 0 } };

	if (side->options.with_channel) {
		side->channel = ibv_create_comp_channel(side->context);
		assert_non_null(side->channel);
	}
	side->cq = ibv_create_cq(side->context, side->options.cq_size, side, side->channel, 0);
	assert_non_null(side->cq);
	if (side->options.with_srq) {
		side->srq = ibv_create_srq(side->pd, &srq);
		assert_non_null(side->srq);
	}
	side->qp = side_create_qp(side);
}

/* The PSNs start just short of their wrap. The timeout is 4 ms, for tests that wait it out. */
void side_open_device(struct side *side, struct ibv_context *context, struct side_options options)
{
	struct port_address own;

	options.type = options.type ?: IBV_QPT_RC;
	options.depth = options.depth ?: 64;
	options.receive_sges = options.receive_sges ?: 4;
	options.cq_size = options.cq_size ?: 4 * options.depth;
	*side = (struct side){
		.context = context,
		.buffer = mmap(NULL, SIDE_BYTES, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		.options = options,
		.attr = { .path_mtu = IBV_MTU_1024,
			  .qkey = SIDE_QKEY,
			  .rq_psn = PSN,
			  .sq_psn = PSN,
			  .qp_access_flags = REMOTE_ACCESS,
			  .ah_attr.port_num = 1,
			  .max_rd_atomic = 16,
			  .max_dest_rd_atomic = 16,
			  .min_rnr_timer = 1,
			  .port_num = 1,
			  .timeout = 10,
			  .retry_cnt = 7,
			  .rnr_retry = 7 },
	};
	/* Ethernet has no address that stands for nobody. */
	if (is_ethernet(side->context)) {
		assert_int_equal(port_address_query(side->context, &own), 0);
		port_address_aim(&side->attr.ah_attr, own);
	}
	side->pd = ibv_alloc_pd(side->context);
	assert_non_null(side->pd);
	side->mr = ibv_reg_mr(side->pd, side->buffer, SIDE_BYTES, FULL_ACCESS);
	assert_non_null(side->mr);
	create_queues(side);
}

void side_open(struct side *side, struct side_options options)
{
	side_open_device(side, open_adapter(options.adapter), options);
}

void side_close(struct side *side)
{
	if (!side->context)
		return;
	assert_int_equal(side->ah ? ibv_destroy_ah(side->ah) : 0, 0);
	assert_int_equal(side->qp ? ibv_destroy_qp(side->qp) : 0, 0);
	assert_int_equal(side->srq ? ibv_destroy_srq(side->srq) : 0, 0);
	assert_int_equal(side->cq ? ibv_destroy_cq(side->cq) : 0, 0);
	assert_int_equal(side->channel ? ibv_destroy_comp_channel(side->channel) : 0, 0);
	assert_int_equal(side->mr ? ibv_dereg_mr(side->mr) : 0, 0);
	assert_int_equal(ibv_dealloc_pd(side->pd), 0);
	assert_int_equal(ibv_close_device(side->context), 0);
	munmap(side->buffer, SIDE_BYTES);
	*side = (struct side){};
}

struct contact side_contact(const struct side *side)
{
	struct contact contact = { (uintptr_t)side->buffer, side->mr->rkey, side->qp->qp_num, {} };

	assert_int_equal(port_address_query(side->context, &contact.port), 0);
	return contact;
}

static int attributes_for(enum ibv_qp_type type, enum ibv_qp_state state)
{
	bool reliable = type != IBV_QPT_UD && type != IBV_QPT_UC;

	if (state == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_RTS)
		return IBV_QP_SQ_PSN |
		       (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
					   IBV_QP_MAX_QP_RD_ATOMIC :
				   0);
	if (type == IBV_QPT_UD)
		return 0;
	return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
	       (reliable && type != IBV_QPT_XRC_SEND ?
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER :
			0);
}

void side_connect_until(struct side *side, struct contact peer, enum ibv_qp_state state)
{
	struct ibv_qp_attr *attr = &side->attr;

	attr->dest_qp_num = peer.qpn;
	port_address_aim(&attr->ah_attr, peer.port);
	for (attr->qp_state = side->qp->state + 1; attr->qp_state <= state; attr->qp_state++)
		assert_int_equal(ibv_modify_qp(side->qp, attr,
					       IBV_QP_STATE | attributes_for(side->qp->qp_type,
									     attr->qp_state)),
				 0);
	if (side->qp->qp_type == IBV_QPT_UD && !side->ah) {
		side->ah = ibv_create_ah(side->pd, &attr->ah_attr);
		assert_non_null(side->ah);
	}
}

void side_connect(struct side *side, struct contact peer)
{
	side_connect_until(side, peer, IBV_QPS_RTS);
}

enum ibv_qp_state side_state(const struct side *side)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(side->qp, &attr, IBV_QP_STATE, &init), 0);
	return attr.qp_state;
}

void side_set_state(struct side *side, enum ibv_qp_state state)
{
	assert_int_equal(
		ibv_modify_qp(side->qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE),
		0);
}

void pair_open(struct pair *pair, struct side_options options)
{
	side_open(&pair->a, options);
	options.adapter = 1;
	side_open(&pair->b, options);
}

void pair_connect(struct pair *pair)
{
	side_connect(&pair->a, side_contact(&pair->b));
	side_connect(&pair->b, side_contact(&pair->a));
}

void pair_close(struct pair *pair)
{
	side_close(&pair->a);
	side_close(&pair->b);
}

int pair_setup_empty(void **state)
{
	*state = calloc(1, sizeof(struct pair));
	return !*state;
}

int pair_setup(void **state)
{
	if (pair_setup_empty(state))
		return 1;
	pair_open(*state, (struct side_options){});
	pair_connect(*state);
	return 0;
}

int pair_teardown(void **state)
{
	pair_close(*state);
	free(*state);
	return 0;
}
