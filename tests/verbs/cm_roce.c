/* rdma_cm on Ethernet, against Linux 6.12's cma.c. It runs on host1 of three. */
#include "cm.h"
#include "lib/command.h"

#include <arpa/inet.h>

#define LINK_LOCAL "fe80::1b:ff:fe00:1"

static struct rdma_event_channel *channel;

static struct sockaddr_storage at(const char *host)
{
	return address_of(host, "7471", AF_UNSPEC);
}

static struct rdma_cm_id *bound_id(enum rdma_port_space space, const char *host, int error)
{
	struct sockaddr_storage address = at(host);
	struct rdma_cm_id *id = new_id(channel, space);

	assert_int_equal(rdma_bind_addr(id, (struct sockaddr *)&address) ? errno : 0, error);
	return id;
}

static struct ibv_qp_attr query(const struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	must(ibv_query_qp(id->qp, &attr, IBV_QP_AV, &init));
	return attr;
}

struct connection {
	struct rdma_cm_id *listener, *client, *server;
};

static struct connection connect_to(const char *host, uint8_t tos)
{
	struct connection c = { bound_id(RDMA_PS_TCP, host, 0), new_id(channel, RDMA_PS_TCP),
				NULL };
	struct sockaddr_storage address = at(host);

	must(rdma_listen(c.listener, 1));
	must(rdma_set_option(c.client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)));
	resolve(c.client, &address);
	add_qp(c.client, NULL);
	must(rdma_connect(c.client, NULL));
	c.server = expect_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0).cm.id;
	add_qp(c.server, NULL);
	must(rdma_accept(c.server, NULL));
	for (int end = 0; end < 2; end++)
		expect_event(channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	return c;
}

/* The ids leave for a channel that nobody reads, so that no test hears of another's ending. */
static void hang_up(struct connection c)
{
	struct rdma_event_channel *elsewhere = rdma_create_event_channel();

	must(rdma_migrate_id(c.server, elsewhere));
	drop_id(c.client);
	drop_id(c.server);
	drop_id(c.listener);
	rdma_destroy_event_channel(elsewhere);
}

/* cma_resolve_iboe_route() and cma_get_roce_udp_flow_label() */
static void both_ends_use_v2_with_the_type_of_service(void **state)
{
	struct connection c = connect_to("host1", 106);
	const struct rdma_cm_id *ends[] = { c.client, c.server };

	for (int i = 0; i < 2; i++) {
		struct ibv_qp_attr attr = query(ends[i]);

		assert_int_equal(attr.ah_attr.grh.sgid_index, 3);
		assert_int_equal(attr.ah_attr.grh.traffic_class, 106);
		assert_int_equal(attr.ah_attr.grh.hop_limit, 64);
		assert_int_equal(attr.ah_attr.grh.flow_label,
				 (ntohs(rdma_get_src_port(c.client)) * 31 + 7471) & 0xfffff);
		assert_int_equal(attr.ah_attr.dlid, 0);
		assert_int_equal(attr.path_mtu, IBV_MTU_1024);
	}
	hang_up(c);
}

static void a_vlan_has_its_own_entries_and_mtu(void **state)
{
	struct connection c;

	run_command("ibweave net host1 vlan add 7 && ibweave net host1 mtu 700 dev roce0.7 &&"
		    "ibweave net host1 addr add 10.7.0.1/24 dev roce0.7");
	c = connect_to("10.7.0.1", 0);
	assert_int_equal(query(c.server).ah_attr.grh.sgid_index, 9);
	assert_int_equal(query(c.server).path_mtu, IBV_MTU_512);
	run_command("ibweave net host1 vlan del 7");
	hang_up(c);
	drop_id(bound_id(RDMA_PS_TCP, "10.7.0.1", EADDRNOTAVAIL));
}

/* mlx5_set_ece() and mlx5_query_ece(): enhanced connection establishment came with the ConnectX-6.
 */
static void a_qp_has_no_ece_options(void **state)
{
	struct connection c = connect_to("host1", 0);
	struct ibv_ece ece;

	assert_int_equal(ibv_query_ece(c.client->qp, &ece), 0);
	assert_int_equal(ece.vendor_id, 0x15b3);
	assert_int_equal(ece.options, 0);
	assert_int_equal(ibv_set_ece(c.client->qp, &ece), EOPNOTSUPP);
	hang_up(c);
}

