/* A UD receive needs 40 bytes more than the message, whether or not there is a GRH. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_UD), *b = end_open(IBV_QPT_UD);

	connect_both(a, b);
	post_receive(b, 64);
	post(a, request_for(a, b, IBV_WR_SEND, 64));
	return !!await_completion(b);
}
