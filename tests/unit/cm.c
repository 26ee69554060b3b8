/* Two connection managers, on a network whose clock and misfortunes the test controls. */
#include "cm/cm.h"

#include "base/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define SERVICE_ID 0x1061234
#define RESPONSE_MS 4096
/* ib_send_cm_req() adds twice the packet lifetime. */
#define ACTIVE_RESPONSE_MS (RESPONSE_MS + 2 * 1024)
#define TIMEWAIT_MS 2048

/* The owner of a connection. */
struct end {
	struct cm_conn *conn;
	u64 deadline;
	struct cm_offer offer; /* the last that it heard */
	unsigned int events[CM_EVENT_SIDR_REPLY + 1];
	int status;
};

struct flight {
	u64 arrival;
	struct cm *to;
	struct umad_packet mad;
};

static struct network {
	u64 now;
	struct cm client, server;
	struct end ends[256];
	size_t num_ends;
	struct flight flights[1024];
	size_t num_flights;
	unsigned int sent[UMAD_CM_ATTR_SIDR_REP + 1];
	unsigned int lose[UMAD_CM_ATTR_SIDR_REP + 1]; /* the next so many of each kind */
	unsigned int loss, duplication;		      /* percent */
	unsigned int jitter_ms;
	unsigned int seed;
	int verdict;
	struct umad_packet last_sent;
} net;

static unsigned int below(unsigned int limit)
{
	return limit ? rand_r(&net.seed) % limit : 0;
}

static struct end *new_end(void)
{
	assert_true(net.num_ends < ARRAY_SIZE(net.ends));
	net.ends[net.num_ends].deadline = NEVER;
	return &net.ends[net.num_ends++];
}

static void on_send(struct cm *cm, const struct cm_peer *to, const struct umad_packet *mad)
{
	u16 attribute = be16_to_cpu(mad->mad_hdr.attr_id);

	net.sent[attribute]++;
	net.last_sent = *mad;
	if (net.lose[attribute]) {
		net.lose[attribute]--;
		return;
	}
	for (bool send = below(100) >= net.loss; send; send = below(100) < net.duplication) {
		assert_true(net.num_flights < ARRAY_SIZE(net.flights));
		net.flights[net.num_flights++] = (struct flight){
			.arrival = net.now + below(net.jitter_ms),
			.to = cm == &net.client ? &net.server : &net.client,
			.mad = *mad,
		};
	}
}

static void on_wait(struct cm_conn *conn, u64 ms)
{
	((struct end *)conn->owner)->deadline = ms ? net.now + ms : NEVER;
}

static int on_request(struct cm_conn *conn, const struct cm_offer *offer)
{
	struct end *end;

	if (net.verdict)
		return net.verdict;
	conn->owner = end = new_end();
	end->conn = conn;
	end->offer = *offer;
	return 0;
}

static void on_event(struct cm_conn *conn, const struct cm_event *event)
{
	struct end *end = conn->owner;

	end->events[event->type]++;
	end->status = event->status;
	end->offer = event->offer;
}

/* Delivers one MAD or ends one wait, if any is due by @limit. */
static bool step(u64 limit)
{
	struct flight *next = NULL, flight;
	struct end *due = NULL;

	for (struct flight *it = net.flights; it < net.flights + net.num_flights; it++)
		if (it->arrival <= limit && (!next || it->arrival < next->arrival))
			next = it;
	for (struct end *it = net.ends; it < net.ends + net.num_ends; it++)
		if (it->deadline <= limit && (!due || it->deadline < due->deadline))
			due = it;
	if (due && (!next || due->deadline < next->arrival)) {
		net.now = due->deadline;
		due->deadline = NEVER;
		cm_expire(due->conn);
	} else if (next) {
		flight = *next;
		memmove(next, next + 1, (net.flights + --net.num_flights - next) * sizeof(*next));
		net.now = flight.arrival;
		cm_receive(flight.to, &(struct cm_peer){ .lid = 1 }, &flight.mad);
	}
	return due || next;
}

