/* The SMA, and the ways that SMPs reach it. Node A plays the subnet manager. */
#include "mad_fixture.h"

#include "mgmt/sma/sma.h"
#include "wire/smp.h"

#include <infiniband/mad.h>
#include <unistd.h>

#define PERMISSIVE IB_LID_PERMISSIVE
#define PORT_INFO UMAD_SM_ATTR_PORT_INFO

static struct witness manager;

static int set_up(void **state)
{
	if (!arena_base)
		make_fabric();
	return enlist(&manager, (struct mad_agent){ .port = end_port(A),
						    .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
						    .methods = { MAD_METHOD(UMAD_METHOD_TRAP) } });
}

static int tear_down(void **state)
{
	mad_unregister(&manager.agent);
	return 0;
}

static u32 field(enum MAD_FIELDS name)
{
	return mad_get_field(manager.mad.smp.data, 0, name);
}

static u16 status(void)
{
	assert_int_equal(manager.ended, 1);
	return be16_to_cpu(manager.mad.hdr.status);
}

static union mad directed(const char *path, u16 dr_slid, u16 dr_dlid)
{
	union mad mad =
		make_mad(UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO);

	mad.smp.dr_slid = cpu_to_be16(dr_slid);
	mad.smp.dr_dlid = cpu_to_be16(dr_dlid);
	while (*path)
		mad.smp.initial_path[++mad.smp.hop_cnt] = *path++ - '0';
	return mad;
}

