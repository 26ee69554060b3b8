/* The send queue is deeper than its CQ, and the program posts before it polls. */
#include "lib/setup.h"

#include <stdio.h>

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);
	struct ibv_async_event event;

	connect_both(a, b);
	for (int i = 0; i < 32; i++)
		post(a, request_for(a, b, IBV_WR_RDMA_WRITE, 64));
	if (ibv_get_async_event(a->context, &event))
		return 2;
	printf("event: %s\n", ibv_event_type_str(event.event_type));
	return 1;
}