static void pass(u64 ms)
{
	u64 limit = net.now + ms;

	while (step(limit))
		;
	net.now = limit;
}

static void destroy(struct end *end)
{
	if (end->conn)
		cm_destroy(end->conn);
	end->conn = NULL;
}

static int set_up(void **state)
{
	static const struct cm_ops ops = { on_send, on_wait, on_request, on_event };

	memset(&net, 0, sizeof(net));
	cm_init(&net.client, &ops, 0x11, 0);
	cm_init(&net.server, &ops, 0x22, 0);
	return 0;
}

static int tear_down(void **state)
{
	for (size_t i = 0; i < net.num_ends; i++)
		destroy(&net.ends[i]);
	for (const struct cm *cm = &net.client; cm <= &net.server; cm++)
		assert_true(!cm->by_local_id && !cm->by_remote_id && !cm->by_remote_qpn);
	return 0;
}

static int try_connect(struct end *end, enum ibv_qp_type type, const struct cm_offer *offer)
{
	const struct ibv_path_record path = {
		.service_id = cpu_to_be64(SERVICE_ID),
		.sgid.global.interface_id = cpu_to_be64(0x11),
		.dgid.global.interface_id = cpu_to_be64(0x22),
		.slid = cpu_to_be16(3),
		.dlid = cpu_to_be16(4),
		.pkey = cpu_to_be16(0x8001),
		.qosclass_sl = cpu_to_be16(5),
		.mtu = 0x80 | IBV_MTU_2048,
		.rate = 0x80 | IBV_RATE_100_GBPS,
		.packetlifetime = 0x80 | 18,
	};

	end->conn = cm_create(&net.client, type, end);
	return cm_connect(end->conn, &(struct cm_peer){ .lid = 4 }, &path, offer);
}

static struct end *connect_qp(enum ibv_qp_type type, u32 qpn)
{
	struct end *end = new_end();

	assert_int_equal(try_connect(end, type, &(struct cm_offer){ .param.qp_num = qpn }), 0);
	pass(0);
	return end;
}

static struct end *newest(void)
{
	return &net.ends[net.num_ends - 1];
}

static void accept_qp(struct end *end, u32 qpn)
{
	assert_int_equal(cm_accept(end->conn, &(struct cm_offer){ .param.qp_num = qpn }), 0);
	pass(0);
}

/* The passive end is the next in the array. */
static struct end *establish(u32 qpn)
{
	struct end *client = connect_qp(IBV_QPT_RC, qpn);

	accept_qp(client + 1, qpn + 100);
	assert_int_equal(cm_confirm(client->conn), 0);
	pass(0);
	return client;
}

static void assert_event(const struct end *end, enum cm_event_type type, int status)
{
	assert_int_equal(end->events[type], 1);
	assert_int_equal(end->status, status);
}

static void req_has_the_specified_layout(void **state)
{
	const struct cm_offer offer = { .param = { .qp_num = 0xabcdef,
						   .responder_resources = 3,
						   .retry_count = 6,
						   .rnr_retry_count = 9,
						   .flow_control = 1,
						   .srq = 1,
						   .private_data = "hi",
						   .private_data_len = 2 } };
	const u8 *req = net.flights[0].mad.data;

	try_connect(new_end(), IBV_QPT_UC, &offer);
	assert_memory_equal(&net.flights[0].mad, "\x01\x07\x02\x03", 4);
	assert_memory_equal(req + 8, "\0\0\0\0\x01\x06\x12\x34", 8);
	assert_memory_equal(req + 32, "\xab\xcd\xef\x03", 4);
	assert_int_equal(req[43], 20 << 3 | CM_TRANSPORT_UC << 1 | 1);
	assert_memory_equal(req + 47, "\xa6\x80\x01\x47\xf8\0\x03\0\x04", 9);
	assert_memory_equal(req + 91, "\x10\0\0\x58\x98", 5);
	assert_memory_equal(req + 140, "hi\0", 3);
}

