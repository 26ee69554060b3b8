/* Dispatch, timeouts, keys and RMPP, between agents across a fabric. */
#include "mad_fixture.h"

#include "ipc/report.h"
#include "net/counters.h"

#define CLASS UMAD_CLASS_SUBN_ADM
#define GET MAD_METHOD(UMAD_METHOD_GET)

static struct witness client, server, other;

static int set_up(void **state)
{
	if (!arena_base)
		make_fabric();
	activate_links();
	return enlist(&client, (struct mad_agent){ .port = end_port(A), .rmpp = true }) ||
	       enlist(&server, (struct mad_agent){ .port = end_port(B),
						   .mgmt_class = CLASS,
						   .methods = { GET },
						   .rmpp = true });
}

static int tear_down(void **state)
{
	mad_unregister(&client.agent);
	mad_unregister(&server.agent);
	return 0;
}

static void ask_server(void)
{
	union mad mad = make_mad(CLASS, UMAD_METHOD_GET, 0x11);

	ask(&client, 2, &mad, sizeof(mad));
}

static void answer(struct witness *witness)
{
	witness->mad.hdr.method |= UMAD_METHOD_RESP_MASK;
	assert_int_equal(
		mad_reply(&witness->agent, &witness->last, witness->bytes, witness->last.length),
		0);
	mad_flush();
}

static void a_response_ends_its_request_once(void **state)
{
	ask_server();
	assert_int_equal(server.received, 1);
	assert_int_equal(server.last.from.lid, 1);
	assert_int_equal(be64_to_cpu(server.mad.hdr.tid) >> 32, client.agent.id);
	answer(&server);
	answer(&server);
	time_out();
	assert_int_equal(client.ended, 1);
	assert_int_equal(client.err, 0);
	assert_int_equal(client.received, 0);
	assert_int_equal(server.received, 1);
}

static void a_request_is_repeated_and_then_times_out(void **state)
{
	ask_server();
	time_out();
	time_out();
	assert_int_equal(server.received, 3);
	assert_int_equal(client.ended, 0);
	time_out();
	assert_int_equal(server.received, 3);
	assert_int_equal(client.err, -ETIMEDOUT);
}

static void a_cancelled_request_is_heard_of_no_more(void **state)
{
	ask_server();
	mad_cancel(&client.request);
	answer(&server);
	time_out();
	assert_int_equal(server.received, 1);
	assert_int_equal(client.ended, 0);
}

static void an_unclaimed_set_is_refused_and_a_send_vanishes(void **state)
{
	union mad mad = make_mad(CLASS, UMAD_METHOD_SET, 0x11);

	ask(&client, 2, &mad, sizeof(mad));
	assert_int_equal(client.mad.hdr.method, UMAD_METHOD_GET_RESP);
	assert_int_equal(be16_to_cpu(client.mad.hdr.status), 0x000c);
	mad = make_mad(CLASS, UMAD_METHOD_SEND, 0x11);
	ask(&client, 2, &mad, sizeof(mad));
	assert_int_equal(client.ended + server.received, 0);
}

static void a_method_has_one_owner_unless_the_other_yields(void **state)
{
	struct mad_agent everywhere = { .mgmt_class = CLASS, .methods = { GET } };

	assert_int_equal(enlist(&other, everywhere), -EINVAL);
	everywhere.yields = true;
	assert_int_equal(enlist(&other, everywhere), 0);
	ask_server();
	assert_int_equal(server.received, 1);
	assert_int_equal(other.received, 0);

	mad_unregister(&server.agent);
	time_out();
	assert_int_equal(other.received, 1);
	mad_unregister(&other.agent);
}

static void two_limited_members_cannot_talk(void **state)
{
	static const u16 limited = 0x7fff, full = 0xffff;

	port_set_pkeys(end_port(A), 0, &limited, 1);
	port_set_pkeys(end_port(B), 0, &limited, 1);
	ask_server();
	assert_int_equal(server.received, 0);
	assert_int_equal(counter_read(end_port(B), COUNTER_PKEY_VIOLATIONS), 1);

	port_set_pkeys(end_port(B), 0, &full, 1);
	time_out();
	assert_int_equal(server.received, 1);
	port_set_pkeys(end_port(A), 0, &full, 1);
}

static void a_datagram_needs_the_qkey_of_qp1(void **state)
{
	union mad mad = make_mad(CLASS, UMAD_METHOD_GET, 0x11);
	struct datagram datagram = {
		.port = port_id(end_port(B)),
		.source_qpn = 77,
		.dest_qpn = IB_QPN_GSI,
		.qkey = 0x1234,
		.net = { .src.lid = 1, .dst.lid = 2 },
		.pkey = IB_PKEY_DEFAULT,
	};

	memcpy(datagram.mad, &mad, sizeof(mad));
	report_send(REPORT_DATAGRAM, &datagram, sizeof(datagram));
	assert_int_equal(server.received, 0);
	assert_int_equal(counter_read(end_port(B), COUNTER_QKEY_VIOLATIONS), 1);
	datagram.qkey = IB_QKEY_GSI;
	report_send(REPORT_DATAGRAM, &datagram, sizeof(datagram));
	assert_int_equal(server.received, 1);
	assert_int_equal(server.last.from.qpn, 77);
}

