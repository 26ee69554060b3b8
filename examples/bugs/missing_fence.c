/* A read fetches a value, and a write without a fence then resets it. Needs --strict. */
#include "lib/setup.h"

#include <stdio.h>

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);
	struct request read = request_for(a, b, IBV_WR_RDMA_READ, 1);
	struct request reset = request_for(a, b, IBV_WR_RDMA_WRITE, 1);

	connect_both(a, b);
	b->buffer[0] = 42;
	reset.sge.addr += 64;
	reset.wr.sg_list = &reset.sge;
	read.wr.next = &reset.wr;
	post(a, read);
	await_completion(a);
	await_completion(a);
	printf("read %d\n", a->buffer[0]);
	return a->buffer[0] != 42;
}
