/*
 * usage: verbs-cm_addresses. Which addresses rdma_cm takes, and when it answers, on host1 of a
 * fabric that has host2 and no private ports. Comments name the functions of Linux that decide.
 */
#include "cm.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <infiniband/ib.h>
#include <net/if.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PORT "7471"

static struct rdma_event_channel *channel;
static struct rdma_cm_id *ids[256];
static size_t num_ids;

static int set_up(void **state)
{
	channel = rdma_create_event_channel();
	return !channel;
}

static int tear_down(void **state)
{
	while (num_ids)
		drop_id(ids[--num_ids]);
	rdma_destroy_event_channel(channel);
	return 0;
}

static struct rdma_cm_id *make_id(enum rdma_port_space space)
{
	return ids[num_ids++] = new_id(channel, space);
}

/* It lasts for the next few calls. */
static void *at(const char *host, int family)
{
	static struct sockaddr_storage recent[4];
	static unsigned int next;
	struct sockaddr_storage *address = &recent[next++ % 4];

	*address = address_of(host, PORT, family);
	return address;
}

static void *ipv4(const char *host)
{
	return at(host, AF_INET);
}

static int bind_error(enum rdma_port_space space, void *address)
{
	return rdma_bind_addr(make_id(space), address) ? errno : 0;
}

static void listen_at(enum rdma_port_space space, void *address)
{
	struct rdma_cm_id *id = make_id(space);

	must(rdma_bind_addr(id, address) || rdma_listen(id, 0));
}

static void connect_to(enum rdma_port_space space, void *address, const char *data)
{
	struct rdma_cm_id *id = make_id(space);

	resolve(id, address);
	must(rdma_connect(id, &(struct rdma_conn_param){ .private_data = data,
							 .private_data_len = strlen(data),
							 .qp_num = num_ids }));
}

static struct event expect_request(void)
{
	struct event event = expect_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	ids[num_ids++] = event.cm.id;
	return event;
}

static void expect_address_error(void *from, void *to, int status)
{
	must(rdma_resolve_addr(make_id(RDMA_PS_UDP), from, to, 1));
	expect_event(channel, RDMA_CM_EVENT_ADDR_ERROR, status);
}

static struct sockaddr_ib own_gid(void)
{
	struct sockaddr_ib address = { .sib_family = AF_IB,
				       .sib_pkey = 0xffff,
				       .sib_sid = htobe64(RDMA_IB_PS_IB | 7471),
				       .sib_sid_mask = UINT64_MAX };
	struct ibv_context **devices = rdma_get_devices(NULL);

	must(ibv_query_gid(devices[0], 1, 0, (void *)&address.sib_addr));
	rdma_free_devices(devices);
	return address;
}

/* cma_resolve_loopback(), then validate_ipv4_net_dev() and validate_ipv6_net_dev() */
static void loopback_resolves_and_is_then_rejected(void **state)
{
	static const char *const names[] = { "127.0.0.1", "127.0.0.9", "0.0.0.0", "::1", "::" };

	skip_on_ethernet();
	listen_at(RDMA_PS_TCP, at(NULL, AF_INET6));
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		connect_to(RDMA_PS_TCP, at(names[i], AF_UNSPEC), "");
		expect_event(channel, RDMA_CM_EVENT_REJECTED, 28);
	}
	listen_at(RDMA_PS_UDP, ipv4(NULL));
	connect_to(RDMA_PS_UDP, ipv4("127.0.0.1"), "");
	expect_event(channel, RDMA_CM_EVENT_UNREACHABLE, 2);
}

/* cma_any_addr(), in cma_check_port() and cma_match_private_data() */
static void a_listener_on_loopback_is_one_on_the_wildcard(void **state)
{
	listen_at(RDMA_PS_TCP, ipv4("127.0.0.9"));
	assert_null(ids[0]->verbs);
	assert_int_equal(bind_error(RDMA_PS_TCP, ipv4("host1")), EADDRNOTAVAIL);
	connect_to(RDMA_PS_TCP, ipv4("host1"), "");
	expect_request();
}

/* addr4_resolve() */
static void a_loopback_source_reaches_no_other_host(void **state)
{
	assert_fails(rdma_resolve_addr(make_id(RDMA_PS_TCP), ipv4("127.0.0.1"), ipv4("host2"), 1),
		     EINVAL);
}

/* cma_acquire_dev_by_src_ip() */
static void the_machines_other_addresses_have_no_adapter(void **state)
{
	struct sockaddr_in other = { 0 };
	struct ifaddrs *all;

	must(getifaddrs(&all));
	for (const struct ifaddrs *it = all; it; it = it->ifa_next)
		if (it->ifa_addr && it->ifa_addr->sa_family == AF_INET &&
		    !(it->ifa_flags & IFF_LOOPBACK) && strcmp(it->ifa_name, "ib0") != 0 &&
		    strcmp(it->ifa_name, "roce0") != 0)
			memcpy(&other, it->ifa_addr, sizeof(other));
	freeifaddrs(all);
	if (!other.sin_family)
		skip();
	assert_int_equal(bind_error(RDMA_PS_TCP, &other), ENODEV);
	assert_int_equal(bind_error(RDMA_PS_IPOIB, &other), EINVAL);
	expect_address_error(NULL, &other, -ENODEV);
}

