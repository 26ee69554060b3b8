/* The target registers its buffer anew, and the peer goes on using the old key. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);
	struct request write = request_for(a, b, IBV_WR_RDMA_WRITE, 64);

	connect_both(a, b);
	ibv_dereg_mr(b->mr);
	b->mr = must_register(b->pd, b->buffer, ALL_ACCESS);
	post(a, write);
	return !!await_completion(a);
}