static void handshake_tells_each_end_of_the_other(void **state)
{
	struct cm_offer offer = { .param = { .qp_num = 7,
					     .responder_resources = 2,
					     .initiator_depth = 4,
					     .retry_count = 5,
					     .rnr_retry_count = 6 },
				  .ece = { 0x15b3ab, 9 } };
	struct end *client = new_end(), *server = client + 1;

	try_connect(client, IBV_QPT_RC, &offer);
	pass(0);
	assert_int_equal(server->offer.param.responder_resources, 4);
	assert_int_equal(server->offer.param.initiator_depth, 2);
	assert_int_equal(server->offer.param.private_data_len, CM_REQ_PRIVATE_BYTES);
	assert_memory_equal(&server->offer.ece, &offer.ece, sizeof(offer.ece));
	assert_int_equal(be16_to_cpu(server->conn->path.dlid), 3);
	assert_int_equal(be64_to_cpu(server->conn->path.sgid.global.interface_id), 0x22);

	offer.param = (struct rdma_ucm_conn_param){
		.qp_num = 8, .responder_resources = 3, .initiator_depth = 1, .rnr_retry_count = 2
	};
	cm_accept(server->conn, &offer);
	pass(0);
	assert_event(client, CM_EVENT_REPLY, 0);
	assert_memory_equal(&client->offer.ece, &offer.ece, sizeof(offer.ece));
	assert_int_equal(client->conn->initiator_depth, 3);
	assert_int_equal(client->conn->responder_resources, 1);
	assert_int_equal(client->conn->remote_qpn, 8);
	/* The active end sets both retry counts, and each end the other's RNR retry count. */
	assert_int_equal(client->conn->retry_count, 5);
	assert_int_equal(server->conn->retry_count, 5);
	assert_int_equal(client->conn->rnr_retry_count, 2);
	assert_int_equal(server->conn->rnr_retry_count, 6);

	cm_confirm(client->conn);
	pass(1000000);
	assert_event(server, CM_EVENT_ESTABLISHED, 0);
	assert_int_equal(net.sent[UMAD_CM_ATTR_REQ] + net.sent[UMAD_CM_ATTR_REP], 2);
}

static void unanswered_req_is_sent_16_times(void **state)
{
	struct end *client;

	net.loss = 100;
	client = connect_qp(IBV_QPT_RC, 1);
	pass(16UL * ACTIVE_RESPONSE_MS - 1);
	assert_int_equal(client->events[CM_EVENT_NO_ANSWER], 0);
	pass(1);
	assert_event(client, CM_EVENT_NO_ANSWER, -ETIMEDOUT);
	assert_int_equal(net.sent[UMAD_CM_ATTR_REQ], 16);
}

static void mra_buys_time_for_either_program(void **state)
{
	struct end *client = connect_qp(IBV_QPT_RC, 1), *server = client + 1;

	pass(100 * RESPONSE_MS);
	assert_int_equal(net.num_ends, 2);
	accept_qp(server, 2);
	pass(100 * RESPONSE_MS);
	assert_int_equal(cm_confirm(client->conn), 0);
	pass(0);
	assert_event(server, CM_EVENT_ESTABLISHED, 0);
}

/* cm_issue_rej() and cm_format_rej() */
static void request_that_nobody_takes_is_rejected_without_an_id(void **state)
{
	net.verdict = CM_REJ_INVALID_SERVICE_ID;
	assert_event(connect_qp(IBV_QPT_RC, 1), CM_EVENT_REJECTED, CM_REJ_INVALID_SERVICE_ID);
	assert_int_equal(cm_get(&net.last_sent, CM_LOCAL_ID), 0);
}

