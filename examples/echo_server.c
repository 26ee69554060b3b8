/*
 * Accepts one connection, and sends back the message that it gets, in capitals.
 *
 *   cc -o echo_server echo_server.c -lrdmacm -libverbs
 *   ibweave run --host host1 ./echo_server 7471
 */
#include <ctype.h>
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>

static void check(const struct ibv_wc *wc, int polled, const char *what)
{
	if (polled < 0)
		err(1, "%s", what);
	if (wc->status != IBV_WC_SUCCESS)
		errx(1, "%s: %s", what, ibv_wc_status_str(wc->status));
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = { .ai_flags = RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr qp = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.sq_sig_all = 1,
	};
	struct rdma_cm_id *listener, *id;
	struct rdma_addrinfo *address;
	struct ibv_wc wc = { 0 };
	char message[256];
	struct ibv_mr *mr;

	if (argc != 2)
		errx(2, "usage: echo_server PORT");
	if (rdma_getaddrinfo(NULL, argv[1], &hints, &address))
		errx(1, "%s is not a port", argv[1]);
	if (rdma_create_ep(&listener, address, NULL, &qp) || rdma_listen(listener, 1))
		err(1, "cannot listen");
	printf("listening on port %s\n", argv[1]);
	fflush(stdout);

	/* The receive is posted before the accept, since the client may send at once. */
	if (rdma_get_request(listener, &id))
		err(1, "no request");
	mr = rdma_reg_msgs(id, message, sizeof(message));
	if (!mr || rdma_post_recv(id, NULL, message, sizeof(message), mr) || rdma_accept(id, NULL))
		err(1, "cannot accept");

	check(&wc, rdma_get_recv_comp(id, &wc), "receive");
	for (unsigned int i = 0; i < wc.byte_len; i++)
		message[i] = toupper((unsigned char)message[i]);
	if (rdma_post_send(id, NULL, message, wc.byte_len, mr, 0))
		err(1, "cannot send");
	check(&wc, rdma_get_send_comp(id, &wc), "send");

	rdma_disconnect(id);
	rdma_dereg_mr(mr);
	rdma_destroy_ep(id);
	rdma_destroy_ep(listener);
	rdma_freeaddrinfo(address);
	return 0;
}