/* rdma_find_ndev_for_src_ip_rcu() and addr6_resolve() */
static void a_mapped_address_is_not_ipv4(void **state)
{
	const struct sockaddr_in *own = ipv4("host1");
	struct sockaddr_in6 mapped = {
		.sin6_family = AF_INET6,
		.sin6_addr.s6_addr32 = { 0, 0, htonl(0xffff), own->sin_addr.s_addr },
	};

	assert_int_equal(bind_error(RDMA_PS_TCP, &mapped), EADDRNOTAVAIL);
	expect_address_error(NULL, &mapped, -ENODEV);
}

/* cma_check_linklocal(), rdma_translate_ip() and cma_bind_addr() */
static void a_link_local_address_goes_by_its_scope(void **state)
{
	struct sockaddr_in6 *own = at("host1", AF_INET6), *peer = at("host2", AF_INET6);

	/* There, a name stands for a global address. */
	skip_on_ethernet();
	own->sin6_scope_id = if_nametoindex("lo");
	assert_int_equal(bind_error(RDMA_PS_TCP, own), ENODEV);
	resolve(make_id(RDMA_PS_TCP), peer);
	peer->sin6_scope_id = 0;
	expect_address_error(NULL, peer, -ETIMEDOUT);
}

/* addr4_resolve(), which routes by the bound interface if there is one */
static void only_a_source_sends_a_foreign_address_to_the_adapter(void **state)
{
	expect_address_error(NULL, ipv4("239.1.2.3"), -ENODEV);
	must(rdma_resolve_addr(make_id(RDMA_PS_TCP), ipv4("host1"), ipv4("239.1.2.3"), 1));
	expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	expect_address_error(ipv4("host1"), ipv4("203.0.113.1"), -ETIMEDOUT);
}

/* cma_format_hdr() */
static void af_ib_loses_the_first_byte_of_its_private_data(void **state)
{
	struct sockaddr_ib address = own_gid();

	skip_on_ethernet();
	listen_at(RDMA_PS_IB, &address);
	connect_to(RDMA_PS_IB, &address, "xyz");
	assert_memory_equal(expect_request().data, "\0yz", 3);

	/* cma_save_ip_info(): this second byte makes it an IPv4 header, of zeros. */
	connect_to(RDMA_PS_IB, &address, "x\x40");
	expect_event(channel, RDMA_CM_EVENT_REJECTED, 28);
}

/* cma_join_ib_multicast() */
static void a_join_needs_an_interface(void **state)
{
	struct sockaddr_ib address = own_gid();
	struct rdma_cm_id *id = make_id(RDMA_PS_UDP);

	skip_on_ethernet();
	address.sib_sid = address.sib_sid_mask = 0;
	must(rdma_bind_addr(id, (struct sockaddr *)&address));
	assert_fails(rdma_join_multicast(id, ipv4("239.1.2.3"), NULL), EADDRNOTAVAIL);
}

static bool has_event(void)
{
	return poll(&(struct pollfd){ channel->fd, POLLIN, 0 }, 1, 0) == 1;
}

/*
 * queue_req(), cma_query_handler() and queue_join(). A thread that loses its core may find the
 * event there, as it may on hardware, so one try in many must not.
 */
static void events_come_after_their_calls_return(void **state)
{
	bool address = false, route = false, join = false;

	while (!address || !route || !join) {
		struct rdma_cm_id *id;

		assert_in_range(num_ids, 0, 200);
		id = make_id(RDMA_PS_UDP);
		must(rdma_resolve_addr(id, NULL, ipv4("host2"), RESOLVE_MS));
		address |= !has_event();
		expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
		must(rdma_join_multicast(id, ipv4("239.1.2.3"), NULL));
		join |= num_ids > 1 && !has_event();
		expect_event(channel, RDMA_CM_EVENT_MULTICAST_JOIN, 0);
		must(rdma_resolve_route(id, RESOLVE_MS));
		route |= !has_event();
		expect_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	}
}

static long cpu_ms(void)
{
	return clock() / (CLOCKS_PER_SEC / 1000);
}

/* cm_match_req(). The listener would be late by its own doing, so the request does not wait. */
static void a_program_that_spins_is_not_waited_for(void **state)
{
	long began;

	connect_to(RDMA_PS_TCP, ipv4("host1"), "");
	for (began = cpu_ms(); !has_event();)
		assert_in_range(cpu_ms() - began, 0, 90);
	expect_event(channel, RDMA_CM_EVENT_REJECTED, 8);
}

/* ib_safe_file_access(), in ucma_write() */
static void a_child_cannot_use_its_parents_channel(void **state)
{
	struct rdma_cm_id *id;
	pid_t child = fork();
	int status;

	if (!child)
		_exit(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) ? errno : 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, W_EXITCODE(EACCES, 0));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(loopback_resolves_and_is_then_rejected),
		TEST(a_listener_on_loopback_is_one_on_the_wildcard),
		TEST(a_loopback_source_reaches_no_other_host),
		TEST(the_machines_other_addresses_have_no_adapter),
		TEST(a_mapped_address_is_not_ipv4),
		TEST(a_link_local_address_goes_by_its_scope),
		TEST(only_a_source_sends_a_foreign_address_to_the_adapter),
		TEST(af_ib_loses_the_first_byte_of_its_private_data),
		TEST(a_join_needs_an_interface),
		TEST(events_come_after_their_calls_return),
		TEST(a_program_that_spins_is_not_waited_for),
		TEST(a_child_cannot_use_its_parents_channel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
