/* usage: verbs-cm_api HOST. librdmacm's interface, with both ends on HOST, which is this one. */
#include "cm.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <infiniband/ib.h>
#include <pthread.h>
#include <rdma/rdma_verbs.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PORT "7471"
#define GRH_BYTES 40

static const char *host;
static struct sockaddr_storage own;
static struct rdma_event_channel *active, *passive;
static struct rdma_cm_id *ids[32];
static size_t num_ids;

static struct rdma_cm_id *keep(struct rdma_cm_id *id)
{
	return ids[num_ids++] = id;
}

static int set_up(void **state)
{
	active = rdma_create_event_channel();
	passive = rdma_create_event_channel();
	return !active || !passive;
}

static int tear_down(void **state)
{
	while (num_ids)
		drop_id(ids[--num_ids]);
	rdma_destroy_event_channel(active);
	rdma_destroy_event_channel(passive);
	return 0;
}

static bool is_readable(const struct rdma_event_channel *channel, int timeout_ms)
{
	return poll(&(struct pollfd){ channel->fd, POLLIN, 0 }, 1, timeout_ms) == 1;
}

static int set_flag(struct rdma_cm_id *id, int option, int value)
{
	return rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value));
}

static struct rdma_cm_id *bound(enum rdma_port_space space, void *address)
{
	struct rdma_cm_id *id = keep(new_id(passive, space));

	must(rdma_bind_addr(id, address));
	return id;
}

static struct rdma_cm_id *listener(enum rdma_port_space space, void *address, int backlog)
{
	struct rdma_cm_id *id = bound(space, address);

	must(rdma_listen(id, backlog));
	return id;
}

static struct rdma_cm_id *client_for(enum rdma_port_space space, void *address)
{
	struct rdma_cm_id *id = keep(new_id(active, space));

	resolve(id, address);
	add_qp(id, NULL);
	return id;
}

static struct event next_request(void)
{
	struct event event = expect_event(passive, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	add_qp(keep(event.cm.id), NULL);
	return event;
}

/* Returns the passive end. */
static struct rdma_cm_id *establish(struct rdma_cm_id *client)
{
	struct rdma_cm_id *server;

	must(rdma_connect(client, NULL));
	server = next_request().cm.id;
	must(rdma_accept(server, NULL));
	expect_event(active, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect_event(passive, RDMA_CM_EVENT_ESTABLISHED, 0);
	return server;
}

static struct ibv_qp_attr query_qp(const struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	must(ibv_query_qp(id->qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT, &init));
	return attr;
}

/* Sends a word to @to, as a datagram if there is a @ud. */
static void assert_delivers(struct rdma_cm_id *from, struct rdma_cm_id *to,
			    struct rdma_ud_param *ud)
{
	static char buffer[128];
	struct ibv_mr *mr = rdma_reg_msgs(to, buffer, sizeof(buffer));
	struct ibv_ah *ah = ud ? ibv_create_ah(from->pd, &ud->ah_attr) : NULL;
	char *in = buffer + 8;
	struct ibv_wc wc;

