/* The peer's LID came over a socket, and is still in network byte order. */
#include "lib/setup.h"

#include <arpa/inet.h>

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);

	end_connect(a, htons(b->lid), b->qp->qp_num);
	end_connect(b, a->lid, a->qp->qp_num);
	post(a, request_for(a, b, IBV_WR_RDMA_WRITE, 64));
	return !!await_completion(a);
}
