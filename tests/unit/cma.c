/* rdma_cm ids on a small fabric: what takes too long, or cannot be arranged, from a program. */
#include "sm_fixture.h"

#include "cma/private.h"
#include "ipc/report.h"
#include "mad/timer.h"
#include "mgmt/sa/sa.h"
#include "net/ib/ipoib.h"
#include "shm/process.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define PORT 7471

DECLARE_TABLE(startup);

/* The SA is reached only through MADs, so the linker needs a reason to take it from the archive. */
static __attribute__((used)) __typeof__(sa_answer) *const sa = sa_answer;

/* What the owner of an id last heard. */
static struct owner {
	struct cma_id *id;
	struct cma_join join;
	int event, status;
} owners[8];
static size_t num_owners;

/* Host 0's program, and a process that never runs. */
static struct process *program;
static pid_t stopped;

static struct failure failure;
static struct cause why;

static void take_report(enum report_type type, const void *report, size_t size)
{
	if (type == REPORT_FAILURE)
		memcpy(&failure, report, size);
}

static struct owner *own(struct cma_id *id);

static bool hear(struct cma_id *id, const struct cma_event *event)
{
	struct owner *owner = id->owner;

	owner->event = event->resp.event;
	owner->status = event->resp.status;
	if (event->request)
		own(event->request);
	return true;
}

static struct owner *own(struct cma_id *id)
{
	struct owner *owner = &owners[num_owners++];

	*owner = (struct owner){ .id = id, .event = -1 };
	id->owner = owner;
	id->handler = hear;
	return owner;
}

static void run_loop(void)
{
	cma_later_hurry(1);
	mad_flush();
	uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}

static int start_fabric(void **state)
{
	make_two_levels(1, 2, 0, 0);
	fabric()->ip.network = 127U << 24 | 1 << 16;
	netdevs_create(ipoib_set_up);
	stopped = fork();
	if (!stopped)
		_exit(raise(SIGSTOP));
	assert_int_equal(waitpid(stopped, NULL, WUNTRACED), stopped);
	program = process_create(0, stopped, stopped);
	report_sink = take_report;
	for (int stage = 0; stage < STARTUP_STAGES; stage++)
		for_each_registered(struct startup, step, startup)
			assert_true((int)step->stage != stage || !step->start());
	return 0;
}

static int stop_fabric(void **state)
{
	return kill(stopped, SIGKILL);
}

static int tear_down(void **state)
{
	while (num_owners)
		cma_destroy(owners[--num_owners].id);
	link_set_plugged(host_port(0), true);
	while (host_port(0)->state != PORT_ACTIVE)
		uv_run(uv_default_loop(), UV_RUN_ONCE);
	run_loop();
	failure = (struct failure){ 0 };
	program->pid = stopped;
	return 0;
}

static void assert_heard(const struct owner *owner, enum cma_event_type event, int status)
{
	run_loop();
	assert_int_equal(owner->event, event);
	assert_int_equal(owner->status, status);
}

static union cma_address address_of(u32 host, u16 port)
{
	union cma_address address = { .ib.sib_family = AF_INET };

	cma_address_set_netdev(&address, host_netdev(host), &address);
	cma_address_set_port(&address, port);
	return address;
}

static struct owner *bound(u32 host, enum rdma_ucm_port_space space, u16 port)
{
	struct owner *owner = own(cma_create(
		host, 1, space,
		space == RDMA_PS_UDP || space == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC));
	union cma_address address = address_of(host, port);

	assert_int_equal(cma_bind(owner->id, &address, &why), 0);
	return owner;
}

/* From host 1 to host 0. */
static struct owner *with_address(void)
{
	struct owner *client = bound(1, RDMA_PS_TCP, 0);
	union cma_address server = address_of(0, PORT);

	assert_int_equal(cma_resolve_address(client->id, &client->id->src, &server, 0, &why), 0);
	run_loop();
	return client;
}

static struct owner *with_route(void)
{
	struct owner *client = with_address();

	assert_int_equal(cma_resolve_route(client->id, 1000, &why), 0);
	assert_heard(client, CMA_ROUTE_RESOLVED, 0);
	return client;
}

static void connect_owner(struct owner *client)
{
	assert_int_equal(cma_connect(client->id, &(struct cm_offer){ 0 }, &why), 0);
	run_loop();
}

/* The passive end is the next owner. */
static struct owner *connected(void)
{
	struct owner *client;

	assert_int_equal(cma_listen(bound(0, RDMA_PS_TCP, PORT)->id, &why), 0);
	client = with_route();
	connect_owner(client);
	assert_int_equal(cma_accept(client[1].id, &(struct cm_offer){ .param.valid = 1 }, &why), 0);
	assert_heard(client, CMA_CONNECT_RESPONSE, 0);
	assert_int_equal(cma_accept(client->id, &(struct cm_offer){ 0 }, &why), 0);
	assert_heard(client + 1, CMA_ESTABLISHED, 0);
	return client;
}

