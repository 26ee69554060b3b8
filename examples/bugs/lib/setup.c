#include "setup.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PORT 1
#define ROCE_V2_IPV4_GID_INDEX 3

static void *must_have(void *object, const char *call)
{
	if (!object)
		err(2, "%s", call);
	return object;
}

static void must_succeed(int error, const char *call)
{
	if (error)
		errx(2, "%s: %s", call, strerror(error));
}

struct ibv_mr *must_register(struct ibv_pd *pd, void *buffer, int access)
{
	return must_have(ibv_reg_mr(pd, buffer, BUFFER_BYTES, access), "ibv_reg_mr");
}

static struct ibv_context *open_first_adapter(void)
{
	struct ibv_device **devices = must_have(ibv_get_device_list(NULL), "ibv_get_device_list");
	struct ibv_context *context;

	if (!devices[0])
		errx(2, "there is no adapter: use `ibweave run`");
	context = must_have(ibv_open_device(devices[0]), "ibv_open_device");
	ibv_free_device_list(devices);
	return context;
}

static void create_qp(struct end *end, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap = { .max_send_wr = 64,
			 .max_recv_wr = 64,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.qp_type = type,
	};
	int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		   (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);

	end->qp = must_have(ibv_create_qp(end->pd, &init), "ibv_create_qp");
	end->attr = (struct ibv_qp_attr){
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = ALL_ACCESS,
		.path_mtu = IBV_MTU_1024,
		.ah_attr.port_num = PORT,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = 10,
		.retry_cnt = 3,
		.rnr_retry = 3,
	};
	must_succeed(ibv_modify_qp(end->qp, &end->attr, mask), "ibv_modify_qp to INIT");
}

/* On Ethernet a GID is the address. Both ends are on one port, so the peer's is our own. */
static void use_gid(struct end *end)
{
	struct ibv_ah_attr *address = &end->attr.ah_attr;

	address->is_global = 1;
	address->grh.sgid_index = ROCE_V2_IPV4_GID_INDEX;
	if (ibv_query_gid(end->context, PORT, address->grh.sgid_index, &address->grh.dgid))
		err(2, "ibv_query_gid");
}

struct end *end_open(enum ibv_qp_type type)
{
	struct end *end = must_have(calloc(1, sizeof(*end)), "calloc");
	struct ibv_port_attr port;

	end->context = open_first_adapter();
	must_succeed(ibv_query_port(end->context, PORT, &port), "ibv_query_port");
	end->lid = port.lid;
	end->pd = must_have(ibv_alloc_pd(end->context), "ibv_alloc_pd");
	end->cq = must_have(ibv_create_cq(end->context, 15, NULL, NULL, 0), "ibv_create_cq");
	end->buffer = must_have(aligned_alloc(BUFFER_BYTES, BUFFER_BYTES), "aligned_alloc");
	memset(end->buffer, 0, BUFFER_BYTES);
	end->mr = must_register(end->pd, end->buffer, ALL_ACCESS);
	create_qp(end, type);
	if (port.link_layer == IBV_LINK_LAYER_ETHERNET)
		use_gid(end);
	return end;
}

void end_connect(struct end *end, uint16_t dlid, uint32_t dest_qpn)
{
	int to_rtr = IBV_QP_STATE, to_rts = IBV_QP_STATE | IBV_QP_SQ_PSN;

	if (end->qp->qp_type != IBV_QPT_UD)
		to_rtr |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (end->qp->qp_type == IBV_QPT_RC) {
		to_rtr |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		to_rts |= IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			  IBV_QP_RNR_RETRY;
	}
	end->attr.ah_attr.dlid = dlid;
	end->attr.dest_qp_num = dest_qpn;
	end->attr.qp_state = IBV_QPS_RTR;
	must_succeed(ibv_modify_qp(end->qp, &end->attr, to_rtr), "ibv_modify_qp to RTR");
	end->attr.qp_state = IBV_QPS_RTS;
	must_succeed(ibv_modify_qp(end->qp, &end->attr, to_rts), "ibv_modify_qp to RTS");
}

void connect_both(struct end *a, struct end *b)
{
	end_connect(a, b->lid, b->qp->qp_num);
	end_connect(b, a->lid, a->qp->qp_num);
}

void post_receive(struct end *end, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)end->buffer, length, end->mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	must_succeed(ibv_post_recv(end->qp, &wr, &bad), "ibv_post_recv");
}

struct request request_for(const struct end *from, const struct end *to, enum ibv_wr_opcode opcode,
			   uint32_t length)
{
	struct request request = {
		.wr = { .wr_id = 7,
			.num_sge = 1,
			.opcode = opcode,
			.send_flags = IBV_SEND_SIGNALED },
		.sge = { (uintptr_t)from->buffer, length, from->mr->lkey },
	};
	struct ibv_ah_attr address = from->attr.ah_attr;

	address.dlid = to->lid;
	if (from->qp->qp_type == IBV_QPT_UD) {
		request.wr.wr.ud.ah = must_have(ibv_create_ah(from->pd, &address), "ibv_create_ah");
		request.wr.wr.ud.remote_qpn = to->qp->qp_num;
		request.wr.wr.ud.remote_qkey = QKEY;
	} else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		request.wr.wr.atomic.remote_addr = (uintptr_t)to->buffer;
		request.wr.wr.atomic.rkey = to->mr->rkey;
	} else {
		request.wr.wr.rdma.remote_addr = (uintptr_t)to->buffer;
		request.wr.wr.rdma.rkey = to->mr->rkey;
	}
	return request;
}

void post(struct end *end, struct request request)
{
	struct ibv_send_wr *bad;

	request.wr.sg_list = &request.sge;
	must_succeed(ibv_post_send(end->qp, &request.wr, &bad), "ibv_post_send");
}

enum ibv_wc_status await_completion(struct end *end)
{
	struct ibv_wc wc;
	int polled;

	while (!(polled = ibv_poll_cq(end->cq, 1, &wc)))
		;
	if (polled < 0)
		errx(2, "ibv_poll_cq failed");
	printf("completion: %s\n", ibv_wc_status_str(wc.status));
	return wc.status;
}

int report_call(const char *call, int error)
{
	printf("%s: %s\n", call, strerror(error));
	return !!error;
}