static u64 packets_between_switches(void)
{
	return counter_read(node_port(node_at(LEFT), 3), COUNTER_XMIT_PACKETS);
}

static void ask_at_length(u8 *message, size_t length)
{
	union mad mad = make_mad(CLASS, UMAD_METHOD_GET, 0x11);

	mad.rmpp.rmpp_hdr.rmpp_rtime_flags = RMPP_ACTIVE;
	for (size_t i = 0; i < length; i++)
		message[i] = i % 251;
	memcpy(message, &mad, RMPP_HEADER_BYTES);
	ask(&client, 2, message, length);
}

static void a_double_sided_transfer_crosses_segment_by_segment(void **state)
{
	static u8 message[MAD_SA_HEADER_BYTES + 150 * 200 - 7];
	u64 before = packets_between_switches();

	ask_at_length(message, sizeof(message));
	assert_int_equal(server.received, 1);
	/* The segments, and the ACK that turns the transfer round. */
	assert_int_equal(packets_between_switches() - before, 150 + 1);

	answer(&server);
	assert_int_equal(client.ended, 1);
	assert_int_equal(client.last.length, sizeof(message));
	assert_memory_equal(client.bytes + RMPP_HEADER_BYTES, message + RMPP_HEADER_BYTES,
			    sizeof(message) - RMPP_HEADER_BYTES);
}

static void an_agent_with_its_own_rmpp_sees_segments_and_can_stop_them(void **state)
{
	u8 message[1000];

	server.agent.rmpp = false;
	ask_at_length(message, sizeof(message));
	assert_int_equal(server.last.length, IB_MAD_BYTES);
	assert_int_equal(server.mad.rmpp.rmpp_hdr.rmpp_rtime_flags, RMPP_ACTIVE | RMPP_FIRST);

	server.mad.rmpp.rmpp_hdr.rmpp_type = RMPP_STOP;
	server.mad.rmpp.rmpp_hdr.rmpp_status = RMPP_RESOURCES_EXHAUSTED;
	answer(&server);
	assert_int_equal(client.err, -ECONNABORTED);
}

static void a_malformed_ack_is_aborted(void **state)
{
	u8 message[1000];

	server.agent.rmpp = false;
	ask_at_length(message, sizeof(message));
	server.mad.rmpp.rmpp_hdr.rmpp_type = RMPP_ACK;
	server.mad.rmpp.rmpp_hdr.paylen_newwin = 0;
	answer(&server);
	assert_int_equal(client.err, -ECONNABORTED);
	assert_int_equal(server.mad.rmpp.rmpp_hdr.rmpp_type, RMPP_ABORT);
	assert_int_equal(server.mad.rmpp.rmpp_hdr.rmpp_status, RMPP_WINDOW_TOO_SMALL);
}

/* rcv_has_same_gid() */
static void a_response_must_come_to_the_address_that_asked(void **state)
{
	ask_server();
	server.last.from.has_grh = true;
	server.last.from.gid = port_gid(end_port(A), 0);
	answer(&server);
	assert_int_equal(client.ended, 0);
	server.last.from.has_grh = false;
	answer(&server);
	assert_int_equal(client.ended, 1);
}

/* validate_mad() */
static void a_get_of_the_cm_class_is_dropped_unless_of_class_port_info(void **state)
{
	union mad mad = make_mad(UMAD_CLASS_CM, UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO);

	ask(&client, 2, &mad, sizeof(mad));
	assert_int_equal(client.ended, 1);
	mad = make_mad(UMAD_CLASS_CM, UMAD_METHOD_GET, 0x10);
	ask(&client, 2, &mad, sizeof(mad));
	assert_int_equal(client.ended, 0);
}

/* ib_mad_complete_recv() */
static void an_rmpp_response_that_nobody_awaits_is_not_acknowledged(void **state)
{
	u64 before;

	ask_server();
	mad_cancel(&client.request);
	before = packets_between_switches();
	server.mad.rmpp.rmpp_hdr.rmpp_rtime_flags = RMPP_ACTIVE;
	answer(&server);
	assert_int_equal(packets_between_switches(), before);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_response_ends_its_request_once),
		TEST(a_request_is_repeated_and_then_times_out),
		TEST(a_cancelled_request_is_heard_of_no_more),
		TEST(an_unclaimed_set_is_refused_and_a_send_vanishes),
		TEST(a_method_has_one_owner_unless_the_other_yields),
		TEST(two_limited_members_cannot_talk),
		TEST(a_datagram_needs_the_qkey_of_qp1),
		TEST(a_double_sided_transfer_crosses_segment_by_segment),
		TEST(an_agent_with_its_own_rmpp_sees_segments_and_can_stop_them),
		TEST(a_malformed_ack_is_aborted),
		TEST(a_response_must_come_to_the_address_that_asked),
		TEST(a_get_of_the_cm_class_is_dropped_unless_of_class_port_info),
		TEST(an_rmpp_response_that_nobody_awaits_is_not_acknowledged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
