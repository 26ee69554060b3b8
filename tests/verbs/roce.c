/*
 * Verbs on Ethernet, against Linux 6.12's core and mlx5: GID tables, addresses, and what arrives.
 * The two adapters are on two rails of one switch, and the interfaces' MTU is 1500.
 */
#include "lib/command.h"
#include "lib/refusal.h"
#include "lib/work.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/ip.h>

enum {
	V1_LINK_LOCAL,
	V2_LINK_LOCAL,
	V1_IPV4,
	V2_IPV4,
	V1_IPV6,
	V2_IPV6,
	FIRST_FREE
};

#define TO_RTR                                                                          \
	(IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | \
	 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)

static union ibv_gid gid_at(const struct side *side, int index)
{
	union ibv_gid gid;

	assert_int_equal(ibv_query_gid(side->context, 1, index, &gid), 0);
	return gid;
}

static union ibv_gid gid_of(const char *text)
{
	union ibv_gid gid;

	assert_int_equal(inet_pton(AF_INET6, text, &gid), 1);
	return gid;
}

static bool has_gid(const struct side *side, int index, union ibv_gid gid, int type)
{
	struct ibv_gid_entry entry;

	return !ibv_query_gid_ex(side->context, 1, index, &entry, 0) &&
	       entry.gid_type == (uint32_t)type && !memcmp(&entry.gid, &gid, sizeof(gid));
}

static bool is_empty(const struct side *side, int index)
{
	struct ibv_gid_entry entry;

	return ibv_query_gid_ex(side->context, 1, index, &entry, 0) == ENODATA;
}

static void aim(struct side *side, int index, union ibv_gid dgid)
{
	side->attr.ah_attr.is_global = 1;
	side->attr.ah_attr.grh.sgid_index = index;
	side->attr.ah_attr.grh.dgid = dgid;
	side->attr.retry_cnt = 1;
}

/* A contact without a port leaves the address as aim() has set it. */
static void connect_from(struct side *side, int index, const struct side *peer, int peer_index)
{
	aim(side, index, gid_at(peer, peer_index));
	side_connect(side, (struct contact){ .qpn = peer->qp->qp_num });
}

static int try_rtr(struct side *side, int index, union ibv_gid dgid)
{
	side_set_state(side, IBV_QPS_RESET);
	aim(side, index, dgid);
	side_connect_until(side, (struct contact){ .qpn = 1 }, IBV_QPS_INIT);
	side->attr.qp_state = IBV_QPS_RTR;
	return ibv_modify_qp(side->qp, &side->attr, TO_RTR);
}

static void expect_write(struct pair *pair, uint32_t length, enum ibv_wc_status status)
{
	struct contact b = { (uintptr_t)pair->b.buffer, pair->b.mr->rkey, 0, {} };

	post(&pair->a, b, IBV_WR_RDMA_WRITE, length);
	expect(&pair->a, status);
}

static void open_on_one_port(struct pair *pair, enum ibv_qp_type type)
{
	pair_close(pair);
	side_open(&pair->a, (struct side_options){ .type = type });
	side_open(&pair->b, (struct side_options){ .type = type });
}

static void open_on_two_rails(struct pair *pair, enum ibv_qp_type type)
{
	pair_close(pair);
	pair_open(pair, (struct side_options){ .type = type });
}

/* mlx5_query_port_roce() */
static void a_port_is_ethernet_and_its_mtu_follows_its_interface(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct ibv_device_attr_ex device;
	struct ibv_port_attr port;

	side_open(side, (struct side_options){});
	assert_int_equal(ibv_query_port(side->context, 1, &port), 0);
	assert_int_equal(port.link_layer, IBV_LINK_LAYER_ETHERNET);
	assert_int_equal(port.lid | port.sm_lid, 0);
	assert_int_equal(port.pkey_tbl_len, 1);
	assert_int_equal(port.port_cap_flags, IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS);
	assert_int_equal(port.active_mtu, IBV_MTU_1024);

	/* iboe_get_mtu() keeps 96 bytes for headers. */
	run_command("ibweave net host1 mtu 4191");
	assert_int_equal(ibv_query_port(side->context, 1, &port), 0);
	assert_int_equal(port.active_mtu, IBV_MTU_2048);
	run_command("ibweave net host1 mtu 4192");
	assert_int_equal(ibv_query_port(side->context, 1, &port), 0);
	assert_int_equal(port.active_mtu, IBV_MTU_4096);
	run_command("ibweave net host1 mtu 1500");

	assert_int_equal(ibv_query_device_ex(side->context, NULL, &device), 0);
	assert_int_equal(device.tm_caps.max_num_tags, 0);
	assert_false(device.orig_attr.device_cap_flags & IBV_DEVICE_AUTO_PATH_MIG);
}

