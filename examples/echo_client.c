/*
 * Sends one message to echo_server, and prints the answer.
 *
 *   cc -o echo_client echo_client.c -lrdmacm -libverbs
 *   ibweave run --host host2 ./echo_client host1 7471 hello
 */
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <string.h>

static void check(const struct ibv_wc *wc, int polled, const char *what)
{
	if (polled < 0)
		err(1, "%s", what);
	if (wc->status != IBV_WC_SUCCESS)
		errx(1, "%s: %s", what, ibv_wc_status_str(wc->status));
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr qp = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.sq_sig_all = 1,
	};
	struct rdma_addrinfo *address;
	struct ibv_mr *out, *in;
	struct ibv_wc wc = { 0 };
	struct rdma_cm_id *id;
	char answer[256];

	if (argc != 4 || !argv[3][0] || strlen(argv[3]) > sizeof(answer))
		errx(2, "usage: echo_client HOST PORT MESSAGE, of 1 to %zu bytes", sizeof(answer));
	if (rdma_getaddrinfo(argv[1], argv[2], &hints, &address))
		errx(1, "cannot find %s port %s", argv[1], argv[2]);
	/* This resolves the address and the route, and makes a QP. */
	if (rdma_create_ep(&id, address, NULL, &qp))
		err(1, "cannot reach %s", argv[1]);

	out = rdma_reg_msgs(id, argv[3], strlen(argv[3]));
	in = rdma_reg_msgs(id, answer, sizeof(answer));
	if (!out || !in || rdma_post_recv(id, NULL, answer, sizeof(answer), in))
		err(1, "cannot set up the buffers");
	if (rdma_connect(id, NULL))
		err(1, "cannot connect to %s", argv[1]);

	if (rdma_post_send(id, NULL, out->addr, out->length, out, 0))
		err(1, "cannot send");
	check(&wc, rdma_get_send_comp(id, &wc), "send");
	check(&wc, rdma_get_recv_comp(id, &wc), "receive");
	printf("%.*s\n", (int)wc.byte_len, answer);

	rdma_disconnect(id);
	rdma_dereg_mr(in);
	rdma_dereg_mr(out);
	rdma_destroy_ep(id);
	rdma_freeaddrinfo(address);
	return 0;
}
