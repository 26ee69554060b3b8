/* A library registers the buffer in a protection domain of its own. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);

	a->mr = must_register(ibv_alloc_pd(a->context), a->buffer, ALL_ACCESS);
	connect_both(a, b);
	post(a, request_for(a, b, IBV_WR_RDMA_WRITE, 256));
	return !!await_completion(a);
}