static void each_address_has_a_v1_and_a_v2_entry(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct ibv_gid_entry table[FIRST_FREE + 1];

	side_open(side, (struct side_options){});
	assert_int_equal(ibv_query_gid_table(side->context, table, FIRST_FREE + 1, 0), FIRST_FREE);
	for (int i = 0; i < FIRST_FREE; i++) {
		assert_int_equal(table[i].gid_index, i);
		assert_int_equal(table[i].gid_type,
				 i % 2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1);
		assert_int_equal(table[i].ndev_ifindex, if_nametoindex("roce0"));
		assert_memory_equal(&table[i].gid, &table[i ^ 1].gid, sizeof(union ibv_gid));
	}
	assert_true(IN6_IS_ADDR_LINKLOCAL((struct in6_addr *)&table[V2_LINK_LOCAL].gid));
	assert_true(IN6_IS_ADDR_V4MAPPED((struct in6_addr *)&table[V2_IPV4].gid));
	assert_true(is_empty(side, FIRST_FREE));
}

/* roce_gid_mgmt.c, and cache.c's find_gid() and del_gid() */
static void a_new_address_takes_the_first_free_entries(void **state)
{
	const union ibv_gid first = gid_of("::ffff:10.1.0.1"), second = gid_of("fd00:7::1");
	struct side *side = &((struct pair *)*state)->a;

	side_open(side, (struct side_options){});
	run_command("ibweave net host1 addr add 10.1.0.1/24");
	for (int entry = 0; entry < 2; entry++)
		expect_event(side->context, IBV_EVENT_GID_CHANGE);
	assert_false(is_readable(side->context->async_fd));
	run_command(
		"ibweave net host1 addr add fd00:7::1/64 && ibweave net host1 addr del 10.1.0.1");
	assert_true(is_empty(side, FIRST_FREE) && is_empty(side, FIRST_FREE + 1));
	assert_true(has_gid(side, FIRST_FREE + 3, second, IBV_GID_TYPE_ROCE_V2));

	assert_int_equal(try_rtr(side, FIRST_FREE + 1, gid_at(side, V2_IPV4)), ENODATA);
	assert_true(has_record("stale-gid", "since 10.1.0.1 left it; sgid_index 3 "));
	run_command("ibweave net host1 addr add 10.1.0.1/24");
	assert_true(has_gid(side, FIRST_FREE, first, IBV_GID_TYPE_ROCE_V1));
	run_command("ibweave net host1 addr del 10.1.0.1 && ibweave net host1 addr del fd00:7::1");
}

static void a_flap_moves_the_entry_that_a_qp_holds(void **state)
{
	struct pair *pair = *state;
	union ibv_gid ipv4;

	open_on_two_rails(pair, IBV_QPT_RC);
	ipv4 = gid_at(&pair->a, V2_IPV4);
	pair->a.attr.retry_cnt = 1;
	pair_connect(pair);
	run_command("ibweave link down 'host1 mlx5_0' && ibweave link up 'host1 mlx5_0'");
	expect_write(pair, 8, IBV_WC_SUCCESS);

	run_command("ibweave net host1 down");
	assert_true(!is_empty(&pair->a, V2_LINK_LOCAL) && is_empty(&pair->a, V1_IPV4));
	run_command("ibweave net host1 up");
	assert_true(has_gid(&pair->a, V1_IPV4, ipv4, IBV_GID_TYPE_ROCE_V1));
	assert_true(is_empty(&pair->a, V2_IPV4));
	assert_true(has_gid(&pair->a, V2_IPV4 + 1, ipv4, IBV_GID_TYPE_ROCE_V2));
	expect_write(pair, 8, IBV_WC_RETRY_EXC_ERR);
	assert_true(has_record("stale-gid", "its address has gone; sgid_index 4 "));

	open_on_two_rails(pair, IBV_QPT_RC);
	run_command("ibweave net host1 down && ibweave net host1 up");
	assert_true(has_gid(&pair->a, V2_IPV4, ipv4, IBV_GID_TYPE_ROCE_V2));
}

