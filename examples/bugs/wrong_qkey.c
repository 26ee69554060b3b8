/* The datagrams lack the receiver's Q_Key. Each send succeeds, and nothing arrives. */
#include "lib/setup.h"

int main(void)
{
	struct end *a = end_open(IBV_QPT_UD), *b = end_open(IBV_QPT_UD);
	struct request send = request_for(a, b, IBV_WR_SEND, 64);

	connect_both(a, b);
	post_receive(b, BUFFER_BYTES);
	send.wr.wr.ud.remote_qkey = 0;
	for (int i = 0; i < 100; i++) {
		post(a, send);
		if (await_completion(a))
			return 1;
	}
	return 0;
}