/* cm_req_handler() leaves that to the listener, for which cma_ib_req_handler() gives reason 28. */
static void unknown_transport_is_the_listeners_to_reject(void **state)
{
	struct umad_packet req;
	struct end *client;

	net.lose[UMAD_CM_ATTR_REQ] = 1;
	net.verdict = CM_REJ_CONSUMER;
	client = connect_qp(IBV_QPT_RC, 1);
	req = net.last_sent;
	cm_set(&req, CM_REQ_TRANSPORT, CM_TRANSPORT_EXTENDED);
	cm_receive(&net.server, &(struct cm_peer){ .lid = 1 }, &req);
	pass(0);
	assert_event(client, CM_EVENT_REJECTED, CM_REJ_CONSUMER);
}

static void on_ethernet_only_the_peers_address_is_heard(void **state)
{
	struct end *client = establish(1), *server = client + 1;
	struct cm_peer from = { .has_grh = true, .gid.guid = cpu_to_be64(9) };
	struct umad_packet dreq;

	net.lose[UMAD_CM_ATTR_DREQ] = 1;
	cm_disconnect(client->conn);
	dreq = net.last_sent;
	cm_receive(&net.server, &from, &dreq);
	assert_int_equal(server->conn->state, CM_ESTABLISHED);
	from.gid = server->conn->peer.gid;
	cm_receive(&net.server, &from, &dreq);
	assert_event(server, CM_EVENT_DISCONNECTED, 0);
}

static void dropped_request_comes_again(void **state)
{
	net.verdict = CM_DROP_REQUEST;
	connect_qp(IBV_QPT_RC, 1);
	net.verdict = 0;
	pass(ACTIVE_RESPONSE_MS);
	assert_int_equal(net.num_ends, 2);
	assert_int_equal(net.sent[UMAD_CM_ATTR_REJ], 0);
}

static void lost_rtu_is_repeated_or_overtaken_by_data(void **state)
{
	struct end *server;

	net.lose[UMAD_CM_ATTR_RTU] = 2;
	server = establish(1) + 1;
	assert_int_equal(cm_notify_established(server->conn), 0);
	assert_event(server, CM_EVENT_ESTABLISHED, 0);
	assert_int_equal(cm_notify_established(server->conn), -EISCONN);

	server = establish(2) + 1;
	assert_int_equal(server->events[CM_EVENT_ESTABLISHED], 0);
	pass(RESPONSE_MS);
	assert_event(server, CM_EVENT_ESTABLISHED, 0);
}

static void destroying_in_mid_handshake_rejects(void **state)
{
	struct end *client = connect_qp(IBV_QPT_RC, 1);

	destroy(client);
	pass(0);
	assert_event(client + 1, CM_EVENT_REJECTED, CM_REJ_TIMEOUT);

	client = connect_qp(IBV_QPT_RC, 2);
	destroy(client + 1);
	pass(0);
	assert_event(client, CM_EVENT_REJECTED, CM_REJ_CONSUMER);

	client = connect_qp(IBV_QPT_RC, 3);
	accept_qp(client + 1, 4);
	destroy(client);
	pass(0);
	assert_event(client + 1, CM_EVENT_REJECTED, CM_REJ_CONSUMER);
}

static void disconnect_ends_in_timewait(void **state)
{
	struct end *client = establish(1), *server = client + 1;

	cm_disconnect(client->conn);
	pass(0);
	assert_event(server, CM_EVENT_DISCONNECTED, 0);
	assert_int_equal(client->events[CM_EVENT_DISCONNECTED], 0);
	cm_disconnect(server->conn);
	pass(TIMEWAIT_MS - 1);
	assert_event(client, CM_EVENT_DISCONNECTED, 0);
	assert_int_equal(client->events[CM_EVENT_TIMEWAIT_EXIT], 0);
	pass(1);
	assert_event(client, CM_EVENT_TIMEWAIT_EXIT, 0);
	assert_event(server, CM_EVENT_TIMEWAIT_EXIT, 0);
}

