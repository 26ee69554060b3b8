/* The SA, asked through the MAD layer by an agent on every host of one small fat tree. */
#include "sm_fixture.h"

#include "mgmt/sa/sa.h"

#include <stdlib.h>
#include <string.h>

#define HOSTS 6
#define MCM(name) UMAD_SA_MCM_COMP_MASK_##name
#define TO_JOIN (MCM(MGID) | MCM(PORT_GID) | MCM(JOIN_STATE))
#define TO_CREATE (TO_JOIN | MCM(QKEY) | MCM(TCLASS) | MCM(PKEY) | MCM(SL) | MCM(FLOW_LABEL))
#define FULL UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER
#define SEND_ONLY UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER
#define GET UMAD_METHOD_GET
#define SET UMAD_METHOD_SET
#define TABLE UMAD_SA_METHOD_GET_TABLE
#define DELETE UMAD_SA_METHOD_DELETE

enum {
	BY_GIDS = BIT(2) | BIT(3),
	BY_LIDS = BIT(4) | BIT(5),
	BY_PKEY = BIT(13),
	BY_MTU = BIT(16) | BIT(17),
	BY_RATE = BIT(18) | BIT(19),
};

static struct {
	int status; /* or -errno */
	unsigned int count;
	_Alignas(8) u8 records[1 << 16];
} answer;

static struct sa_notice notices[16];
static unsigned int num_notices;

static void take_report(struct mad_agent *agent, const struct mad_message *message)
{
	struct umad_sa_packet packet;

	memcpy(&packet, message->mad, sizeof(packet));
	assert_in_range(num_notices, 0, ARRAY_SIZE(notices) - 1);
	memcpy(&notices[num_notices++], packet.data, sizeof(*notices));
	packet.mad_hdr.method = UMAD_METHOD_REPORT_RESP;
	mad_reply(agent, message, &packet, sizeof(packet));
}

static struct mad_agent client = {
	.mgmt_class = UMAD_CLASS_SUBN_ADM,
	.class_version = UMAD_SA_CLASS_VERSION,
	.methods = { MAD_METHOD(UMAD_METHOD_REPORT) },
	.rmpp = true,
	.receive = take_report,
};

static void take_answer(struct mad_request *request, int err, const struct mad_message *message)
{
	const struct umad_sa_packet *packet = (const void *)message->mad;
	size_t bytes = message->length - MAD_SA_HEADER_BYTES;
	unsigned int stride = be16_to_cpu(packet->attr_offset) * 8;

	answer.status = be16_to_cpu(packet->mad_hdr.status);
	answer.count = !stride ? 0 : mad_is_rmpp(message->mad) ? bytes / stride : 1;
	memcpy(answer.records, packet->data, min(bytes, sizeof(answer.records)));
}

static struct umad_sa_packet packet_for(u8 method, u16 attribute, u64 components)
{
	return (struct umad_sa_packet){
		.mad_hdr = { UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, method,
			     .tid = mad_new_tid(&client), .attr_id = cpu_to_be16(attribute) },
		.comp_mask = cpu_to_be64(components),
	};
}

static int exchange_packet(unsigned int host, const struct umad_sa_packet *packet)
{
	struct mad_address sa = mad_address_of_sa(host_port(host));
	struct mad_request request = { 1000, .done = take_answer };

	answer.status = -ETIMEDOUT;
	answer.count = 0;
	assert_int_equal(mad_post(&client, host_port(host), &sa, packet, sizeof(*packet), &request),
			 0);
	mad_flush();
	mad_cancel(&request);
	return answer.status;
}

static int ask_bytes(unsigned int host, u8 method, u16 attribute, u64 components,
		     const void *record, size_t size)
{
	struct umad_sa_packet packet = packet_for(method, attribute, components);

	memcpy(packet.data, record, size);
	return exchange_packet(host, &packet);
}

