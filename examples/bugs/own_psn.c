/* Each side puts its own first PSN in rq_psn, where the peer's belongs. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);

	a->attr.sq_psn = a->attr.rq_psn = 0x2000;
	b->attr.sq_psn = b->attr.rq_psn = 0x1000;
	connect_both(a, b);
	post(a, request_for(a, b, IBV_WR_RDMA_WRITE, 64));
	return !!await_completion(a);
}
