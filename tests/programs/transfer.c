#include "transfer.h"

#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTES 5000
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

#define need(condition)                           \
	do {                                      \
		if (!(condition))                 \
			err(1, "%s", #condition); \
	} while (0)

struct transfer {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp[2];
	struct ibv_mr *mr;
	char *source, *target;
	char fill;
};

static void connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer, uint16_t lid)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.qp_access_flags = ACCESS,
		.port_num = 1,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.ah_attr = { .dlid = lid, .port_num = 1 },
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 14,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	need(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	need(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	need(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				    IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
}

struct transfer *transfer_open(void)
{
	struct ibv_qp_init_attr shape = { .cap = { 4, 4, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct transfer *t = calloc(1, sizeof(*t));
	struct ibv_port_attr port;

	need(t && devices && devices[0]);
	t->context = ibv_open_device(devices[0]);
	need(t->context && !ibv_query_port(t->context, 1, &port));
	ibv_free_device_list(devices);
	t->pd = ibv_alloc_pd(t->context);
	t->channel = ibv_create_comp_channel(t->context);
	t->source = calloc(2, BYTES);
	need(t->pd && t->channel && t->source);
	t->target = t->source + BYTES;
	t->mr = ibv_reg_mr(t->pd, t->source, 2 * BYTES, ACCESS);
	t->cq = ibv_create_cq(t->context, 8, NULL, t->channel, 0);
	need(t->mr && t->cq);

	shape.send_cq = shape.recv_cq = t->cq;
	t->qp[0] = ibv_create_qp(t->pd, &shape);
	t->qp[1] = ibv_create_qp(t->pd, &shape);
	need(t->qp[0] && t->qp[1]);
	connect_qp(t->qp[0], t->qp[1], port.lid);
	connect_qp(t->qp[1], t->qp[0], port.lid);
	return t;
}

static void await_completion(struct transfer *t)
{
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	need(!ibv_req_notify_cq(t->cq, 0));
	while (!ibv_poll_cq(t->cq, 1, &wc)) {
		need(!ibv_get_cq_event(t->channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
		need(!ibv_req_notify_cq(t->cq, 0));
	}
	if (wc.status)
		errx(1, "%s", ibv_wc_status_str(wc.status));
}

static void move(struct transfer *t, enum ibv_wr_opcode opcode)
{
	struct ibv_sge source = { (uintptr_t)t->source, BYTES, t->mr->lkey };
	struct ibv_sge target = { (uintptr_t)t->target, BYTES, t->mr->lkey };
	const int reads = opcode == IBV_WR_RDMA_READ;
	struct ibv_recv_wr receive = { .sg_list = &target, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr *bad_send, send = {
		.sg_list = reads ? &target : &source,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { reads ? source.addr : target.addr, t->mr->rkey },
	};

	memset(t->source, ++t->fill, BYTES);
	need(!ibv_post_send(t->qp[0], &send, &bad_send));
	/*
	 * The receive comes late, so that a retry delivers the send, perhaps from another thread.
	 */
	if (opcode == IBV_WR_SEND) {
		need(!ibv_post_recv(t->qp[1], &receive, &bad_receive));
		await_completion(t);
	}
	await_completion(t);
	need(t->target[0] == t->fill && memcmp(t->source, t->target, BYTES) == 0);
}

void transfer_run(struct transfer *t)
{
	move(t, IBV_WR_SEND);
	move(t, IBV_WR_RDMA_WRITE);
	move(t, IBV_WR_RDMA_READ);
}

void transfer_close(struct transfer *t)
{
	need(!ibv_destroy_qp(t->qp[0]) && !ibv_destroy_qp(t->qp[1]) && !ibv_destroy_cq(t->cq));
	need(!ibv_destroy_comp_channel(t->channel) && !ibv_dereg_mr(t->mr));
	need(!ibv_dealloc_pd(t->pd) && !ibv_close_device(t->context));
	free(t->source);
	free(t);
}

void transfer_once(void)
{
	struct transfer *t = transfer_open();

	transfer_run(t);
	transfer_close(t);
	puts("transferred");
	fflush(stdout);
}
