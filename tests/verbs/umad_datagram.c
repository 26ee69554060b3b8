/* usage: umad_datagram LID. An ordinary UD QP asks the PMA at that LID, as ibacm asks the SA. */
#include "wire/mad.h"

#include <infiniband/verbs.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

#include <cmocka.h>

#define PATIENCE_S 60

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static struct ibv_qp *qp;
static u16 peer_lid;

static struct {
	union mad request;
	struct ib_grh grh;
	union mad response;
} buffer;

static int set_up(void **state)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_qp_init_attr init = { .cap = { 4, 4, 1, 1, IB_MAD_BYTES },
					 .qp_type = IBV_QPT_UD };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .qkey = IB_QKEY_GSI, .port_num = 1 };

	context = ibv_open_device(devices[0]);
	ibv_free_device_list(devices);
	pd = ibv_alloc_pd(context);
	mr = ibv_reg_mr(pd, &buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE);
	init.send_cq = init.recv_cq = cq = ibv_create_cq(context, 8, NULL, NULL, 0);
	qp = ibv_create_qp(pd, &init);
	if (!mr || !qp ||
	    ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY))
		return -1;
	attr.qp_state = IBV_QPS_RTR;
	if (ibv_modify_qp(qp, &attr, IBV_QP_STATE))
		return -1;
	attr.qp_state = IBV_QPS_RTS;
	return ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

static void ask(struct ibv_ah_attr *path, u32 qkey, u64 tid)
{
	struct ibv_sge sge = { (uintptr_t)&buffer.request, IB_MAD_BYTES, mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_INLINE,
		.wr.ud = { ibv_create_ah(pd, path), IB_QPN_GSI, qkey },
	};

	buffer.request.hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_PERF_MGMT,
		.class_version = 1,
		.method = UMAD_METHOD_GET,
		.tid = cpu_to_be64(tid),
		.attr_id = cpu_to_be16(UMAD_ATTR_CLASS_PORT_INFO),
	};
	assert_non_null(wr.wr.ud.ah);
	assert_int_equal(ibv_post_send(qp, &wr, &bad), 0);
}

static void post_receive(void)
{
	struct ibv_sge sge = { (uintptr_t)&buffer.grh, IB_GRH_BYTES + IB_MAD_BYTES, mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	assert_int_equal(ibv_post_recv(qp, &wr, &bad), 0);
}

static struct ibv_wc await_response(u64 tid)
{
	time_t start = time(NULL);
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		assert_true(time(NULL) - start < PATIENCE_S);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	assert_int_equal(wc.src_qp, IB_QPN_GSI);
	assert_int_equal(wc.byte_len, IB_GRH_BYTES + IB_MAD_BYTES);
	assert_int_equal(buffer.response.hdr.method, UMAD_METHOD_GET_RESP);
	assert_int_equal(buffer.response.hdr.status, 0);
	assert_int_equal(be64_to_cpu(buffer.response.hdr.tid), tid);
	return wc;
}

static void only_the_well_known_qkey_gets_an_answer(void **state)
{
	struct ibv_ah_attr path = { .dlid = peer_lid, .port_num = 1 };

	post_receive();
	ask(&path, 0x1234, 1);
	ask(&path, IB_QKEY_GSI, 2);
	assert_int_equal(await_response(2).slid, peer_lid);
}

static void a_grh_comes_back_turned_round(void **state)
{
	struct ibv_ah_attr path = { .is_global = 1, .grh.hop_limit = 1, .port_num = 1 };
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(context, 1, &port), 0);
	assert_int_equal(ibv_query_gid(context, 1, 0, &path.grh.dgid), 0);
	path.dlid = port.lid;
	post_receive();
	ask(&path, IB_QKEY_GSI, 3);
	assert_true(await_response(3).wc_flags & IBV_WC_GRH);
	assert_memory_equal(&buffer.grh.sgid, &path.grh.dgid, sizeof(buffer.grh.sgid));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_well_known_qkey_gets_an_answer),
		cmocka_unit_test(a_grh_comes_back_turned_round),
	};

	peer_lid = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
	return cmocka_run_group_tests(tests, set_up, NULL);
}
