/* The sender does not wait until the other side has posted a receive. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);

	connect_both(a, b);
	post(a, request_for(a, b, IBV_WR_SEND, 64));
	return !!await_completion(a);
}