static void exhaust_retries(const struct owner *owner)
{
	for (int i = 0; i <= CM_MAX_RETRIES; i++) {
		cm_expire(owner->id->conn);
		run_loop();
	}
}

static void dead_link_is_named_when_a_peer_is_unreachable(void **state)
{
	struct owner *client = with_route();

	link_set_plugged(host_port(0), false);
	connect_owner(client);
	exhaust_retries(client);
	assert_heard(client, CMA_UNREACHABLE, -ETIMEDOUT);
	assert_string_equal(failure.cause.rule, "no-route");
	assert_string_equal(failure.outcome, "RDMA_CM_EVENT_UNREACHABLE, status -110");

	assert_heard(with_address(), CMA_ADDR_ERROR, -ETIMEDOUT);
	assert_string_equal(failure.cause.rule, "port-down");
}

static void peer_that_never_disconnects_is_named(void **state)
{
	struct owner *client = connected();

	assert_string_equal(failure.cause.rule, "");
	cma_disconnect(client->id);
	exhaust_retries(client);
	assert_heard(client, CMA_DISCONNECTED, -ETIMEDOUT);
	assert_non_null(strstr(failure.cause.detail, "did not call rdma_disconnect()"));
}

static void route_needs_an_sa(void **state)
{
	struct owner *client = with_address();
	u16 sm_lid = host_port(1)->sm_lid;

	host_port(1)->sm_lid = 99;
	assert_int_equal(cma_resolve_route(client->id, 1, &why), 0);
	run_loop();
	/* send_mad(): a timeout of 1 ms is two tries. */
	mad_timers_run(clock_now() + NS_PER_S);
	assert_heard(client, CMA_ADDR_RESOLVED, 0);
	mad_timers_run(clock_now() + 2 * NS_PER_S);
	host_port(1)->sm_lid = sm_lid;
	assert_heard(client, CMA_ROUTE_ERROR, -ETIMEDOUT);
	assert_string_equal(failure.operation, "rdma_resolve_route");
}

static void removal_tells_the_adapters_ids_and_disconnects_them(void **state)
{
	struct owner *client = connected(), *listener = client - 1, *server = client + 1;
	struct owner *wildcard = own(cma_create(0, 1, RDMA_PS_TCP, IBV_QPT_RC));

	assert_int_equal(cma_listen(wildcard->id, &why), 0);
	cma_remove_adapter(node_at(0));
	assert_heard(listener, CMA_DEVICE_REMOVAL, 0);
	assert_heard(server, CMA_DEVICE_REMOVAL, 0);
	assert_heard(client, CMA_DISCONNECTED, 0);
	assert_int_equal(wildcard->event, -1);
}

static struct owner *joined(u32 host)
{
	const union cma_address group = { .in = { AF_INET, 0, { htonl(0xef000001) }, { 0 } } };
	struct owner *owner = bound(host, RDMA_PS_UDP, 0);

	assert_int_equal(
		cma_join(owner->id, &owner->join, &group, UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER, &why),
		0);
	assert_heard(owner, CMA_MULTICAST_JOIN, 0);
	return owner;
}

static void count_arrival(const struct port *port, void *count)
{
	++*(int *)count;
}

/* How many ports get what host 1 sends to any of the first groups. */
static int receivers(void)
{
	int count = 0;

	run_loop();
	for (u16 mlid = IB_LID_MULTICAST_MIN; mlid < IB_LID_MULTICAST_MIN + 8; mlid++)
		route_multicast(host_port(1), mlid, IB_PKEY_DEFAULT, 0, count_arrival, &count);
	return count;
}

static void port_stays_in_a_group_until_its_last_id_leaves(void **state)
{
	struct owner *first = joined(0), *second = joined(0);

	joined(1);
	cma_leave(&first->join);
	assert_int_equal(receivers(), 1);
	cma_leave(&second->join);
	assert_int_equal(receivers(), 0);
}

static void membership_ends_with_the_link(void **state)
{
	struct owner *owner = joined(0);

	link_set_plugged(host_port(0), false);
	assert_heard(owner, CMA_MULTICAST_ERROR, -ENETRESET);
}

/* mcast_event_handler() and process_group_error() */
static void membership_ends_if_its_pkey_moves(void **state)
{
	const u16 more[] = { IB_PKEY_DEFAULT, 0x8001 }, moved[] = { 0x8001, IB_PKEY_DEFAULT };
	struct owner *owner = joined(0);

	port_set_pkeys(host_port(0), 0, more, 2);
	assert_heard(owner, CMA_MULTICAST_JOIN, 0);
	port_set_pkeys(host_port(0), 0, moved, 2);
	assert_heard(owner, CMA_MULTICAST_ERROR, -ENETRESET);
	port_set_pkeys(host_port(0), 0, more, 2);
}

