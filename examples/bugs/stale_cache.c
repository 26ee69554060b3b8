/* A cache of registrations goes by address, and misses that a buffer was freed. Needs --strict. */
#include "lib/setup.h"

#include <string.h>
#include <sys/mman.h>

static char *allocate(void *where)
{
	return mmap(where, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
}

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);

	connect_both(a, b);
	a->buffer = allocate(NULL);
	a->mr = must_register(a->pd, a->buffer, ALL_ACCESS);
	munmap(a->buffer, BUFFER_BYTES);

	a->buffer = allocate(a->buffer);
	memset(a->buffer, 'x', 64);
	post(a, request_for(a, b, IBV_WR_RDMA_WRITE, 64));
	return !!await_completion(a);
}
