/* A read fetches a value, and a write without a fence passes it on. Needs --strict. */
#include "lib/setup.h"

#include <stdio.h>

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);
	struct request read = request_for(a, b, IBV_WR_RDMA_READ, 1);
	struct request forward = request_for(a, b, IBV_WR_RDMA_WRITE, 1);

	connect_both(a, b);
	b->buffer[0] = 42;
	forward.wr.wr.rdma.remote_addr += 64;
	forward.wr.sg_list = &forward.sge;
	read.wr.next = &forward.wr;
	post(a, read);
	await_completion(a);
	await_completion(a);
	printf("passed on %d\n", b->buffer[64]);
	return b->buffer[64] != 42;
}
