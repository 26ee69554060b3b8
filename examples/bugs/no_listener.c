/* The client connects before the server listens. */
#include <err.h>
#include <rdma/rdma_cma.h>

int main(void)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *server;
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo("host2", "7471", &hints, &server) ||
	    rdma_create_ep(&id, server, NULL, &init))
		err(2, "cannot reach host2");
	if (rdma_connect(id, NULL))
		err(1, "rdma_connect");
	return 0;
}