/* cma_netdev_callback(), which heeds a failover and nothing else */
static void a_failover_changes_the_address_of_bound_ids_alone(void **state)
{
	struct rdma_cm_id *bound = bound_id(RDMA_PS_TCP, "host1", 0);
	struct rdma_cm_id *wildcard = bound_id(RDMA_PS_UDP, "0.0.0.0", 0);

	run_command("ibweave net host1 addr add 10.8.0.1 && ibweave net host1 addr del 10.8.0.1 &&"
		    "ibweave net host1 failover");
	assert_ptr_equal(expect_event(channel, RDMA_CM_EVENT_ADDR_CHANGE, 0).cm.id, bound);
	assert_int_equal(poll(&(struct pollfd){ channel->fd, POLLIN, 0 }, 1, 0), 0);
	drop_id(bound);
	drop_id(wildcard);
}

/* cma_iboe_set_path_rec_l2_fields() and cma_acquire_dev_by_src_ip() */
static void loopback_has_no_route_and_ipoib_no_adapter(void **state)
{
	struct sockaddr_storage localhost = at("127.0.0.1");
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

	must(rdma_resolve_addr(id, NULL, (struct sockaddr *)&localhost, RESOLVE_MS));
	expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_fails(rdma_resolve_route(id, RESOLVE_MS), ENODEV);
	drop_id(id);
	drop_id(bound_id(RDMA_PS_IPOIB, "host1", EINVAL));
}

/* cma_iboe_join_multicast() */
static void a_group_is_its_ipv4_address(void **state)
{
	struct sockaddr_storage ipv4 = at("239.1.2.3"), ipv6 = at("ff05::3"), any = at("0.0.0.0");
	struct rdma_cm_id *id = bound_id(RDMA_PS_UDP, "host1", 0);
	struct ibv_ah_attr group;
	char text[INET6_ADDRSTRLEN];

	assert_fails(rdma_join_multicast(id, (struct sockaddr *)&any, NULL), EINVAL);
	assert_fails(rdma_join_multicast(id, (struct sockaddr *)&ipv6, NULL), 524);
	must(rdma_join_multicast(id, (struct sockaddr *)&ipv4, NULL));
	group = expect_event(channel, RDMA_CM_EVENT_MULTICAST_JOIN, 0).cm.param.ud.ah_attr;
	assert_string_equal(inet_ntop(AF_INET6, &group.grh.dgid, text, sizeof(text)),
			    "::ffff:239.1.2.3");
	assert_int_equal(group.grh.sgid_index, 3);
	drop_id(id);
}

/* An id holds its entry as a QP does, and new connections use the new one. */
static void a_flap_moves_the_entry_that_an_id_holds(void **state)
{
	struct rdma_cm_id *holder = bound_id(RDMA_PS_UDP, "host1", 0);
	struct connection c;

	run_command("ibweave net host1 down && ibweave net host1 up");
	c = connect_to("host1", 0);
	assert_int_equal(query(c.client).ah_attr.grh.sgid_index, 4);
	hang_up(c);
	drop_id(holder);
}

/* cma_addr_cmp() and cma_match_net_dev() */
static void a_link_local_address_is_another_on_each_interface(void **state)
{
	struct sockaddr_storage on_vlan;
	struct rdma_cm_id *listener = bound_id(RDMA_PS_TCP, LINK_LOCAL "%roce0", 0);
	struct rdma_cm_id *client = new_id(channel, RDMA_PS_TCP);

	run_command("ibweave net host1 vlan add 3");
	on_vlan = at(LINK_LOCAL "%roce0.3");
	must(rdma_listen(listener, 1));
	resolve(client, &on_vlan);
	add_qp(client, NULL);
	must(rdma_connect(client, NULL));
	expect_event(channel, RDMA_CM_EVENT_REJECTED, 28);
	assert_true(has_record("listener-elsewhere",
			       "%roce0, but the request is for " LINK_LOCAL "%roce0.3"));
	drop_id(client);

	drop_id(bound_id(RDMA_PS_TCP, LINK_LOCAL "%roce0", EADDRINUSE));
	hang_up(connect_to(LINK_LOCAL "%roce0.3", 0));
	drop_id(listener);
	run_command("ibweave net host1 vlan del 3");
}

