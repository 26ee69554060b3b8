/* The two sides do not agree on a path MTU, which works until a message is long enough. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);

	a->attr.path_mtu = IBV_MTU_4096;
	b->attr.path_mtu = IBV_MTU_1024;
	connect_both(a, b);
	post(a, request_for(a, b, IBV_WR_RDMA_WRITE, 2000));
	return !!await_completion(a);
}
