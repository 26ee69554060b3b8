/* Objects that are made through hca/ alone. The test is both the daemon and the program. */
#pragma once

#include "sm_fixture.h"

#include "hca/mr.h"
#include "hca/process.h"
#include "hca/qp.h"
#include "shm/process.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SIDE_ENTRIES 128
#define SIDE_BYTES (96 * PAGE_BYTES)
#define SIDE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

/* One host's context, with one of each thing. */
struct side {
	struct side_memory {
		u8 cq[4 * PAGE_BYTES], qp[3 * PAGE_BYTES], data[SIDE_BYTES];
		__be32 cq_doorbell[2], qp_doorbell[2];
	} * memory;
	struct hca_context context;
	struct hca_cmd cmd; /* the latest */
	struct hca_pd *pd;
	struct hca_mr *mr;
	struct hca_cq *cq;
	struct hca_qp *qp;
	struct ibv_qp_attr attr; /* what it will be connected with */
};

static inline struct hca_cmd *command(struct side *side)
{
	side->cmd = (struct hca_cmd){
		.context = &side->context,
		.process = self.number,
		.range = REQUEST_RANGE_GOOD,
	};
	return &side->cmd;
}

/* Two hosts on a switch. */
static inline int start_hosts(void **state)
{
	make_two_levels(1, 2, 0, 0);
	fabric()->options.memlock = UINT64_MAX;
	start_sm();
	objects()->epoch = 1;
	self.process = process_create(NO_HOST, getpid(), gettid());
	self.number = self.process->number;
	report_sink = report_dispatch;
	return 0;
}

static inline struct hca_qp_attr qp_attr_of(const struct side *side, enum qp_type type)
{
	return (struct hca_qp_attr){
		.type = type,
		.pd = side->pd,
		.send_cq = side->cq,
		.recv_cq = side->cq,
		.cap = { SIDE_ENTRIES, SIDE_ENTRIES, 1, 1, 0 },
		.address = (uintptr_t)side->memory->qp,
		.doorbell = (uintptr_t)side->memory->qp_doorbell,
		.rq_entries = SIDE_ENTRIES,
		.rq_stride_shift = 4,
		.sq_wqebbs = SIDE_ENTRIES,
		.scatter_to_cqe = 32,
	};
}

static inline void side_open(struct side *side, unsigned int host, enum qp_type type)
{
	struct side_memory *memory =
		aligned_alloc(PAGE_BYTES, align_up(sizeof(*memory), PAGE_BYTES));
	struct hca_cq_attr cq = {
		.buffer = { (uintptr_t)memory->cq, 2 * SIDE_ENTRIES - 1, 64 },
		.doorbell = (uintptr_t)memory->cq_doorbell,
	};
	struct hca_mr_attr mr = { .address = (uintptr_t)memory->data,
				  .length = sizeof(memory->data),
				  .iova = (uintptr_t)memory->data,
				  .access = IBV_ACCESS_LOCAL_WRITE | SIDE_ACCESS };
	struct hca_qp_attr qp;

	side->memory = memset(memory, 0, sizeof(*memory));
	hca_context_init(&side->context, node_at(host));
	assert_int_equal(hca_alloc_pd(command(side), &side->pd), 0);
	mr.pd = side->pd;
	assert_int_equal(hca_reg_mr(command(side), &mr, &side->mr), 0);
	assert_int_equal(hca_create_cq(command(side), &cq, &side->cq), 0);
	qp = qp_attr_of(side, type);
	assert_int_equal(hca_create_qp(command(side), &qp, &side->qp), 0);
	side->attr = (struct ibv_qp_attr){
		.port_num = 1,
		.qp_access_flags = SIDE_ACCESS,
		.path_mtu = IBV_MTU_1024,
		.max_dest_rd_atomic = 16,
		.max_rd_atomic = 16,
		.min_rnr_timer = 12,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
}

static inline void side_close(struct side *side)
{
	hca_context_close(&side->context);
	free(side->memory);
}

/* Takes an RC or UC QP one step from RESET towards RTS. */
static inline int side_step(struct side *side, const struct side *peer, enum ibv_qp_state to)
{
	static const u32 masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	u32 reliable = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER |
		       (masks[IBV_QPS_RTS] & ~IBV_QP_SQ_PSN);
	u32 mask = masks[to] & ~(side->qp->qp->type == QP_UC ? reliable : 0);

	side->attr.qp_state = to;
	side->attr.ah_attr.dlid = node_port(peer->context.adapter, 1)->lid;
	side->attr.ah_attr.port_num = 1;
	side->attr.dest_qp_num = peer->qp->qp->number;
	return hca_modify_qp(command(side), side->qp, &side->attr, IBV_QP_STATE | mask);
}

static inline void sides_connect(struct side *a, struct side *b)
{
	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		assert_int_equal(side_step(a, b, to), 0);
		assert_int_equal(side_step(b, a, to), 0);
	}
}