/* rdma_fill_sgid_attr(), ib_resolve_eth_dmac() and rdma_resolve_ip() */
static void a_wrong_address_fails_the_modify_and_is_explained(void **state)
{
	struct pair *pair = *state;
	struct side *side = &pair->a;
	union ibv_gid peer, absent;
	uint64_t began;

	open_on_two_rails(pair, IBV_QPT_RC);
	peer = gid_at(&pair->b, V2_IPV4);
	absent = gid_at(side, V2_IPV4);
	absent.raw[15] = 99;

	assert_int_equal(try_rtr(side, 40, peer), ENODATA);
	assert_true(has_record("empty-gid",
			       "sgid_index 40 of host1 mlx5_0 port 1 is empty; sgid_index 3 "));
	assert_int_equal(try_rtr(side, V2_LINK_LOCAL, peer), EINVAL);
	assert_true(has_record("mixed-families", "is IPv4; sgid_index 3 "));
	began = now_ns();
	assert_int_equal(try_rtr(side, V2_IPV4, absent), ETIMEDOUT);
	assert_true(now_ns() - began >= 1000000000);
	assert_true(has_record("no-such-host", ".99"));
	assert_int_equal(try_rtr(side, V2_IPV6, gid_of("2001:db8::1")), ENETUNREACH);
	assert_int_equal(try_rtr(side, V2_LINK_LOCAL, gid_at(&pair->b, V2_LINK_LOCAL)), ETIMEDOUT);
	assert_true(has_record("wrong-rail", "sgid_index 1 of host1 mlx5_1 port 1"));
	run_command("ibweave link down 'host1 mlx5_0'");
	assert_int_equal(try_rtr(side, V2_IPV4, peer), ETIMEDOUT);
	run_command("ibweave link up 'host1 mlx5_0'");

	side->attr.alt_ah_attr = side->attr.ah_attr;
	side->attr.alt_port_num = 1;
	assert_int_equal(ibv_modify_qp(side->qp, &side->attr, TO_RTR | IBV_QP_ALT_PATH), EINVAL);
	side->attr.ah_attr.is_global = 0;
	assert_int_equal(ibv_modify_qp(side->qp, &side->attr, TO_RTR), EINVAL);
	assert_true(has_record("no-grh", "is sgid_index 3"));
}

static void an_address_handle_is_checked_alike_and_keeps_its_pd(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	struct ibv_ah_attr attr = { .port_num = 1 };
	struct ibv_pd *pd;
	struct ibv_ah *ah;

	side_open(side, (struct side_options){});
	pd = ibv_alloc_pd(side->context);
	assert_refused(ibv_create_ah(pd, &attr), EINVAL);
	run_command(
		"ibweave explain --json | jq -e 'any(.operation == \"ibv_create_ah\" and .rule == \"no-grh\")' >/dev/null");
	attr = port_address_vector(side_contact(side).port);
	attr.grh.dgid.raw[15] = 99;
	assert_refused(ibv_create_ah(pd, &attr), ETIMEDOUT);
	attr.grh.dgid = gid_at(side, V2_IPV4);
	ah = ibv_create_ah(pd, &attr);
	assert_non_null(ah);
	assert_int_equal(ibv_dealloc_pd(pd), EBUSY);
	assert_int_equal(ibv_destroy_ah(ah), 0);
	assert_int_equal(ibv_dealloc_pd(pd), 0);
}

static void only_v2_with_a_global_address_crosses_rails(void **state)
{
	struct pair *pair = *state;

	for (int index = 0; index < FIRST_FREE; index++) {
		open_on_one_port(pair, IBV_QPT_RC);
		connect_from(&pair->a, index, &pair->b, index);
		connect_from(&pair->b, index, &pair->a, index);
		expect_write(pair, 5000, IBV_WC_SUCCESS);
		if (index == V2_LINK_LOCAL)
			continue;
		open_on_two_rails(pair, IBV_QPT_RC);
		connect_from(&pair->a, index, &pair->b, index);
		connect_from(&pair->b, index, &pair->a, index);
		expect_write(pair, 5000, index % 2 ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR);
	}
	assert_true(has_record("wrong-rail", "on another rail"));
	assert_true(has_record("not-routable", "RoCE v1 cannot cross; sgid_index 3 "));
}

