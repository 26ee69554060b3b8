/* usage: verbs-cm_removal HOST. What is left of an id once its adapter has been removed. */
#include "cm.h"

static const char *host;

/* ucma_get_ctx() and ucma_leave_multicast() refuse an id whose cm_id has been closed. */
static void only_destroying_is_left(void **state)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_event_channel *other = rdma_create_event_channel();
	struct sockaddr_storage own = address_of(host, "0", AF_INET);
	struct sockaddr_storage group = address_of("239.1.2.3", "0", AF_INET);
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_UDP);

	must(rdma_bind_addr(id, (struct sockaddr *)&own));
	must(rdma_join_multicast(id, (struct sockaddr *)&group, NULL));
	expect_event(channel, RDMA_CM_EVENT_MULTICAST_JOIN, 0);
	/* NOLINTNEXTLINE(cert-env33-c): our own command. */
	must(system("ibweave fault add device-fatal --host $IBWEAVE_HOST"));
	expect_event(channel, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);

	assert_fails(rdma_migrate_id(id, other), ENXIO);
	assert_fails(rdma_leave_multicast(id, (struct sockaddr *)&group), ENXIO);
	assert_fails(rdma_listen(id, 1), ENXIO);
	drop_id(id);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(only_destroying_is_left) };

	must(argc != 2);
	host = argv[1];
	return cmocka_run_group_tests(tests, NULL, NULL);
}