static struct rdma_cm_id *resolved_id(const char *host)
{
	struct sockaddr_storage address = at(host);
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

	must(rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, 0));
	assert_ptr_equal(expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED, 0).cm.id, id);
	return id;
}

static void expect_source(const char *to, const char *source)
{
	struct rdma_cm_id *id = resolved_id(to);
	char text[INET6_ADDRSTRLEN];

	must(getnameinfo(rdma_get_local_addr(id), sizeof(struct sockaddr_in6), text, sizeof(text),
			 NULL, 0, NI_NUMERICHOST));
	assert_string_equal(text, source);
	drop_id(id);
}

static void the_longest_prefix_chooses_the_interface_and_the_source(void **state)
{
	run_command("for i in 1 2; do n=\"ibweave net host$i\"; $n vlan add 6 &&"
		    "$n addr add 11.0.0.$i/8 && $n addr add 11.1.0.$i/24 dev roce0.6 &&"
		    "$n addr add 11.2.0.$i/24 && $n addr add fd06::$i/16 &&"
		    "$n addr add fd06:1::$i/64 dev roce0.6 || exit; done");
	expect_source("11.0.0.2", "11.0.0.1");
	expect_source("11.2.0.2", "11.2.0.1");
	expect_source("11.1.0.2", "11.1.0.1");
	expect_source("fd06:1::2", "fd06:1::1");
	run_command("for i in 1 2; do n=\"ibweave net host$i\"; $n vlan del 6 &&"
		    "$n addr del 11.0.0.$i && $n addr del 11.2.0.$i && $n addr del fd06::$i ||"
		    "exit; done");
}

static void expect_no_resolution(struct rdma_cm_id *id, const char *host, int error)
{
	struct sockaddr_storage address = at(host);

	assert_fails(rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, RESOLVE_MS), error);
}

/* ip_route_output_key_hash_rcu() looks for the source address, and then for the interface. */
static void nothing_resolves_from_a_deleted_ipv4_address_or_vlan(void **state)
{
	struct rdma_cm_id *plain, *tagged, *link_local;

	run_command("ibweave net host1 addr add 10.5.0.1/24 && ibweave net host1 vlan add 5 &&"
		    "ibweave net host1 addr add 10.5.5.1/24 dev roce0.5");
	plain = bound_id(RDMA_PS_TCP, "10.5.0.1", 0);
	tagged = bound_id(RDMA_PS_TCP, "10.5.5.1", 0);
	link_local = bound_id(RDMA_PS_TCP, LINK_LOCAL "%roce0.5", 0);
	run_command("ibweave net host1 addr del 10.5.0.1 && ibweave net host1 vlan del 5");
	expect_no_resolution(plain, "host2", ENETUNREACH);
	assert_true(has_record("stale-gid", "10.5.0.1 has left host1"));
	expect_no_resolution(tagged, "host2", ENETUNREACH);
	expect_no_resolution(link_local, "fe80::1b:ff:fe00:2", ENETUNREACH);

	run_command("ibweave net host1 addr add 10.5.5.1/24");
	expect_no_resolution(tagged, "host2", ENODEV);
	run_command("ibweave net host1 addr del 10.5.5.1");
	drop_id(plain);
	drop_id(tagged);
	drop_id(link_local);
}

/* process_one_req() looks the route up again at each try. */
static void a_resolution_ends_when_its_source_is_deleted(void **state)
{
	struct sockaddr_storage nobody = at("10.5.0.99");
	struct rdma_cm_id *id;

	run_command("ibweave net host1 addr add 10.5.0.1/24");
	id = bound_id(RDMA_PS_TCP, "10.5.0.1", 0);
	must(rdma_resolve_addr(id, NULL, (struct sockaddr *)&nobody, RESOLVE_MS));
	run_command("ibweave net host1 addr del 10.5.0.1");
	expect_event(channel, RDMA_CM_EVENT_ADDR_ERROR, -ENETUNREACH);
	drop_id(id);
}

static struct rdma_cm_event join(struct rdma_cm_id *id, const char *group,
				 enum rdma_cm_event_type outcome)
{
	struct sockaddr_storage address = at(group);

	must(rdma_join_multicast(id, (struct sockaddr *)&address, NULL));
	return expect_event(channel, outcome, 0).cm;
}

