/*
 * usage: verbs-one_write SL[,RESPONDER_SL] [COMMAND]
 *
 * Connects mlx5_0 to mlx5_1 on that SL, runs the shell command, and then writes. It exits with the
 * completion's status.
 */
#include "lib/work.h"

int main(int argc, char **argv)
{
	struct pair pair;
	struct ibv_wc wc;
	char *rest;

	assert_true(argc > 1);
	pair_open(&pair, (struct side_options){});
	pair.a.attr.ah_attr.sl = pair.b.attr.ah_attr.sl = strtoul(argv[1], &rest, 0);
	if (*rest == ',')
		pair.b.attr.ah_attr.sl = strtoul(rest + 1, NULL, 0);
	pair_connect(&pair);
	if (argc > 2)
		assert_int_equal(system(argv[2]), 0); /* NOLINT(cert-env33-c): the test's own. */
	post(&pair.a, side_contact(&pair.b), IBV_WR_RDMA_WRITE, 8);
	for (uint64_t deadline = patience(); !ibv_poll_cq(pair.a.cq, 1, &wc);)
		check_patience(deadline);
	pair_close(&pair);
	return (int)wc.status;
}
