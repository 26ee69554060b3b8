/* usage: verbs-hotplug HOST. Its one adapter goes and comes back under a process that lives on. */
#include "cm.h"
#include "lib/command.h"

#include <fcntl.h>
#include <unistd.h>

static struct sockaddr_storage own;
static struct rdma_event_channel *channel;

static void unplug(void)
{
	run_command("ibweave fault add device-fatal --host $IBWEAVE_HOST >/dev/null");
}

static void plug(void)
{
	run_command("ibweave fault clear");
}

static int count_devices(void)
{
	int count;

	ibv_free_device_list(ibv_get_device_list(&count));
	return count;
}

static struct rdma_cm_id *listen_at(void *address)
{
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

	must(rdma_bind_addr(id, address));
	must(rdma_listen(id, 1));
	return id;
}

/* Returns the index of the device that the request came by. */
static int connect_to_self(void)
{
	struct rdma_event_channel *other = rdma_create_event_channel();
	struct rdma_cm_id *client = new_id(other, RDMA_PS_TCP), *server;
	int index;

	resolve(client, &own);
	add_qp(client, NULL);
	must(rdma_connect(client, NULL));
	server = expect_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0).cm.id;
	add_qp(server, NULL);
	must(rdma_accept(server, NULL));
	expect_event(other, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect_event(channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	index = ibv_get_device_index(server->verbs->device);
	drop_id(server);
	drop_id(client);
	rdma_destroy_event_channel(other);
	return index;
}

/* The old id is kept, so librdmacm still has the old device when the new one comes. */
static void a_listener_can_listen_again_on_the_new_device(void **state)
{
	struct rdma_cm_id *old = listen_at(&own), *new = new_id(channel, RDMA_PS_TCP);
	int index = connect_to_self();

	unplug();
	expect_event(channel, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
	assert_int_equal(count_devices(), 0);
	assert_fails(rdma_bind_addr(new, (struct sockaddr *)&own), ENODEV);
	must(rdma_resolve_addr(new, NULL, (struct sockaddr *)&own, RESOLVE_MS));
	expect_event(channel, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
	drop_id(new);

	plug();
	assert_int_equal(count_devices(), 1);
	new = listen_at(&own);
	assert_ptr_not_equal(new->verbs, old->verbs);
	assert_int_equal(connect_to_self(), index + 1);
	assert_null(ibv_alloc_pd(old->verbs));
	assert_int_equal(errno, EIO);
	drop_id(new);
	drop_id(old);
}

static void a_wildcard_listener_hears_nothing_and_serves_the_new_device(void **state)
{
	struct sockaddr_storage any = address_of(NULL, "4420", AF_INET);
	struct rdma_cm_id *listener = listen_at(&any);
	int index = connect_to_self();

	unplug();
	plug();
	assert_int_equal(connect_to_self(), index + 1);
	drop_id(listener);
}

static void a_mad_file_is_cut_off_for_good(void **state)
{
	static const char path[] = "/dev/infiniband/umad0";
	int old = open(path, O_RDWR), new;
	char mad[512];

	assert_true(old >= 0);
	unplug();
	assert_fails(read(old, mad, sizeof(mad)), EIO);
	assert_fails(open(path, O_RDWR), ENOENT);
	plug();
	new = open(path, O_RDWR);
	assert_true(new >= 0);
	assert_fails(read(old, mad, sizeof(mad)), EIO);
	close(new);
	close(old);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		/* First, while nothing else has the adapter open. */
		cmocka_unit_test(a_mad_file_is_cut_off_for_good),
		cmocka_unit_test(a_listener_can_listen_again_on_the_new_device),
		cmocka_unit_test(a_wildcard_listener_hears_nothing_and_serves_the_new_device),
	};

	must(argc != 2);
	own = address_of(argv[1], "4420", AF_INET);
	channel = rdma_create_event_channel();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