#define ask(host, method, name, components, record) \
	ask_bytes(host, method, UMAD_SA_ATTR_##name##_REC, components, record, sizeof(*(record)))

static void put_gid(void *to, unsigned int host)
{
	struct ib_gid gid = port_gid(host_port(host), 0);

	memcpy(to, &gid, sizeof(gid));
}

/* Three leaves of two hosts, and two spines. Host 4 has two LIDs, and host 5 a link of 1x SDR. */
static int make_fabric(void **state)
{
	make_two_levels(3, 2, 2, 1);
	host_port(4)->lmc = 1;
	host_port(5)->enabled_width = 1;
	host_port(5)->enabled_speed = SPEED_SDR;
	link_reset(host_port(5));
	return sm_start() ?: mad_register(&client);
}

static void a_get_needs_exactly_one_record_and_a_table_any_number(void **state)
{
	struct sa_node_record node = { .lid = cpu_to_be16(host_port(4)->lid + 1) };
	const struct sa_node_record *found = (void *)answer.records;

	assert_int_equal(ask(0, TABLE, NODE, 0, &node), 0);
	assert_int_equal(answer.count, HOSTS + 5);
	assert_int_equal(ask(0, GET, NODE, 0, &node), SA_STATUS(TOO_MANY_RECORDS));
	assert_int_equal(ask(0, GET, NODE, BIT(0), &node), 0);
	assert_string_equal((const char *)found->description, "node4");
	assert_int_equal(be16_to_cpu(found->lid), host_port(4)->lid);

	node.node_info[2] = NODE_SWITCH;
	assert_int_equal(ask(0, TABLE, NODE, BIT(4), &node), 0);
	assert_int_equal(answer.count, 5);
	assert_int_equal(ask(0, GET, NODE, BIT(0) | BIT(4), &node), SA_STATUS(NO_RECORDS));
	assert_int_equal(ask(0, TABLE, NODE, BIT(0) | BIT(4), &node), 0);
	assert_int_equal(answer.count, 0);
	assert_int_equal(ask(0, SET, NODE, 0, &node), UMAD_STATUS_ATTR_NOT_SUPPORTED);
}

static void every_bit_of_a_port_record_belongs_to_a_component(void **state)
{
	struct sa_port_record port = { .lid = cpu_to_be16(1) };

	assert_int_equal(ask(0, GET, PORT_INFO, BIT(0), &port), 0);
	memcpy(&port, answer.records, sizeof(port));
	assert_int_equal(ask(0, GET, PORT_INFO, UINT64_MAX, &port), 0);
	for (unsigned int bit = 0; bit < 8 * sizeof(port.port_info); bit++) {
		port.port_info[bit / 8] ^= BIT(bit % 8);
		assert_int_equal(ask(0, GET, PORT_INFO, UINT64_MAX, &port), SA_STATUS(NO_RECORDS));
		port.port_info[bit / 8] ^= BIT(bit % 8);
	}
	port.port_info[63] ^= 1;
	assert_int_equal(ask(0, GET, PORT_INFO, ~(1ULL << 57), &port), 0);
}

static void a_path_has_the_rate_of_its_slowest_link_and_obeys_selectors(void **state)
{
	const struct ibv_path_record *found = (void *)answer.records;
	struct ibv_path_record path = {};

	put_gid(&path.sgid, 0);
	put_gid(&path.dgid, 5);
	assert_int_equal(ask(0, GET, PATH, BY_GIDS, &path), 0);
	assert_int_equal(found->rate, 0x80 | IBV_RATE_2_5_GBPS);
	assert_int_equal(be16_to_cpu(found->dlid), host_port(5)->lid);

	put_gid(&path.dgid, 2);
	path.rate = UMAD_SA_SELECTOR_LESS_THAN << 6 | IBV_RATE_100_GBPS;
	path.mtu = UMAD_SA_SELECTOR_EXACTLY << 6 | IBV_MTU_1024;
	assert_int_equal(ask(0, GET, PATH, BY_GIDS, &path), 0);
	assert_int_equal(found->rate, 0x80 | IBV_RATE_100_GBPS);
	assert_int_equal(found->mtu, 0x80 | IBV_MTU_4096);
	assert_int_equal(ask(0, GET, PATH, BY_GIDS | BY_MTU | BY_RATE, &path), 0);
	assert_int_equal(found->rate, 0x80 | IBV_RATE_80_GBPS);
	assert_int_equal(found->mtu, 0x80 | IBV_MTU_1024);

	path.rate = UMAD_SA_SELECTOR_GREATER_THAN << 6 | IBV_RATE_100_GBPS;
	assert_int_equal(ask(0, GET, PATH, BY_GIDS | BY_RATE, &path), SA_STATUS(NO_RECORDS));
	path.mtu = 7;
	assert_int_equal(ask(0, GET, PATH, BY_GIDS | BY_MTU, &path), SA_STATUS(REQ_INVALID));

	put_gid(&path.dgid, 4);
	assert_int_equal(ask(0, TABLE, PATH, BY_GIDS, &path), 0);
	assert_int_equal(answer.count, 2);
	assert_int_equal(ask(0, TABLE, PATH, 0, &path), 0);
	assert_int_equal(answer.count, 12 * 12);
}

static void limited_members_neither_see_nor_reach_each_other(void **state)
{
	struct ibv_path_record path = { .slid = cpu_to_be16(1), .dlid = cpu_to_be16(2) };

	for (unsigned int host = 0; host < 2; host++)
		port_set_pkeys(host_port(host), 0, (u16[]){ 0x7fff, 0x0005 }, 2);
	assert_int_equal(ask(0, GET, PATH, BY_LIDS, &path), SA_STATUS(NO_RECORDS));
	assert_int_equal(ask(2, GET, PATH, BY_LIDS, &path), SA_STATUS(NO_RECORDS));
	assert_int_equal(ask(0, TABLE, NODE, 0, &path), 0);
	assert_int_equal(answer.count, HOSTS + 4);

	port_set_pkeys(host_port(1), 1, (u16[]){ 0x8005 }, 1);
	assert_int_equal(ask(0, GET, PATH, BY_LIDS, &path), 0);
	assert_int_equal(be16_to_cpu(((struct ibv_path_record *)answer.records)->pkey), 5);
	path.pkey = cpu_to_be16(0xffff);
	assert_int_equal(ask(0, GET, PATH, BY_LIDS | BY_PKEY, &path), SA_STATUS(NO_RECORDS));
	for (unsigned int host = 0; host < 2; host++)
		port_set_pkeys(host_port(host), 0, (u16[]){ 0xffff, 0 }, 2);
}

static void an_answer_past_the_limit_is_refused(void **state)
{
	struct ibv_path_record path = {};

	for_each_fabric_port(port) {
		if (is_end_port(port)) {
			port->lmc = 7;
			port_changed(port, PORT_CHANGED_LID);
		}
	}
	assert_int_equal(ask(0, TABLE, PATH, 0, &path), SA_STATUS(NO_RESOURCES));
	path.slid = cpu_to_be16(host_port(0)->lid);
	path.dlid = cpu_to_be16(host_port(1)->lid + 127);
	assert_int_equal(ask(0, GET, PATH, BY_LIDS, &path), 0);
}

static int membership(unsigned int host, u8 method, u64 components, u8 join_state)
{
	struct umad_sa_mcmember_record record = {
		.mgid = { 0xff, 0x12, 1, 2, 3 },
		.pkey = cpu_to_be16(0xffff),
		.scope_state = join_state,
	};

	put_gid(record.portgid, host);
	return ask(host, method, MCMEMBER, components, &record);
}

static void count_arrival(const struct port *port, void *arg)
{
	*(unsigned int *)arg += 1U << (4 * port->node);
}

/* One hexadecimal digit for each host, from the right: how many copies it gets. */
static unsigned int copies_from(unsigned int host)
{
	unsigned int copies = 0;

	route_multicast(host_port(host), IB_LID_MULTICAST_MIN + 1, 0xffff, 64, count_arrival,
			&copies);
	return copies;
}

static void joins_and_leaves_are_checked(void **state)
{
	assert_int_equal(membership(0, SET, TO_JOIN, FULL), SA_STATUS(INSUF_COMPS));
	assert_int_equal(membership(0, SET, TO_CREATE, UMAD_SA_MCM_JOIN_STATE_NON_MEMBER),
			 SA_STATUS(REQ_INVALID));
	assert_int_equal(membership(0, SET, TO_CREATE, FULL), 0);
	assert_int_equal(membership(5, SET, TO_JOIN, FULL), SA_STATUS(REQ_INVALID));
	assert_int_equal(membership(1, DELETE, TO_JOIN, FULL), SA_STATUS(REQ_INVALID));
	assert_int_equal(membership(0, DELETE, TO_JOIN, SEND_ONLY), SA_STATUS(REQ_INVALID));
	assert_int_equal(membership(0, TABLE, 0, 0), 0);
	assert_int_equal(answer.count, 2);
	assert_int_equal(membership(0, DELETE, TO_JOIN, FULL), 0);
	assert_int_equal(membership(0, GET, MCM(MGID), 0), SA_STATUS(NO_RECORDS));
}

static void a_tree_reaches_each_receiver_once_through_link_changes(void **state)
{
	assert_int_equal(membership(0, SET, TO_CREATE, SEND_ONLY), 0);
	for (unsigned int host = 1; host < 5; host++)
		assert_int_equal(membership(host, SET, TO_JOIN, host == 3 ? SEND_ONLY : FULL), 0);

	for (unsigned int link = 0; link < 6; link++) {
		struct port *uplink = node_port(switch_at(link / 2), 3 + link % 2);

		link_set_plugged(uplink, false);
		assert_int_equal(copies_from(0), 0x10110);
		assert_int_equal(copies_from(3), 0x10110);
		assert_int_equal(copies_from(4), 0x00110);
		link_set_plugged(uplink, true);
	}
	link_reset(host_port(0));
	link_reset(host_port(2));
	assert_int_equal(copies_from(3), 0x10010);
	assert_int_equal(membership(1, DELETE, TO_JOIN, FULL), 0);
	assert_int_equal(copies_from(3), 0x10000);
	assert_int_equal(membership(4, DELETE, TO_JOIN, FULL), 0);
	assert_int_equal(membership(3, DELETE, TO_JOIN, SEND_ONLY), 0);
	assert_int_equal(copies_from(3), 0);
}

static void a_service_lasts_until_it_is_deleted_or_its_lease_ends(void **state)
{
	struct sa_service_record service = { .id = cpu_to_be64(7), .key = { 1 }, .name = "db" };
	const struct sa_service_record *found = (void *)answer.records;
	const u64 by_id = BIT(0) | BIT(1), lease = BIT(4), name = BIT(6);

	put_gid(&service.gid, 1);
	assert_int_equal(ask(1, SET, SERVICE, BIT(0), &service), SA_STATUS(INSUF_COMPS));
	assert_int_equal(ask(1, SET, SERVICE, by_id, &service), 0);
	assert_int_equal(ask(2, GET, SERVICE, name, &service), 0);
	assert_int_equal(be64_to_cpu(found->id), 7);
	assert_int_equal(found->key[0], 0);
	assert_int_equal(ask(1, DELETE, SERVICE, by_id, &service), 0);
	assert_int_equal(ask(1, DELETE, SERVICE, by_id, &service), SA_STATUS(NO_RECORDS));
	assert_int_equal(ask(1, SET, SERVICE, by_id | lease, &service), 0);
	assert_int_equal(ask(2, GET, SERVICE, name, &service), SA_STATUS(NO_RECORDS));
}

static int subscribe(bool on, u16 trap)
{
	struct sa_inform_info info = {
		.first_lid = cpu_to_be16(0xffff),
		.is_generic = 1,
		.subscribe = on,
		.type = cpu_to_be16(0xffff),
		.trap_number = cpu_to_be16(trap),
		.producer = cpu_to_be32(0xffffff),
	};

	return ask_bytes(1, SET, UMAD_ATTR_INFORM_INFO, 0, &info, sizeof(info));
}

/* Checks the reports since the last call; a trap of 0 ends the list. */
static void assert_reported(const u16 *traps)
{
	unsigned int count = 0;

	mad_flush();
	for (; traps[count]; count++)
		assert_int_equal(be16_to_cpu(notices[count].smp.trap), traps[count]);
	assert_int_equal(num_notices, count);
	num_notices = 0;
}

static void subscribers_hear_of_ports_groups_and_traps(void **state)
{
	struct ib_gid gid = port_gid(host_port(3), 0);

	mad_flush();
	assert_int_equal(subscribe(false, 0xffff), SA_STATUS(REQ_INVALID));
	assert_int_equal(subscribe(true, UMAD_SM_BAD_MKEY_TRAP), SA_STATUS(REQ_INVALID));
	assert_int_equal(subscribe(true, 0xffff), 0);
	link_set_plugged(host_port(3), false);
	assert_reported((u16[]){ 65, 128, 0 });
	assert_memory_equal(notices[0].smp.details + SA_NOTICE_SUBJECT, &gid, sizeof(gid));
	assert_int_equal(membership(0, SET, TO_CREATE, FULL), 0);
	assert_int_equal(membership(0, DELETE, TO_JOIN, FULL), 0);
	assert_reported((u16[]){ 66, 67, 0 });

	assert_int_equal(subscribe(false, 0xffff), 0);
	assert_int_equal(subscribe(true, 64), 0);
	link_set_plugged(host_port(3), true);
	assert_reported((u16[]){ 64, 0 });
	assert_int_equal(subscribe(false, 64), 0);
}

static void each_island_has_an_sa_that_knows_only_its_own(void **state)
{
	struct sa_node_record any = {};

	for (unsigned int num = 3; num <= 4; num++)
		link_set_plugged(node_port(switch_at(0), num), false);
	assert_int_equal(ask(0, TABLE, NODE, 0, &any), 0);
	assert_int_equal(answer.count, 3);
	assert_int_equal(ask(2, TABLE, NODE, 0, &any), 0);
	assert_int_equal(answer.count, 8);
	for (unsigned int num = 3; num <= 4; num++)
		link_set_plugged(node_port(switch_at(0), num), true);
	assert_int_equal(ask(2, TABLE, NODE, 0, &any), 0);
	assert_int_equal(answer.count, 11);
}

/* Sparse masks over mostly sensible records, so that many get past the first checks. */
static void random_requests_all_get_an_answer(void **state)
{
	static const u8 methods[] = { GET, SET, TABLE, DELETE, UMAD_SA_METHOD_GET_MULTI };
	static const u8 attributes[] = {
		1,    3,    0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18, 0x20,
		0x30, 0x31, 0x33, 0x35, 0x36, 0x38, 0x38, 0x3a, 0xf3, 0x99
	};

	srandom(1);
	for (unsigned int i = 0; i < 3000; i++) {
		u64 some = random(), others = random();
		u64 components = i % 2 ? some & others : some | others;
		struct umad_sa_packet packet =
			packet_for(methods[random() % ARRAY_SIZE(methods)],
				   attributes[random() % ARRAY_SIZE(attributes)], components | 1);

		for (size_t at = 0; at < sizeof(packet.data); at++)
			packet.data[at] = random() % 4 ? 0 : random() % (i % 3 ? 3 : 256);
		for (unsigned int gids = random() % 4; gids; gids--)
			put_gid(packet.data + 8 * (1 + random() % 5), random() % HOSTS);
		packet.sm_key[7] = i % 5 == 0;
		num_notices = 0;
		assert_true(exchange_packet(random() % HOSTS, &packet) >= 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_get_needs_exactly_one_record_and_a_table_any_number),
		cmocka_unit_test(every_bit_of_a_port_record_belongs_to_a_component),
		cmocka_unit_test(a_path_has_the_rate_of_its_slowest_link_and_obeys_selectors),
		cmocka_unit_test(limited_members_neither_see_nor_reach_each_other),
		cmocka_unit_test(joins_and_leaves_are_checked),
		cmocka_unit_test(a_tree_reaches_each_receiver_once_through_link_changes),
		cmocka_unit_test(a_service_lasts_until_it_is_deleted_or_its_lease_ends),
		cmocka_unit_test(subscribers_hear_of_ports_groups_and_traps),
		cmocka_unit_test(each_island_has_an_sa_that_knows_only_its_own),
		/* These two leave the fabric changed. */
		cmocka_unit_test(random_requests_all_get_an_answer),
		cmocka_unit_test(an_answer_past_the_limit_is_refused),
	};
	/* The manager's agents register themselves, so nothing else would link them in. */
	static const void *const linked[] __attribute__((used)) = { sa_answer };

	return cmocka_run_group_tests(tests, make_fabric, NULL);
}
