/* No request is signalled, so none ever leaves the send queue. Needs --strict. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);
	struct request write = request_for(a, b, IBV_WR_RDMA_WRITE, 64);
	struct ibv_send_wr *bad;
	int error = 0;

	connect_both(a, b);
	write.wr.sg_list = &write.sge;
	write.wr.send_flags = 0;
	for (int i = 0; i < 1000 && !error; i++)
		error = ibv_post_send(a->qp, &write.wr, &bad);
	return report_call("ibv_post_send", error);
}
