/* The counter follows a 4-byte field in a packed structure. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_RC), *b = end_open(IBV_QPT_RC);
	struct request add = request_for(a, b, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

	connect_both(a, b);
	add.wr.wr.atomic.remote_addr += 4;
	add.wr.wr.atomic.compare_add = 1;
	post(a, add);
	return !!await_completion(a);
}