static void dreq_for_a_forgotten_connection_is_answered(void **state)
{
	struct end *client = establish(1);

	net.lose[UMAD_CM_ATTR_DREQ] = 1;
	destroy(client + 1);
	cm_disconnect(client->conn);
	pass(0);
	assert_event(client, CM_EVENT_DISCONNECTED, 0);
}

static void unanswered_dreq_disconnects_with_a_timeout(void **state)
{
	struct end *client = establish(1);

	cm_disconnect(client->conn);
	pass(16UL * ACTIVE_RESPONSE_MS);
	assert_event(client, CM_EVENT_DISCONNECTED, -ETIMEDOUT);
	assert_event(client + 1, CM_EVENT_DISCONNECTED, 0);
}

static void reused_qp_ends_its_stale_connection(void **state)
{
	struct end *old = establish(1);

	net.lose[UMAD_CM_ATTR_DREQ] = 1;
	destroy(old);
	assert_event(connect_qp(IBV_QPT_RC, 1), CM_EVENT_REJECTED, CM_REJ_STALE_CONNECTION);
	assert_event(old + 1, CM_EVENT_DISCONNECTED, 0);
	assert_event(establish(1) + 1, CM_EVENT_ESTABLISHED, 0);
}

static void xrc_initiator_meets_a_target(void **state)
{
	struct end *client = connect_qp(IBV_QPT_XRC_SEND, 1);

	assert_int_equal(newest()->conn->qp_type, IBV_QPT_XRC_RECV);
	accept_qp(newest(), 9);
	assert_int_equal(client->conn->remote_qpn, 9);
}

static void sidr_gives_a_qp_or_a_status(void **state)
{
	struct end *client = connect_qp(IBV_QPT_UD, 1);

	pass(3 * RESPONSE_MS);
	assert_int_equal(net.num_ends, 2);
	cm_accept(newest()->conn, &(struct cm_offer){ .param = { .qp_num = 5, .qkey = 0x1234 } });
	pass(0);
	assert_event(client, CM_EVENT_SIDR_REPLY, CM_SIDR_SUCCESS);
	assert_int_equal(client->offer.param.qp_num, 5);
	assert_int_equal(client->offer.param.qkey, 0x1234);

	net.verdict = CM_REJ_INVALID_SERVICE_ID;
	assert_event(connect_qp(IBV_QPT_UD, 1), CM_EVENT_SIDR_REPLY, CM_SIDR_UNSUPPORTED);
	net.verdict = CM_DROP_REQUEST;
	assert_event(connect_qp(IBV_QPT_UD, 1), CM_EVENT_SIDR_REPLY, CM_SIDR_REJECT);
}

static void assert_ends_agree(const struct cm_conn *client)
{
	const struct cm_conn *server = cm_find(&net.server, client->remote_id);

	assert_non_null(server);
	assert_int_equal(server->state, CM_ESTABLISHED);
	assert_int_equal(server->remote_id, client->local_id);
	assert_int_equal(server->remote_qpn, client->local_qpn);
	assert_int_equal(server->local_qpn, client->remote_qpn);
	assert_int_equal(server->rq_psn, client->sq_psn);
	assert_int_equal(server->sq_psn, client->rq_psn);
}

/* Runs the network dry, with programs that go along with whatever they hear. */
static void settle(void)
{
	do {
		for (size_t i = 0; i < net.num_ends; i++) {
			struct cm_conn *conn = net.ends[i].conn;

			if (!conn)
				continue;
			cm_accept(conn, &(struct cm_offer){ .param.qp_num = 1000 + i });
			cm_confirm(conn);
			if (conn->state == CM_DREQ_RCVD)
				cm_disconnect(conn);
		}
	} while (step(NEVER - 1));
}

static void misbehave(unsigned int seed)
{
	tear_down(NULL);
	set_up(NULL);
	net.seed = seed;
	net.loss = below(25);
	net.duplication = below(40);
	net.jitter_ms = below(3 * RESPONSE_MS);
}