static void every_kind_of_route_finds_its_node(void **state)
{
	static const struct {
		const char *path;
		u16 first_lid, last_lid;
		int node, entry;
	} routes[] = {
		{ "", PERMISSIVE, PERMISSIVE, A, 1 },
		{ "13", PERMISSIVE, PERMISSIVE, RIGHT, 4 },
		{ "1341", PERMISSIVE, PERMISSIVE, A, 1 },
		{ "32", 3, PERMISSIVE, B, 1 },
		{ "", 2, PERMISSIVE, B, 1 },
		{ "1", PERMISSIVE, 2, B, 1 },
		{ "4", 4, 4, RIGHT, 4 },
		{ "12", PERMISSIVE, PERMISSIVE, -1, 0 },   /* no cable */
		{ "19", PERMISSIVE, PERMISSIVE, -1, 0 },   /* no such port */
		{ "1321", PERMISSIVE, PERMISSIVE, -1, 0 }, /* through an adapter */
		{ "1", 2, PERMISSIVE, -1, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		union mad mad =
			directed(routes[i].path, routes[i].first_lid == PERMISSIVE ? PERMISSIVE : 1,
				 routes[i].last_lid);

		ask(&manager, routes[i].first_lid, &mad, sizeof(mad));
		mad_cancel(&manager.request);
		assert_int_equal(manager.ended, routes[i].node >= 0);
		if (!manager.ended)
			continue;
		assert_int_equal(status(), UMAD_SMP_DIRECTION);
		assert_int_equal(manager.mad.smp.hop_ptr, 0);
		assert_int_equal(mad_get_field64(manager.mad.smp.data, 0, IB_NODE_GUID_F),
				 node_at(routes[i].node)->guid);
		assert_int_equal(field(IB_NODE_LOCAL_PORT_F), routes[i].entry);
	}
}

static void a_route_must_start_at_the_senders_port(void **state)
{
	const struct mad_address to = { .lid = PERMISSIVE };
	union mad mad = directed("2", PERMISSIVE, PERMISSIVE);

	assert_int_equal(mad_post(&manager.agent, end_port(A), &to, &mad, sizeof(mad), NULL),
			 -EINVAL);
}

static void query(u16 lid, u16 attribute, u32 modifier, u64 mkey, const u8 *set)
{
	union mad mad = make_mad(UMAD_CLASS_SUBN_LID_ROUTED,
				 set ? UMAD_METHOD_SET : UMAD_METHOD_GET, attribute);

	mad.smp.attr_mod = cpu_to_be32(modifier);
	mad.smp.mkey = cpu_to_be64(mkey);
	if (set)
		memcpy(mad.smp.data, set, UMAD_LEN_SMP_DATA);
	ask(&manager, lid, &mad, sizeof(mad));
	mad_cancel(&manager.request);
}

/* Sets one field of PortInfo, as ibportstate does. */
static u16 set_port(u16 lid, u8 port, u64 mkey, enum MAD_FIELDS name, u64 value)
{
	u8 *data = manager.mad.smp.data;

	query(lid, PORT_INFO, port, mkey, NULL);
	mad_set_field(data, 0, IB_PORT_STATE_F, 0);
	mad_set_field(data, 0, IB_PORT_PHYS_STATE_F, 0);
	if (name == IB_PORT_MKEY_F)
		mad_set_field64(data, 0, name, value);
	else
		mad_set_field(data, 0, name, value);
	query(lid, PORT_INFO, port, mkey, data);
	return status();
}

static void a_port_comes_up_one_state_at_a_time(void **state)
{
	assert_int_equal(set_port(2, 0, 0, IB_PORT_STATE_F, PORT_ACTIVE), 0x1c);
	assert_int_equal(field(IB_PORT_STATE_F), PORT_INIT);
	assert_int_equal(set_port(2, 0, 0, IB_PORT_STATE_F, PORT_ARMED), 0);
	assert_int_equal(set_port(2, 0, 0, IB_PORT_STATE_F, PORT_ACTIVE), 0);
	assert_int_equal(end_port(B)->state, PORT_ACTIVE);
	assert_int_equal(set_port(2, 0, 0, IB_PORT_STATE_F, PORT_DOWN), 0);
	assert_int_equal(end_port(B)->state, PORT_INIT);
}

static void enabled_limits_hold_from_the_next_training(void **state)
{
	assert_int_equal(set_port(4, 2, 0, IB_PORT_LINK_WIDTH_ENABLED_F, 8), 0x1c);
	assert_int_equal(set_port(4, 2, 0, IB_PORT_LINK_WIDTH_ENABLED_F, 1), 0);
	assert_int_equal(set_port(4, 2, 0, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 1), 0);
	assert_int_equal(end_port(B)->speed, SPEED_EDR);
	assert_int_equal(set_port(4, 2, 0, IB_PORT_PHYS_STATE_F, PHYS_POLLING), 0);
	assert_int_equal(end_port(B)->width, 1);
	assert_int_equal(end_port(B)->speed, SPEED_FDR);

	assert_int_equal(set_port(4, 2, 0, IB_PORT_LINK_WIDTH_ENABLED_F, 255), 0);
	assert_int_equal(set_port(4, 2, 0, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 31), 0);
	assert_int_equal(set_port(4, 2, 0, IB_PORT_PHYS_STATE_F, PHYS_POLLING), 0);
	assert_int_equal(end_port(B)->width, 4);
	assert_int_equal(end_port(B)->speed, SPEED_EDR);
}

static void each_speed_shows_in_its_own_field(void **state)
{
	/* LinkSpeedActive, Mellanox's, LinkSpeedExtActive, LinkSpeedExtActive2 */
	static const u8 active[SPEED_COUNT][4] = {
		{ 1, 0, 0, 0 }, { 2, 0, 0, 0 }, { 4, 0, 0, 0 }, { 4, 1, 0, 0 }, { 4, 0, 1, 0 },
		{ 4, 0, 2, 0 }, { 4, 0, 4, 0 }, { 4, 0, 8, 0 }, { 4, 0, 8, 1 },
	};
	struct port *port = node_port(node_at(LEFT), 2);
	u8 *data = manager.mad.smp.data;

	for (unsigned int speed = 0; speed < SPEED_COUNT; speed++) {
		port->speed = port->max_speed = speed;
		assert_int_equal(sma_get(port, PORT_INFO, 2, data), 0);
		assert_int_equal(field(IB_PORT_LINK_SPEED_ACTIVE_F), active[speed][0]);
		assert_int_equal(field(IB_PORT_LINK_SPEED_EXT_ACTIVE_F), active[speed][2]);
		assert_int_equal(data[56] >> 5, active[speed][3]);
		assert_int_equal(sma_get(port, UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, 2, data), 0);
		assert_int_equal(field(IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F), active[speed][1]);
	}
}

static void tables_keep_what_is_set_and_end_where_they_say(void **state)
{
	static const struct {
		u16 attribute;
		u32 modifier, beyond, size;
	} tables[] = {
		{ UMAD_SM_ATTR_LINEAR_FT, 767, 768, 64 },
		{ UMAD_SM_ATTR_MCAST_FT, 127, 128, 64 },
		{ UMAD_SM_ATTR_PKEY_TABLE, 4 << 16, 5 << 16, 64 },
		{ UMAD_SM_ATTR_SLVL_TABLE, 0x404, 0x504, 8 },
		{ UMAD_SM_ATTR_VL_ARB_TABLE, 3 << 16 | 4, 2 << 16 | 4, 16 },
	};
	u8 block[UMAD_LEN_SMP_DATA];

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (size_t at = 0; at < sizeof(block); at++)
			block[at] = i + at;
		query(3, tables[i].attribute, tables[i].modifier, 0, block);
		query(3, tables[i].attribute, tables[i].modifier, 0, NULL);
		assert_int_equal(status(), 0);
		assert_memory_equal(manager.mad.smp.data, block, tables[i].size);
		query(3, tables[i].attribute, tables[i].beyond, 0, block);
		assert_int_equal(status(), 0x1c);
	}
	query(2, UMAD_SM_ATTR_LINEAR_FT, 0, 0, NULL);
	assert_int_equal(status(), 0x0c);
}

