/* No receive is posted, and an rnr_retry of 7 means for ever: the program just hangs. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);

	a->attr.rnr_retry = 7;
	connect_both(a, b);
	post(a, request_for(a, b, IBV_WR_SEND, 64));
	return !!await_completion(a);
}
