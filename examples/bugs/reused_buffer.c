/* The sender writes its next message into a buffer whose send has not completed. Needs --strict. */
#include "lib/setup.h"

#include <stdio.h>

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);
	int wrong = 0;

	connect_both(a, b);
	for (char message = 0; message < 10; message++) {
		post(a, request_for(a, b, IBV_WR_RDMA_WRITE, 1024));
		a->buffer[0] = (char)(message + 1);
		await_completion(a);
		wrong += b->buffer[0] != message;
	}
	printf("%d of 10 messages arrived wrong\n", wrong);
	return !!wrong;
}
