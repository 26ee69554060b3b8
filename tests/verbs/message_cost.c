/*
 * For bench/instructions.sh: messages between two QPs of one thread, which never has to wait.
 * Usage: verbs-message_cost send|write COUNT
 */
#include "lib/work.h"

#define MESSAGE_BYTES 64

/* What callgrind is told to count. It calls nothing but the verbs. */
static __attribute__((noinline)) int exchange(struct pair *pair, struct work *work, long count)
{
	struct ibv_sge sge = { (uintptr_t)pair->b.buffer, MESSAGE_BYTES, pair->b.mr->lkey };
	struct ibv_recv_wr receive = { .sg_list = &sge, .num_sge = 1 }, *bad_receive;
	bool sends = work->wr.opcode == IBV_WR_SEND;
	struct ibv_send_wr *bad;
	struct ibv_wc wc;

	while (count--)
		if ((sends && ibv_post_recv(pair->b.qp, &receive, &bad_receive)) ||
		    ibv_post_send(pair->a.qp, &work->wr, &bad) ||
		    ibv_poll_cq(pair->a.cq, 1, &wc) != 1 || wc.status ||
		    (sends && ibv_poll_cq(pair->b.cq, 1, &wc) != 1))
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct pair pair = {};
	struct work work;

	if (argc != 3)
		return EXIT_FAILURE;
	pair_open(&pair, (struct side_options){});
	pair_connect(&pair);
	work_init(&work, &pair.a, side_contact(&pair.b),
		  strcmp(argv[1], "send") ? IBV_WR_RDMA_WRITE : IBV_WR_SEND, MESSAGE_BYTES);
	return exchange(&pair, &work, strtol(argv[2], NULL, 10));
}
