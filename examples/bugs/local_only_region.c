/* The target's buffer is registered for its own use only. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);

	b->mr = must_register(b->pd, b->buffer, IBV_ACCESS_LOCAL_WRITE);
	connect_both(a, b);
	post(a, request_for(a, b, IBV_WR_RDMA_READ, 64));
	return !!await_completion(a);
}