static void both_ends_must_use_one_roce_version(void **state)
{
	struct pair *pair = *state;

	open_on_one_port(pair, IBV_QPT_RC);
	connect_from(&pair->a, V2_IPV4, &pair->b, V1_IPV4);
	connect_from(&pair->b, V1_IPV4, &pair->a, V2_IPV4);
	expect_write(pair, 8, IBV_WC_RETRY_EXC_ERR);
	assert_true(has_record("roce-version", "which is v1; sgid_index 3 there would match"));
}

static void a_path_mtu_above_the_interfaces_loses_long_packets(void **state)
{
	struct pair *pair = *state;

	open_on_two_rails(pair, IBV_QPT_RC);
	run_command("ibweave net host1 mtu 9000 dev roce0");
	pair->a.attr.path_mtu = pair->b.attr.path_mtu = IBV_MTU_4096;
	pair->a.attr.retry_cnt = 1;
	pair_connect(pair);
	expect_write(pair, 1024, IBV_WC_SUCCESS);
	expect_write(pair, 4096, IBV_WC_RETRY_EXC_ERR);
	assert_true(has_record("mtu-too-large", "roce1 of host1 has an MTU of 1500"));
	run_command("ibweave net host1 mtu 1500 dev roce0");
}

static struct ibv_wc send_datagram(struct pair *pair)
{
	post_receive(&pair->b, 0, 0, 140);
	post(&pair->a, (struct contact){ .qpn = pair->b.qp->qp_num }, IBV_WR_SEND, 100);
	expect(&pair->a, IBV_WC_SUCCESS);
	return expect(&pair->b, IBV_WC_SUCCESS);
}

static void check_header(const struct side *at, int index)
{
	const struct iphdr *ipv4 = (const void *)(at->buffer + 20);
	const struct ibv_grh *grh = (const void *)at->buffer;
	/* The BTH, the DETH, the payload and the ICRC. */
	const int length = 12 + 8 + 100 + 4;

	if (index == V2_IPV4) {
		assert_int_equal(ipv4->version, 4);
		assert_int_equal(ipv4->tos, 0x68);
		assert_int_equal(ipv4->ttl, 9);
		assert_int_equal(ntohs(ipv4->tot_len), 20 + 8 + length);
		return;
	}
	assert_int_equal(ntohl(grh->version_tclass_flow), 0x66812345);
	assert_int_equal(grh->next_hdr, index % 2 ? IPPROTO_UDP : 0x1b);
	assert_int_equal(ntohs(grh->paylen), length + (index % 2 ? 8 : 0));
	assert_int_equal(grh->hop_limit, 9);
}

/* libibverbs' ibv_init_ah_from_wc() must find the same entry again from it. */
static void a_datagram_starts_with_its_network_header(void **state)
{
	struct pair *pair = *state;

	for (int index = 0; index < FIRST_FREE; index++) {
		struct ibv_ah_attr back;
		struct ibv_wc wc;

		open_on_one_port(pair, IBV_QPT_UD);
		pair->a.attr.ah_attr.grh = (struct ibv_global_route){ .flow_label = 0x12345,
								      .hop_limit = 9,
								      .traffic_class = 0x68 };
		connect_from(&pair->a, index, &pair->b, index);
		connect_from(&pair->b, index, &pair->a, index);
		wc = send_datagram(pair);
		check_header(&pair->b, index);
		assert_int_equal(
			ibv_init_ah_from_wc(pair->b.context, 1, &wc, (void *)pair->b.buffer, &back),
			0);
		assert_int_equal(back.grh.sgid_index, index);
	}
}

static void a_gateway_takes_one_hop(void **state)
{
	struct pair *pair = *state;

	open_on_two_rails(pair, IBV_QPT_UD);
	pair->a.attr.ah_attr.grh.hop_limit = 2;
	pair->b.attr.ah_attr.grh.hop_limit = 1;
	pair_connect(pair);
	send_datagram(pair);
	assert_int_equal(((struct iphdr *)(pair->b.buffer + 20))->ttl, 1);

	post_receive(&pair->a, 0, 0, 140);
	post(&pair->b, side_contact(&pair->a), IBV_WR_SEND, 100);
	expect(&pair->b, IBV_WC_SUCCESS);
	expect_nothing(&pair->a);
	assert_true(has_record("hop-limit", "needs a hop_limit above 1"));
}

