/* The offset leaves room for the payload, but not for its 8-byte header. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);
	struct request write = request_for(a, b, IBV_WR_RDMA_WRITE, 8 + 256);

	connect_both(a, b);
	write.wr.wr.rdma.remote_addr += BUFFER_BYTES - 256;
	post(a, write);
	return !!await_completion(a);
}