	memset(buffer, 0, sizeof(buffer));
	memcpy(buffer, "weave", 6);
	must(!mr || (ud && !ah) || rdma_post_recv(to, NULL, in, 64, mr));
	must(ud ? rdma_post_ud_send(from, NULL, buffer, 6, mr, 0, ah, ud->qp_num) :
		  rdma_post_send(from, NULL, buffer, 6, mr, 0));
	must(rdma_get_send_comp(from, &wc) != 1 || wc.status);
	must(rdma_get_recv_comp(to, &wc) != 1 || wc.status);
	assert_string_equal(in + (ud ? GRH_BYTES : 0), "weave");
	must(rdma_dereg_mr(mr) || (ah && ibv_destroy_ah(ah)));
}

static void channel_is_readable_exactly_while_an_event_waits(void **state)
{
	struct epoll_event ready = { .events = EPOLLIN };
	struct rdma_cm_id *id = new_id(active, RDMA_PS_TCP);
	int epoll = epoll_create1(0);
	struct rdma_cm_event *event;

	must(epoll_ctl(epoll, EPOLL_CTL_ADD, active->fd, &ready));
	must(fcntl(active->fd, F_SETFL, O_NONBLOCK));
	assert_fails(rdma_get_cm_event(active, &event), EAGAIN);
	assert_int_equal(epoll_wait(epoll, &ready, 1, 0), 0);

	must(rdma_resolve_addr(id, NULL, (struct sockaddr *)&own, RESOLVE_MS));
	assert_int_equal(epoll_wait(epoll, &ready, 1, -1), 1);
	expect_event(active, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_false(is_readable(active, 0));

	/* An unread event goes with its id. */
	must(rdma_resolve_route(id, RESOLVE_MS));
	assert_true(is_readable(active, -1));
	drop_id(id);
	assert_false(is_readable(active, 0));
	close(epoll);
}

static _Atomic pid_t reader;

static void *read_event(void *channel)
{
	struct rdma_cm_event *event;

	reader = gettid();
	return rdma_get_cm_event(channel, &event) ? NULL : event;
}

static long number_from(FILE *file)
{
	char line[256] = "";

	must(!file || !fgets(line, sizeof(line), file));
	return strtol(line, NULL, 10);
}

static bool reader_awaits_the_daemon(void)
{
	char path[64];
	FILE *file;
	long call;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", reader);
	file = fopen(path, "r");
	call = number_from(file);
	fclose(file);
	return call == SYS_recvmsg;
}

static void a_call_outlives_the_closing_of_its_descriptor(void **state)
{
	FILE *status = popen("ibweave status --json | jq .pid", "r");
	pid_t daemon = number_from(status);
	struct rdma_cm_id *id = keep(new_id(active, RDMA_PS_TCP));
	struct rdma_event_channel copy = { dup(active->fd) };
	pthread_t thread;
	void *event;

	must(pclose(status) || daemon <= 0 || kill(daemon, SIGSTOP));
	must(pthread_create(&thread, NULL, read_event, &copy));
	while (!reader || !reader_awaits_the_daemon())
		sched_yield();
	close(copy.fd);
	must(kill(daemon, SIGCONT));

	must(rdma_resolve_addr(id, NULL, (struct sockaddr *)&own, RESOLVE_MS));
	must(pthread_join(thread, &event));
	assert_non_null(event);
	must(rdma_ack_cm_event(event));
}

static void a_port_has_one_holder_in_each_space(void **state)
{
	struct sockaddr_storage any = address_of(NULL, PORT, AF_INET);
	struct rdma_cm_id *id = keep(new_id(passive, RDMA_PS_TCP));

	assert_non_null(bound(RDMA_PS_TCP, &own)->verbs);
	assert_fails(rdma_bind_addr(id, (struct sockaddr *)&own), EADDRINUSE);
	assert_fails(rdma_bind_addr(id, (struct sockaddr *)&any), EADDRNOTAVAIL);
	assert_null(bound(RDMA_PS_UDP, &any)->verbs);

	must(rdma_listen(id, 0));
	assert_in_range(ntohs(rdma_get_src_port(id)), 32768, 60999);
}

static void reuseaddr_shares_a_port_except_with_a_listener(void **state)
{
	struct rdma_cm_id *first = keep(new_id(passive, RDMA_PS_TCP));
	struct rdma_cm_id *second = new_id(passive, RDMA_PS_TCP);

	must(set_flag(first, RDMA_OPTION_ID_REUSEADDR, 1));
	must(set_flag(second, RDMA_OPTION_ID_REUSEADDR, 1));
	must(rdma_bind_addr(first, (struct sockaddr *)&own));
	must(rdma_bind_addr(second, (struct sockaddr *)&own));
	assert_fails(rdma_listen(first, 0), EADDRINUSE);
	drop_id(second);
	must(rdma_listen(first, 0));
}

static void calls_out_of_order_are_refused(void **state)
{
	struct rdma_cm_id *id = bound(RDMA_PS_TCP, &own);

	assert_fails(rdma_bind_addr(id, (struct sockaddr *)&own), EINVAL);
	assert_fails(rdma_resolve_route(id, RESOLVE_MS), EINVAL);
	assert_fails(rdma_connect(id, &(struct rdma_conn_param){ .qp_num = 9 }), EINVAL);
	assert_fails(rdma_reject(id, NULL, 0), EINVAL);
	assert_fails(rdma_disconnect(id), EINVAL);
	assert_fails(set_flag(id, 99, 1), ENOSYS);
	assert_fails(set_flag(id, RDMA_OPTION_ID_TOS, 1), EINVAL);
}

static void assert_padded(const struct event *event, size_t sent, size_t size)
{
	assert_int_equal(event->cm.param.conn.private_data_len, size);
	for (size_t i = 0; i < size; i++)
		assert_int_equal(event->data[i], i < sent ? 'x' : 0);
}

static struct rdma_conn_param *filled(size_t size)
{
	static struct rdma_conn_param param;
	static char data[255];

	param = (struct rdma_conn_param){ .private_data = memset(data, 'x', sizeof(data)),
					  .private_data_len = size };
	return &param;
}

static void private_data_has_limits_and_arrives_padded(void **state)
{
	struct rdma_cm_id *client = client_for(RDMA_PS_TCP, &own);
	struct event event;

	listener(RDMA_PS_TCP, &own, 0);
	assert_fails(rdma_connect(client, filled(57)), EINVAL);
	must(rdma_connect(client, filled(56)));
	event = next_request();
	assert_padded(&event, 56, 56);
	must(rdma_accept(event.cm.id, filled(3)));
	event = expect_event(active, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_padded(&event, 3, 196);
	expect_event(passive, RDMA_CM_EVENT_ESTABLISHED, 0);

	must(rdma_connect(client_for(RDMA_PS_TCP, &own), filled(0)));
	event = next_request();
	assert_padded(&event, 0, 56);
	assert_fails(rdma_reject(event.cm.id, filled(149)->private_data, 149), EINVAL);
	must(rdma_reject(event.cm.id, filled(5)->private_data, 5));
	event = expect_event(active, RDMA_CM_EVENT_REJECTED, 28);
	assert_padded(&event, 5, 148);

	/* A failed accept rejects. */
	must(rdma_connect(client_for(RDMA_PS_TCP, &own), NULL));
	assert_fails(rdma_accept(next_request().cm.id, filled(197)), EINVAL);
	expect_event(active, RDMA_CM_EVENT_REJECTED, 28);
}

static void parameters_reach_the_qps(void **state)
{
	struct rdma_cm_id *client = client_for(RDMA_PS_TCP, &own), *server;
	struct ibv_qp_attr near, far;
	uint8_t timeout = 11;
	struct event event;

	listener(RDMA_PS_TCP, &own, 0);
	must(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
	must(rdma_connect(client, &(struct rdma_conn_param){ .initiator_depth = 8,
							     .retry_count = 5,
							     .rnr_retry_count = 6 }));
	event = next_request();
	server = event.cm.id;
	assert_int_equal(event.cm.param.conn.responder_resources, 8);
	assert_int_equal(event.cm.param.conn.initiator_depth, 0);
	assert_int_equal(event.cm.param.conn.qp_num, client->qp->qp_num);
	must(rdma_accept(server, &(struct rdma_conn_param){ .responder_resources = 4,
							    .rnr_retry_count = 3 }));
	expect_event(active, RDMA_CM_EVENT_ESTABLISHED, 0);

	near = query_qp(client);
	far = query_qp(server);
	assert_int_equal(near.max_rd_atomic, 4);
	assert_int_equal(far.max_dest_rd_atomic, 4);
	assert_false(near.qp_access_flags & IBV_ACCESS_REMOTE_READ);
	assert_true(far.qp_access_flags & IBV_ACCESS_REMOTE_READ);
	assert_int_equal(near.retry_cnt, 5);
	assert_int_equal(far.retry_cnt, 5);
	assert_int_equal(near.rnr_retry, 3);
	assert_int_equal(far.rnr_retry, 6);
	assert_int_equal(near.timeout, 11);
	assert_int_equal(far.timeout, server->route.path_rec->packet_life_time + 1);
	assert_int_equal(rdma_get_dst_port(server), rdma_get_src_port(client));
	assert_delivers(client, server, NULL);
}

static void full_backlog_delays_a_request(void **state)
{
	struct rdma_cm_id *first = client_for(RDMA_PS_TCP, &own);
	struct rdma_cm_id *second = client_for(RDMA_PS_TCP, &own);
	struct sockaddr_storage nobody = address_of(host, "7", AF_INET);
	struct rdma_cm_id *probe = client_for(RDMA_PS_TCP, &nobody);

	listener(RDMA_PS_TCP, &own, 1);
	must(rdma_connect(first, NULL) || rdma_connect(second, NULL));
	/* Requests arrive in order, so the two have by the time that this is rejected. */
	must(rdma_connect(probe, NULL));
	expect_event(active, RDMA_CM_EVENT_REJECTED, 8);

	assert_int_equal(next_request().cm.param.conn.qp_num, first->qp->qp_num);
	assert_int_equal(next_request().cm.param.conn.qp_num, second->qp->qp_num);
	assert_false(is_readable(active, 0));
}

/* ucma_listen() sets the backlog before rdma_listen() refuses an id that already listens. */
static void a_repeated_listen_fails_but_sets_the_backlog(void **state)
{
	struct sockaddr_storage nobody = address_of(host, "7", AF_INET);
	struct rdma_cm_id *probe = client_for(RDMA_PS_TCP, &nobody);
	struct rdma_cm_id *clients[2];

	for (int i = 0; i < 2; i++)
		clients[i] = client_for(RDMA_PS_TCP, &own);
	assert_fails(rdma_listen(listener(RDMA_PS_TCP, &own, 1), 2), EINVAL);
	must(rdma_connect(clients[0], NULL) || rdma_connect(clients[1], NULL));
	must(rdma_connect(probe, NULL));
	expect_event(active, RDMA_CM_EVENT_REJECTED, 8);

	next_request();
	assert_true(is_readable(passive, 0));
	next_request();
}

static void closing_a_listener_rejects_its_unread_requests(void **state)
{
	struct rdma_cm_id *client = client_for(RDMA_PS_TCP, &own);

	listener(RDMA_PS_TCP, &own, 0);
	must(rdma_connect(client, NULL));
	assert_true(is_readable(passive, -1));
	drop_id(ids[--num_ids]);
	expect_event(active, RDMA_CM_EVENT_REJECTED, 28);
}

static void migration_takes_unread_events_along(void **state)
{
	struct rdma_cm_id *id = keep(new_id(active, RDMA_PS_TCP));

	must(rdma_resolve_addr(id, NULL, (struct sockaddr *)&own, RESOLVE_MS));
	assert_true(is_readable(active, -1));
	must(rdma_migrate_id(id, passive));
	assert_false(is_readable(active, 0));
	expect_event(passive, RDMA_CM_EVENT_ADDR_RESOLVED, 0);

	/* Without a channel, calls wait for their own events. */
	must(rdma_migrate_id(id, NULL) || rdma_resolve_route(id, RESOLVE_MS));
	assert_int_equal(id->route.num_paths, 1);
}

static void move_qp(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state to)
{
	struct ibv_qp_attr attr = { .qp_state = to };
	int mask;

	must(rdma_init_qp_attr(id, &attr, &mask) || ibv_modify_qp(qp, &attr, mask));
}

static void own_qp_may_send_before_the_rtu(void **state)
{
	struct rdma_cm_id *client = keep(new_id(active, RDMA_PS_TCP)), *server;
	struct rdma_cm_id *lender = client_for(RDMA_PS_TCP, &own);

	listener(RDMA_PS_TCP, &own, 0);
	resolve(client, &own);
	must(rdma_connect(client, &(struct rdma_conn_param){ .qp_num = lender->qp->qp_num }));
	server = next_request().cm.id;
	must(rdma_accept(server, NULL));
	expect_event(active, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++)
		move_qp(client, lender->qp, to);
	assert_delivers(lender, server, NULL);

	assert_false(is_readable(passive, 0));
	must(rdma_notify(server, IBV_EVENT_COMM_EST));
	expect_event(passive, RDMA_CM_EVENT_ESTABLISHED, 0);
	must(rdma_establish(client));
	assert_fails(rdma_notify(server, IBV_EVENT_COMM_EST), EISCONN);
}

static void a_given_path_replaces_the_sa(void **state)
{
	const struct ibv_sa_path_rec *known = client_for(RDMA_PS_TCP, &own)->route.path_rec;
	struct rdma_cm_id *id = keep(new_id(active, RDMA_PS_TCP));
	struct ibv_path_data data = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = { .sgid = known->sgid,
			  .dgid = known->dgid,
			  .slid = known->slid,
			  .dlid = known->dlid,
			  .pkey = known->pkey,
			  .mtu = IBV_MTU_512,
			  .packetlifetime = 14 },
	};

	listener(RDMA_PS_TCP, &own, 0);
	must(rdma_resolve_addr(id, NULL, (struct sockaddr *)&own, RESOLVE_MS));
	expect_event(active, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	must(rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &data, sizeof(data)));
	expect_event(active, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	add_qp(id, NULL);
	assert_int_equal(query_qp(establish(id)).path_mtu, IBV_MTU_512);
}

static void ipv6_wildcard_takes_ipv4_unless_told_not_to(void **state)
{
	struct sockaddr_storage any = address_of(NULL, PORT, AF_INET6);
	struct sockaddr_storage link_local = address_of(host, PORT, AF_INET6);
	struct sockaddr_storage any_other = address_of(NULL, "7472", AF_INET6);
	struct sockaddr_storage other = address_of(host, "7472", AF_INET);
	struct rdma_cm_id *only = keep(new_id(passive, RDMA_PS_TCP)), *server;

	listener(RDMA_PS_TCP, &any, 0);
	server = establish(client_for(RDMA_PS_TCP, &link_local));
	assert_memory_equal(rdma_get_local_addr(server), &link_local, sizeof(struct sockaddr_in6));
	server = establish(client_for(RDMA_PS_TCP, &own));
	assert_memory_equal(rdma_get_local_addr(server), &own, sizeof(struct sockaddr_in));

	must(set_flag(only, RDMA_OPTION_ID_AFONLY, 1));
	must(rdma_bind_addr(only, (struct sockaddr *)&any_other) || rdma_listen(only, 0));
	must(rdma_connect(client_for(RDMA_PS_TCP, &other), NULL));
	expect_event(active, RDMA_CM_EVENT_REJECTED, 28);
}

static void af_ib_connects_by_gid_with_no_header(void **state)
{
	struct sockaddr_ib address = {
		.sib_family = AF_IB,
		.sib_pkey = 0xffff,
		.sib_sid = htobe64(RDMA_IB_PS_IB | 7471),
		.sib_sid_mask = UINT64_MAX,
	};
	struct rdma_cm_id *client;
	struct event event;

	skip_on_ethernet();
	must(ibv_query_gid(bound(RDMA_PS_TCP, &own)->verbs, 1, 0, (void *)&address.sib_addr));
	listener(RDMA_PS_IB, &address, 0);
	client = client_for(RDMA_PS_IB, &address);
	assert_fails(rdma_connect(client, filled(93)), EINVAL);
	must(rdma_connect(client, filled(0)));
	event = next_request();
	assert_padded(&event, 0, 92);
	assert_memory_equal(rdma_get_local_addr(event.cm.id), &address, sizeof(address));
	must(rdma_accept(event.cm.id, NULL));
	expect_event(active, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_delivers(client, event.cm.id, NULL);

	address.sib_addr.sib_interface_id ^= UINT64_MAX;
	client = keep(new_id(active, RDMA_PS_IB));
	must(rdma_resolve_addr(client, NULL, (struct sockaddr *)&address, RESOLVE_MS));
	expect_event(active, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	must(rdma_resolve_route(client, RESOLVE_MS));
	expect_event(active, RDMA_CM_EVENT_ROUTE_ERROR, -EINVAL);
}

static void sidr_finds_a_datagram_qp(void **state)
{
	struct rdma_cm_id *client = client_for(RDMA_PS_UDP, &own), *server;
	struct event event;

	must(rdma_connect(client_for(RDMA_PS_UDP, &own), NULL));
	expect_event(active, RDMA_CM_EVENT_UNREACHABLE, 1);

	listener(RDMA_PS_UDP, &own, 0);
	assert_fails(rdma_connect(client, filled(181)), EINVAL);
	must(rdma_connect(client, filled(7)));
	event = next_request();
	server = event.cm.id;
	assert_padded(&event, 7, 180);
	must(rdma_accept(server, filled(136)));
	event = expect_event(active, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_padded(&event, 136, 136);
	assert_int_equal(event.cm.param.ud.qkey, RDMA_UDP_QKEY);
	assert_delivers(client, server, &event.cm.param.ud);

	must(rdma_connect(client_for(RDMA_PS_UDP, &own), NULL));
	must(rdma_reject(next_request().cm.id, NULL, 0));
	expect_event(active, RDMA_CM_EVENT_UNREACHABLE, 2);
}

static struct event join(enum rdma_port_space space, void *group)
{
	struct sockaddr_storage local = address_of(host, "0", AF_INET);
	struct rdma_cm_id *id = bound(space, &local);

	add_qp(id, NULL);
	must(rdma_join_multicast(id, group, NULL));
	return expect_event(passive, RDMA_CM_EVENT_MULTICAST_JOIN, 0);
}

static void assert_mgid(const struct event *event, const char *expected)
{
	char text[INET6_ADDRSTRLEN];

	inet_ntop(AF_INET6, &event->cm.param.ud.ah_attr.grh.dgid, text, sizeof(text));
	assert_string_equal(text, expected);
}

static void groups_are_mapped_as_ipoib_maps_them(void **state)
{
	struct sockaddr_storage ipv4 = address_of("239.1.2.3", "0", AF_INET);
	struct sockaddr_storage ipv6 = address_of("ff05::1:2:3:4:5:6", "0", AF_INET6);
	struct sockaddr_storage any = address_of(NULL, "0", AF_INET);
	struct event event = join(RDMA_PS_UDP, &ipv4);

	skip_on_ethernet();
	assert_mgid(&event, "ff12:4001:ffff::f01:203");
	assert_delivers(join(RDMA_PS_UDP, &ipv4).cm.id, event.cm.id, &event.cm.param.ud);
	event = join(RDMA_PS_IPOIB, &ipv6);
	assert_mgid(&event, "ff12:601b:ffff:2:3:4:5:6");
	event = join(RDMA_PS_UDP, &any);
	assert_memory_equal(event.cm.param.ud.ah_attr.grh.dgid.raw + 2, "\xa0\x1b", 2);
}

/* Commands as librdmacm wrote them before AF_IB, in words. */
static void raw_commands_are_checked(void **state)
{
	uint32_t reply[128] = { 0 };
	uint32_t create[8] = { 0, 24 | 4 << 16, 1, 0, 0, 0, RDMA_PS_TCP };
	uint32_t bind_ip[12] = { 2, 40 };
	uint32_t query_route[6] = { 5, 16 | sizeof(reply) << 16 };
	const uint64_t reply_at = (uintptr_t)reply;
	uint64_t guid;

	assert_fails(write(active->fd, create, 7), EINVAL);
	assert_fails(write(active->fd, create, 31), EINVAL);
	assert_fails(write(active->fd, create, 32), EFAULT);
	assert_fails(write(active->fd, (uint32_t[]){ 0, 24, 0, 0, 0, 0, 0, 0 }, 32), ENOSPC);
	assert_fails(write(active->fd, (uint32_t[]){ 99, 0 }, 8), EINVAL);
	assert_fails(write(active->fd, (uint32_t[]){ 13, 0 }, 8), ENOSYS);
	assert_fails(write(active->fd, (uint32_t[]){ 10, 4, 0xffffff }, 12), ENOENT);

	memcpy(&create[4], &reply_at, sizeof(reply_at));
	assert_int_equal(write(active->fd, create, 32), 32);
	bind_ip[11] = query_route[4] = reply[0];
	memcpy(&bind_ip[4], &own, sizeof(struct sockaddr_in));
	assert_fails(write(passive->fd, bind_ip, 48), EINVAL);
	assert_int_equal(write(active->fd, bind_ip, 48), 48);
	memcpy(&query_route[2], &reply_at, sizeof(reply_at));
	assert_int_equal(write(active->fd, query_route, 24), 24);
	guid = ibv_get_device_guid(bound(RDMA_PS_UDP, &own)->verbs->device);
	assert_memory_equal(reply, &guid, sizeof(guid));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(channel_is_readable_exactly_while_an_event_waits),
		TEST(a_call_outlives_the_closing_of_its_descriptor),
		TEST(a_port_has_one_holder_in_each_space),
		TEST(reuseaddr_shares_a_port_except_with_a_listener),
		TEST(calls_out_of_order_are_refused),
		TEST(private_data_has_limits_and_arrives_padded),
		TEST(parameters_reach_the_qps),
		TEST(full_backlog_delays_a_request),
		TEST(a_repeated_listen_fails_but_sets_the_backlog),
		TEST(closing_a_listener_rejects_its_unread_requests),
		TEST(migration_takes_unread_events_along),
		TEST(own_qp_may_send_before_the_rtu),
		TEST(a_given_path_replaces_the_sa),
		TEST(ipv6_wildcard_takes_ipv4_unless_told_not_to),
		TEST(af_ib_connects_by_gid_with_no_header),
		TEST(sidr_finds_a_datagram_qp),
		TEST(groups_are_mapped_as_ipoib_maps_them),
		TEST(raw_commands_are_checked),
	};

	must(argc != 2);
	host = argv[1];
	own = address_of(host, PORT, AF_INET);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