/* RoCE v1 takes the MAC from a link-local GID, and nobody has the one in fe80::5. */
static void answers_go_to_the_mac_that_the_responder_holds(void **state)
{
	struct pair *pair = *state;

	open_on_one_port(pair, IBV_QPT_RC);
	run_command("ibweave net host1 addr add fe80::5/64");
	connect_from(&pair->a, FIRST_FREE, &pair->b, V1_LINK_LOCAL);
	connect_from(&pair->b, V1_LINK_LOCAL, &pair->a, FIRST_FREE);
	fill_pattern(pair->a.buffer, 8, 1);
	expect_write(pair, 8, IBV_WC_RETRY_EXC_ERR);
	assert_true(has_pattern(pair->b.buffer, 8, 1));
	assert_true(has_record("no-route", "the answer does not: the route to fe80::5 ends"));
	run_command("ibweave net host1 addr del fe80::5");
}

static void open_group(struct pair *pair, int index, const union ibv_gid *group)
{
	open_on_one_port(pair, IBV_QPT_UD);
	aim(&pair->a, index, *group);
	side_connect(&pair->a, (struct contact){});
	side_connect(&pair->b, side_contact(&pair->a));
	assert_int_equal(ibv_attach_mcast(pair->b.qp, group, 0), 0);
}

static void expect_multicast(struct pair *pair, bool arrives)
{
	post_receive(&pair->b, 0, 0, 140);
	post(&pair->a, (struct contact){ .qpn = 0xffffff }, IBV_WR_SEND, 100);
	expect(&pair->a, IBV_WC_SUCCESS);
	if (arrives)
		expect(&pair->b, IBV_WC_SUCCESS);
	else
		expect_nothing(&pair->b);
}

/* ib_resolve_eth_dmac() takes any group, but a v2 packet has one IP header for both addresses. */
static void a_v2_multicast_needs_a_source_of_its_groups_family(void **state)
{
	const union ibv_gid groups[] = { gid_of("ff0e::1"), gid_of("::ffff:239.1.1.1") };
	struct pair *pair = *state;

	for (int is_ipv4 = 0; is_ipv4 < 2; is_ipv4++) {
		for (int index = 0; index < FIRST_FREE; index++) {
			open_group(pair, index, &groups[is_ipv4]);
			expect_multicast(pair, index % 2 == 0 || (index == V2_IPV4) == is_ipv4);
			assert_int_equal(ibv_detach_mcast(pair->b.qp, &groups[is_ipv4], 0), 0);
		}
	}
	assert_true(has_record("mixed-families", "the route to ff0e::1 ends"));
	assert_true(has_record("mixed-families", "the route to 239.1.1.1 ends"));
}

static void a_multicast_from_a_deleted_address_does_not_loop_back(void **state)
{
	const union ibv_gid group = gid_of("::ffff:239.1.1.2");
	struct pair *pair = *state;

	run_command("ibweave net host1 addr add 10.1.0.1/24");
	open_group(pair, FIRST_FREE + 1, &group);
	expect_multicast(pair, true);
	run_command("ibweave net host1 addr del 10.1.0.1");
	expect_multicast(pair, false);
	assert_true(has_record("stale-gid", "the route to 239.1.1.2 ends"));
	assert_int_equal(ibv_detach_mcast(pair->b.qp, &group, 0), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(a_port_is_ethernet_and_its_mtu_follows_its_interface),
		OWN_PAIR_TEST(each_address_has_a_v1_and_a_v2_entry),
		OWN_PAIR_TEST(a_new_address_takes_the_first_free_entries),
		OWN_PAIR_TEST(a_flap_moves_the_entry_that_a_qp_holds),
		OWN_PAIR_TEST(a_wrong_address_fails_the_modify_and_is_explained),
		OWN_PAIR_TEST(an_address_handle_is_checked_alike_and_keeps_its_pd),
		OWN_PAIR_TEST(only_v2_with_a_global_address_crosses_rails),
		OWN_PAIR_TEST(both_ends_must_use_one_roce_version),
		OWN_PAIR_TEST(a_path_mtu_above_the_interfaces_loses_long_packets),
		OWN_PAIR_TEST(a_datagram_starts_with_its_network_header),
		OWN_PAIR_TEST(a_gateway_takes_one_hop),
		OWN_PAIR_TEST(answers_go_to_the_mac_that_the_responder_holds),
		OWN_PAIR_TEST(a_v2_multicast_needs_a_source_of_its_groups_family),
		OWN_PAIR_TEST(a_multicast_from_a_deleted_address_does_not_loop_back),
	};

	setenv("MLX5_DEBUG_FILE", "/dev/null", 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
