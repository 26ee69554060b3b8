/*
 * A send ping-pong on one QP, while each side has many more that are connected and idle.
 *
 * usage: ibweave run --adapters 2 bench-many-qps QPS
 *
 * Prints the mean one-way latency in microseconds. perftest's latency tests take only one QP.
 */
#include "base/clock.h"

#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define TRIPS 200000
#define DEPTH 512

struct end {
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	u64 word;
	u16 lid;
	int cpu;
} __cacheline;

static void check(bool good, const char *what)
{
	if (good)
		return;
	perror(what);
	exit(EXIT_FAILURE);
}

static void open_end(struct end *end, struct ibv_device *device)
{
	struct ibv_context *context = device ? ibv_open_device(device) : NULL;
	struct ibv_port_attr port;

	check(context && !ibv_query_port(context, 1, &port), "opening an adapter");
	end->lid = port.lid;
	end->pd = ibv_alloc_pd(context);
	end->cq = ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0);
	check(end->pd && end->cq, "ibv_create_cq");
	end->mr = ibv_reg_mr(end->pd, &end->word, sizeof(end->word), IBV_ACCESS_LOCAL_WRITE);
	check(end->mr, "ibv_reg_mr");
}

static void new_qp(struct end *end)
{
	struct ibv_qp_init_attr init = { .send_cq = end->cq,
					 .recv_cq = end->cq,
					 .cap = { DEPTH, DEPTH, 1, 1, 8 },
					 .qp_type = IBV_QPT_RC };

	end->qp = ibv_create_qp(end->pd, &init);
	check(end->qp, "ibv_create_qp");
}

static void connect_qp(struct end *end, const struct end *peer)
{
	static const int masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = { .path_mtu = IBV_MTU_4096,
				    .dest_qp_num = peer->qp->qp_num,
				    .ah_attr = { .dlid = peer->lid, .port_num = 1 },
				    .min_rnr_timer = 1,
				    .port_num = 1,
				    .timeout = 14,
				    .rnr_retry = 7 };

	for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
		attr.qp_state = IBV_QPS_INIT + i;
		check(!ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | masks[i]), "ibv_modify_qp");
	}
}

static void *bounce(void *arg)
{
	struct end *end = arg;
	struct ibv_sge sge = { (uintptr_t)&end->word, sizeof(end->word), end->mr->lkey };
	struct ibv_send_wr send = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND },
			   *bad_send;
	struct ibv_recv_wr receive = { .sg_list = &sge, .num_sge = 1 }, *bad_receive;
	struct ibv_wc wc;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(end->cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (int i = 0; i < DEPTH; i++)
		ibv_post_recv(end->qp, &receive, &bad_receive);

	/* The end on processor 1 sends first, and the other last. */
	for (int i = 0; i < TRIPS; i++) {
		send.send_flags = IBV_SEND_INLINE | (i % 64 != 1 ? 0 : IBV_SEND_SIGNALED);
		if (i || end->cpu)
			check(!ibv_post_send(end->qp, &send, &bad_send), "ibv_post_send");
		while (ibv_poll_cq(end->cq, 1, &wc) < 1 || (!wc.status && wc.opcode != IBV_WC_RECV))
			;
		check(!wc.status, "a completion");
		ibv_post_recv(end->qp, &receive, &bad_receive);
	}
	if (!end->cpu)
		ibv_post_send(end->qp, &send, &bad_send);
	return NULL;
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	struct end ends[2] = { { .cpu = 0 }, { .cpu = 1 } };
	pthread_t thread;
	u64 start;

	check(devices && devices[0] && count > 0, "usage: bench-many-qps QPS");
	open_end(&ends[0], devices[0]);
	open_end(&ends[1], devices[1]);
	while (count--) {
		new_qp(&ends[0]);
		new_qp(&ends[1]);
		connect_qp(&ends[0], &ends[1]);
		connect_qp(&ends[1], &ends[0]);
	}

	start = clock_now();
	check(!pthread_create(&thread, NULL, bounce, &ends[0]), "pthread_create");
	bounce(&ends[1]);
	pthread_join(thread, NULL);
	printf("%.4f\n", (double)(clock_now() - start) / NS_PER_US / (2.0 * TRIPS));
	return EXIT_SUCCESS;
}
