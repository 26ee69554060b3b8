/* One side starts as soon as its own QP is ready, with no handshake. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);

	post_receive(b, 64);
	end_connect(a, b->lid, b->qp->qp_num);
	post(a, request_for(a, b, IBV_WR_SEND, 64));
	return !!await_completion(a);
}