/* ib_sa_get_mcmember_rec(), in cma_join_ib_multicast() and cma_set_default_qkey() */
/* cma_ib_init_qp_attr() calls cma_set_default_qkey(), whatever the id had. */
static void datagram_qp_gets_the_default_qkey(void **state)
{
	struct cma_id *id = bound(0, RDMA_PS_UDP, 0)->id;
	struct ib_uverbs_qp_attr attr = { .qp_state = IBV_QPS_INIT };

	assert_int_equal(cma_settle_qkey(id, 0x55), 0);
	assert_int_equal(cma_qp_attributes(id, &attr, &why), 0);
	assert_int_equal(attr.qkey, 0x01234567);
	assert_int_equal(cma_settle_qkey(id, 0x55), -EINVAL);
}

static void ipoib_ids_need_the_broadcast_group(void **state)
{
	struct owner *owner = bound(0, RDMA_PS_IPOIB, 0);
	struct ib_uverbs_qp_attr attr = { .qp_state = IBV_QPS_INIT };

	link_set_plugged(host_port(0), false);
	assert_int_equal(cma_qp_attributes(owner->id, &attr, &why), -EADDRNOTAVAIL);
	assert_int_equal(cma_join(owner->id, &owner->join, &owner->id->src, 1, &why),
			 -EADDRNOTAVAIL);
}

static void service_is_found_by_name(void **state)
{
	struct sa_service_record record = { .id = cpu_to_be64(0x13f1234),
					    .gid = port_gid(host_port(0), 0),
					    .pkey = cpu_to_be16(IB_PKEY_DEFAULT),
					    .lease = cpu_to_be32(SA_LEASE_FOR_EVER),
					    .name = "echo" };
	const struct cma_sa_question set = { UMAD_METHOD_SET, UMAD_SA_ATTR_SERVICE_REC, 0x57,
					     &record,	      sizeof(record),		1000 };
	struct owner *owner = bound(1, RDMA_PS_IB, 0);
	struct mad_request request = { 0 };

	assert_int_equal(cma_resolve_service(owner->id, NULL, "echo", &why), 0);
	assert_heard(owner, CMA_ADDRINFO_ERROR, -ENOENT);

	assert_int_equal(cma_ask_sa(host_port(0), &set, &request), 0);
	mad_cancel(&request);
	assert_int_equal(cma_resolve_service(owner->id, NULL, "echo", &why), 0);
	assert_heard(owner, CMA_ADDRINFO_RESOLVED, 0);
	assert_int_equal(owner->id->num_services, 1);
	assert_true(owner->id->dst.ib.sib_sid == record.id);
}

/* This thread, which is runnable, stands for the program. The loop is not run. */
static struct owner *connecting_early(void)
{
	struct owner *client = with_route();

	program->pid = getpid();
	assert_int_equal(cma_connect(client->id, &(struct cm_offer){ 0 }, &why), 0);
	mad_flush();
	assert_int_equal(client->event, CMA_ROUTE_RESOLVED);
	return client;
}

static void look_again(void)
{
	mad_timers_run(clock_now() + 10 * NS_PER_MS);
}

static void request_waits_for_a_program_that_can_run(void **state)
{
	struct owner *client = connecting_early(), *server = bound(0, RDMA_PS_TCP, PORT);

	assert_int_equal(cma_listen(server->id, &why), 0);
	look_again();
	assert_int_equal(server->event, CMA_CONNECT_REQUEST);
	assert_heard(client, CMA_ROUTE_RESOLVED, 0);
}

/* cm_match_req() */
static void request_does_not_wait_for_a_program_that_cannot(void **state)
{
	struct owner *client = connecting_early();

	program->pid = stopped;
	look_again();
	assert_heard(client, CMA_REJECTED, CM_REJ_INVALID_SERVICE_ID);
	assert_string_equal(failure.cause.rule, "no-listener");

	client = with_route();
	assert_int_equal(cma_connect(client->id, &(struct cm_offer){ 0 }, &why), 0);
	mad_flush();
	assert_int_equal(client->event, CMA_REJECTED);
}

static void listener_hears_nothing_of_a_request_that_was_given_up(void **state)
{
	struct owner *server;

	cma_destroy(connecting_early()->id);
	num_owners--;
	mad_flush();
	server = bound(0, RDMA_PS_TCP, PORT);
	assert_int_equal(cma_listen(server->id, &why), 0);
	look_again();
	assert_int_equal(server->event, -1);
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(dead_link_is_named_when_a_peer_is_unreachable),
		TEST(peer_that_never_disconnects_is_named),
		TEST(route_needs_an_sa),
		TEST(removal_tells_the_adapters_ids_and_disconnects_them),
		TEST(port_stays_in_a_group_until_its_last_id_leaves),
		TEST(membership_ends_with_the_link),
		TEST(membership_ends_if_its_pkey_moves),
		TEST(datagram_qp_gets_the_default_qkey),
		TEST(ipoib_ids_need_the_broadcast_group),
		TEST(service_is_found_by_name),
		TEST(request_waits_for_a_program_that_can_run),
		TEST(request_does_not_wait_for_a_program_that_cannot),
		TEST(listener_hears_nothing_of_a_request_that_was_given_up),
	};

	return cmocka_run_group_tests(tests, start_fabric, stop_fabric);
}