static u16 last_trap(void)
{
	return be16_to_cpu(((struct smp_notice *)manager.mad.smp.data)->trap);
}

static void repress(void)
{
	manager.mad.hdr.method = UMAD_METHOD_TRAP_REPRESS;
	assert_int_equal(mad_reply(&manager.agent, &manager.last, &manager.mad, IB_MAD_BYTES), 0);
	mad_flush();
}

static void a_trap_repeats_until_it_is_repressed(void **state)
{
	assert_int_equal(set_port(4, 0, 0, IB_PORT_SMLID_F, 1), 0);
	sma_acknowledge_change(node_at(RIGHT));
	link_reset(end_port(B));
	mad_flush();
	assert_int_equal(last_trap(), 128);
	assert_int_equal(field(IB_NOTICE_DATA_LID_F), 4);

	manager.received = 0;
	time_out();
	assert_int_equal(manager.received, 1);
	repress();
	time_out();
	assert_int_equal(manager.received, 1);
	query(4, UMAD_SM_ATTR_SWITCH_INFO, 0, 0, NULL);
	assert_int_equal(field(IB_SW_STATE_CHANGE_F), 1);
}

static u64 key_shown_to(u64 mkey)
{
	query(2, PORT_INFO, 0, mkey, NULL);
	assert_int_equal(status(), 0);
	return mad_get_field64(manager.mad.smp.data, 0, IB_PORT_MKEY_F);
}

static void an_mkey_protects_as_far_as_its_bits_say(void **state)
{
	u8 block[UMAD_LEN_SMP_DATA] = {};
	u64 start;

	assert_int_equal(set_port(2, 0, 0, IB_PORT_SMLID_F, 1), 0);
	assert_int_equal(set_port(2, 0, 0, IB_PORT_MKEY_F, 42), 0);
	assert_int_equal(key_shown_to(0), 42);
	query(2, UMAD_SM_ATTR_GUID_INFO, 0, 0, block);
	assert_int_equal(manager.ended, 0);
	assert_int_equal(last_trap(), 256);
	repress();

	assert_int_equal(set_port(2, 0, 42, IB_PORT_MKEY_PROT_BITS_F, 1), 0);
	assert_int_equal(key_shown_to(0), 0);
	assert_int_equal(set_port(2, 0, 42, IB_PORT_MKEY_PROT_BITS_F, 2), 0);
	query(2, UMAD_SM_ATTR_NODE_INFO, 0, 0, NULL);
	assert_int_equal(manager.ended, 0);
	assert_int_equal(key_shown_to(42), 42);
	assert_int_equal(field(IB_PORT_MKEY_VIOL_F), 2);

	/* The manager falls silent, and its lease of a second runs out. */
	assert_int_equal(set_port(2, 0, 42, IB_PORT_MKEY_LEASE_F, 1), 0);
	start = clock_now();
	do {
		assert_true(clock_now() - start < 60 * NS_PER_S);
		usleep(20000);
		query(2, PORT_INFO, 0, 0, NULL);
	} while (!manager.ended);
	assert_true(clock_now() - start >= NS_PER_S);
	assert_int_equal(key_shown_to(0), 42);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_kind_of_route_finds_its_node),
		TEST(a_route_must_start_at_the_senders_port),
		TEST(a_port_comes_up_one_state_at_a_time),
		TEST(enabled_limits_hold_from_the_next_training),
		TEST(each_speed_shows_in_its_own_field),
		TEST(tables_keep_what_is_set_and_end_where_they_say),
		TEST(a_trap_repeats_until_it_is_repressed),
		TEST(an_mkey_protects_as_far_as_its_bits_say),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