/* cma_make_mc_event(), whose error event has the status 0, and ib_init_ah_from_mcmember() */
static void a_join_looks_its_source_up_afresh(void **state)
{
	struct rdma_cm_id *id = bound_id(RDMA_PS_UDP, "host1", 0);
	struct ibv_ah_attr group;
	struct ibv_gid_entry entry;

	run_command("ibweave net host1 down");
	join(id, "239.1.2.4", RDMA_CM_EVENT_MULTICAST_ERROR);
	assert_true(has_record("stale-gid", "cannot send to 239.1.2.4"));
	run_command("ibweave net host1 up");
	group = join(id, "239.1.2.5", RDMA_CM_EVENT_MULTICAST_JOIN).param.ud.ah_attr;
	assert_int_equal(ibv_query_gid_ex(id->verbs, 1, group.grh.sgid_index, &entry, 0), 0);
	assert_int_equal(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
	assert_memory_equal(&entry.gid.raw[12], &id->route.addr.src_sin.sin_addr, 4);
	drop_id(id);
}

/* cma_resolve_iboe_route() needs only the interface; rdma_lag_get_ah_roce_slave() the entry. */
static void a_stale_source_has_a_route_but_cannot_connect(void **state)
{
	struct rdma_cm_id *id = resolved_id("host2");

	run_command("ibweave net host1 down && ibweave net host1 up");
	must(rdma_resolve_route(id, RESOLVE_MS));
	expect_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	add_qp(id, NULL);
	assert_fails(rdma_connect(id, NULL), EINVAL);
	assert_true(has_record("stale-gid", "since the id was bound to it"));
	drop_id(id);
}

/* cma_netevent_callback(), which knows only the ids that have resolved their route */
static void a_peer_that_is_found_at_another_mac_is_unreachable(void **state)
{
	struct sockaddr_storage address = at("10.4.0.50");
	struct rdma_cm_id *routed = new_id(channel, RDMA_PS_TCP), *unrouted, *finder;

	run_command("ibweave net host1 addr add 10.4.0.1/24 &&"
		    "ibweave net host2 addr add 10.4.0.50/24");
	resolve(routed, &address);
	unrouted = resolved_id("10.4.0.50");
	run_command("ibweave net host2 addr del 10.4.0.50 &&"
		    "ibweave net host3 addr add 10.4.0.50/24");
	finder = new_id(channel, RDMA_PS_TCP);
	must(rdma_resolve_addr(finder, NULL, (struct sockaddr *)&address, RESOLVE_MS));
	assert_ptr_equal(expect_event(channel, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT).cm.id,
			 routed);
	expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_true(has_record("neighbour-moved", "10.4.0.50 has moved to host3"));

	/* Nobody is told twice. */
	drop_id(resolved_id("10.4.0.50"));
	run_command("ibweave net host1 addr del 10.4.0.1 && ibweave net host3 addr del 10.4.0.50");
	drop_id(routed);
	drop_id(unrouted);
	drop_id(finder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_ends_use_v2_with_the_type_of_service),
		cmocka_unit_test(a_vlan_has_its_own_entries_and_mtu),
		cmocka_unit_test(a_qp_has_no_ece_options),
		cmocka_unit_test(a_failover_changes_the_address_of_bound_ids_alone),
		cmocka_unit_test(loopback_has_no_route_and_ipoib_no_adapter),
		cmocka_unit_test(a_group_is_its_ipv4_address),
		cmocka_unit_test(a_flap_moves_the_entry_that_an_id_holds),
		cmocka_unit_test(a_link_local_address_is_another_on_each_interface),
		cmocka_unit_test(the_longest_prefix_chooses_the_interface_and_the_source),
		cmocka_unit_test(nothing_resolves_from_a_deleted_ipv4_address_or_vlan),
		cmocka_unit_test(a_resolution_ends_when_its_source_is_deleted),
		cmocka_unit_test(a_join_looks_its_source_up_afresh),
		cmocka_unit_test(a_stale_source_has_a_route_but_cannot_connect),
		cmocka_unit_test(a_peer_that_is_found_at_another_mac_is_unreachable),
	};

	channel = rdma_create_event_channel();
	return !channel || cmocka_run_group_tests(tests, NULL, NULL);
}