static void connections_survive_loss_duplication_and_reordering(void **state)
{
	const size_t count = 6;

	for (unsigned int seed = 1; seed <= 300; seed++) {
		misbehave(seed);
		for (size_t i = 0; i < count; i++)
			try_connect(new_end(), IBV_QPT_RC, &(struct cm_offer){ .param.qp_num = i });
		settle();
		assert_int_equal(net.num_ends, 2 * count);
		for (size_t i = 0; i < count; i++) {
			assert_event(&net.ends[i], CM_EVENT_REPLY, 0);
			assert_event(&net.ends[count + i], CM_EVENT_ESTABLISHED, 0);
			assert_ends_agree(net.ends[i].conn);
		}

		for (size_t i = 0; i < count; i++) {
			unsigned int who = 1 + below(3);

			if (who & 1)
				cm_disconnect(net.ends[i].conn);
			if (who & 2)
				cm_disconnect(cm_find(&net.server, net.ends[i].conn->remote_id));
		}
		settle();
		for (size_t i = 0; i < 2 * count; i++) {
			assert_int_equal(net.ends[i].events[CM_EVENT_DISCONNECTED], 1);
			assert_event(&net.ends[i], CM_EVENT_TIMEWAIT_EXIT, 0);
		}
	}
}

static void act_at_random(struct end *end)
{
	switch (end->conn ? below(12) : 0) {
	case 0:
		connect_qp(below(4) ? IBV_QPT_RC : IBV_QPT_UD, below(8));
		break;
	case 1:
		destroy(end);
		break;
	case 2:
		cm_reject(end->conn, CM_REJ_CONSUMER, "no", 2);
		break;
	case 3:
		cm_notify_established(end->conn);
		break;
	case 4:
	case 5:
		cm_disconnect(end->conn);
		break;
	default:
		cm_accept(end->conn, &(struct cm_offer){ .param.qp_num = below(8) });
		cm_confirm(end->conn);
	}
}

static void no_order_of_calls_strands_a_handshake_or_ends_it_twice(void **state)
{
	for (unsigned int seed = 1; seed <= 300; seed++) {
		misbehave(seed);
		connect_qp(IBV_QPT_RC, 0);
		for (int i = 0; i < 60; i++) {
			act_at_random(&net.ends[below(net.num_ends)]);
			pass(below(RESPONSE_MS));
		}
		settle();
		for (struct end *end = net.ends; end <= newest(); end++) {
			const unsigned int *events = end->events;

			assert_true(!end->conn || end->conn->state == CM_IDLE ||
				    end->conn->state == CM_ESTABLISHED);
			assert_true(events[CM_EVENT_REPLY] + events[CM_EVENT_ESTABLISHED] <= 1);
			assert_true(events[CM_EVENT_REJECTED] + events[CM_EVENT_NO_ANSWER] +
					    events[CM_EVENT_DISCONNECTED] +
					    events[CM_EVENT_SIDR_REPLY] <=
				    1);
		}
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(req_has_the_specified_layout),
		TEST(handshake_tells_each_end_of_the_other),
		TEST(unanswered_req_is_sent_16_times),
		TEST(mra_buys_time_for_either_program),
		TEST(request_that_nobody_takes_is_rejected_without_an_id),
		TEST(unknown_transport_is_the_listeners_to_reject),
		TEST(on_ethernet_only_the_peers_address_is_heard),
		TEST(dropped_request_comes_again),
		TEST(lost_rtu_is_repeated_or_overtaken_by_data),
		TEST(destroying_in_mid_handshake_rejects),
		TEST(disconnect_ends_in_timewait),
		TEST(dreq_for_a_forgotten_connection_is_answered),
		TEST(unanswered_dreq_disconnects_with_a_timeout),
		TEST(reused_qp_ends_its_stale_connection),
		TEST(xrc_initiator_meets_a_target),
		TEST(sidr_gives_a_qp_or_a_status),
		TEST(connections_survive_loss_duplication_and_reordering),
		TEST(no_order_of_calls_strands_a_handshake_or_ends_it_twice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
