/* The umad and issm devices of the first port, which must be active, by their system calls. */
#include "ipc/umad.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define DEVICE "/dev/infiniband/umad0"
#define ISSM "/dev/infiniband/issm0"
#define CLASS 0x31
#define DIRECTED UMAD_CLASS_SUBN_DIRECTED_ROUTE
#define PATIENCE_MS 60000

#define assert_fails(call, error)               \
	do {                                    \
		assert_int_equal(call, -1);     \
		assert_int_equal(errno, error); \
	} while (0)

static int fd;

static int open_device(void **state)
{
	fd = open(DEVICE, O_RDWR | O_NONBLOCK);
	return fd < 0;
}

static int close_device(void **state)
{
	return close(fd);
}

static umad_port_t own_port(void)
{
	umad_port_t port;

	assert_int_equal(umad_get_port(NULL, 0, &port), 0);
	umad_release_port(&port);
	return port;
}

/* Returns the agent's number, or -1. */
static int add_agent(u8 mgmt_class, u64 methods, u8 rmpp_version)
{
	struct ib_user_mad_reg_req2 request = {
		.qpn = !mad_class_is_smp(mgmt_class),
		.mgmt_class = mgmt_class,
		.mgmt_class_version = 1,
		.method_mask = { methods },
		.oui = UMAD_OPENIB_OUI,
		.rmpp_version = rmpp_version,
	};

	return ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &request) ?: (int)request.id;
}

/* A Get from this port to itself. */
static struct umad_record make_get(u32 agent, u8 mgmt_class, u32 tid)
{
	struct umad_record record = {
		.hdr = { .id = agent, .timeout_ms = PATIENCE_MS },
		.mad.smp = { .base_version = 1,
			     .mgmt_class = mgmt_class,
			     .class_version = 1,
			     .method = UMAD_METHOD_GET,
			     .tid = cpu_to_be64(tid),
			     .attr_id = cpu_to_be16(UMAD_SM_ATTR_NODE_INFO) },
	};

	if (mgmt_class == CLASS) {
		record.hdr.qpn = cpu_to_be32(1);
		record.hdr.lid = cpu_to_be16(own_port().base_lid);
		memcpy(record.mad.vendor.oui, (u8[]){ 0x00, 0x14, 0x05 }, 3);
	} else {
		record.hdr.lid = record.mad.smp.dr_slid = record.mad.smp.dr_dlid = 0xffff;
	}
	return record;
}

/* A directed Get for the far end of the cable. */
static struct umad_record make_smp(u32 agent, u32 tid)
{
	struct umad_record record = make_get(agent, DIRECTED, tid);

	record.mad.smp.hop_cnt = record.mad.smp.initial_path[1] = 1;
	return record;
}

static void put(struct umad_record record)
{
	assert_int_equal(write(fd, &record, sizeof(record)), sizeof(record));
}

static short events(int timeout_ms, short wanted)
{
	struct pollfd watch = { fd, wanted, 0 };

	assert_true(poll(&watch, 1, timeout_ms) >= 0);
	return watch.revents;
}

static ssize_t take(void *buffer, size_t size)
{
	assert_int_equal(events(PATIENCE_MS, POLLIN), POLLIN);
	return read(fd, buffer, size);
}

static u32 take_tid(void)
{
	struct umad_record record;

	assert_int_equal(take(&record, sizeof(record)), sizeof(record));
	return be64_to_cpu(record.mad.hdr.tid);
}

static void registration_follows_the_rules(void **state)
{
	struct ib_user_mad_reg_req2 request = { .flags = 0x80 };
	u32 id = 7;

	assert_fails(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &request), EINVAL);
	assert_int_equal(request.flags, IB_USER_MAD_USER_RMPP);
	request = (struct ib_user_mad_reg_req2){ .qpn = 0, .mgmt_class = UMAD_CLASS_PERF_MGMT };
	assert_fails(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &request), EINVAL);
	request = (struct ib_user_mad_reg_req2){ .qpn = 1, .mgmt_class = CLASS };
	assert_fails(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &request), EINVAL);
	assert_fails(add_agent(UMAD_CLASS_PERF_MGMT, 0, 1), EINVAL);
	assert_fails(add_agent(CLASS, 0, 2), EINVAL);

	assert_int_equal(add_agent(CLASS, 6, 0), 0);
	assert_fails(add_agent(CLASS, 4, 0), EINVAL);
	assert_fails(ioctl(fd, IB_USER_MAD_ENABLE_PKEY, NULL), EINVAL);
	for (int i = 1; i < 32; i++)
		assert_int_equal(add_agent(0, 0, 0), i);
	assert_fails(add_agent(0, 0, 0), ENOMEM);
	assert_int_equal(ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT, &id), 0);
	assert_fails(ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT, &id), EINVAL);
	assert_int_equal(add_agent(0, 0, 0), id);
}

static void the_old_header_has_56_bytes(void **state)
{
	struct ib_user_mad_reg_req request = { .mgmt_class = DIRECTED };
	struct {
		struct ib_user_mad_hdr_old hdr;
		union mad mad;
	} message[2];

	assert_int_equal(ioctl(fd, IB_USER_MAD_REGISTER_AGENT, &request), 0);
	for (size_t room = sizeof(message); room >= 56 + 256; room /= 2) {
		struct umad_record smp = make_smp(request.id, room);

		memcpy(&message->hdr, &smp.hdr, sizeof(message->hdr));
		message->mad = smp.mad;
		assert_int_equal(write(fd, message, 56 + 256), 56 + 256);
		assert_int_equal(take(message, room), 56 + 256);
		assert_int_equal(message->hdr.length, 56 + 256);
		assert_int_equal(message->mad.hdr.method, UMAD_METHOD_GET_RESP);
	}
}

/* Good writes come first, since they may teach the library to take a short cut. */
static void bad_writes_fail_at_once(void **state)
{
	u32 agent = add_agent(DIRECTED, 0, 0);
	struct umad_record bad[2] = {}, lost = make_smp(agent, 3);

	put(make_smp(agent, 1));
	put(make_smp(agent, 2));
	lost.mad.smp.hop_cnt = 2;
	lost.mad.smp.initial_path[2] = 255;
	put(lost);

	assert_fails(write(fd, &lost, sizeof(lost)), EINVAL);
	/* ib_umad_write() tells an agent that is not there from one that cannot be. */
	*bad = make_smp(agent + 1, 4);
	assert_fails(write(fd, bad, sizeof(*bad)), EIO);
	*bad = make_smp(32, 4);
	assert_fails(write(fd, bad, sizeof(*bad)), EINVAL);
	*bad = make_smp(agent, 5);
	assert_fails(write(fd, bad, 64 + 35), EINVAL);
	assert_fails(write(fd, bad, 64 + 257), EINVAL);
	bad->mad.smp.initial_path[1] = 9;
	assert_fails(write(fd, bad, sizeof(*bad)), EINVAL);
	*bad = make_smp(agent, 6);
	assert_int_equal(ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT, &agent), 0);
	assert_fails(write(fd, bad, sizeof(*bad)), EIO);
}

static void a_timeout_returns_the_headers(void **state)
{
	int server = add_agent(CLASS, 1 << UMAD_METHOD_GET, 0);
	struct umad_record record = make_get(add_agent(CLASS, 0, 0), CLASS, 9);

	record.hdr.timeout_ms = 5;
	record.hdr.retries = 2;
	put(record);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(take(&record, sizeof(record)), sizeof(record));
		assert_int_equal(record.hdr.id, server);
	}
	assert_int_equal(take(&record, sizeof(record)), 64 + 24);
	assert_int_equal(record.hdr.status, ETIMEDOUT);
	assert_int_equal((u32)be64_to_cpu(record.mad.hdr.tid), 9);
	assert_fails(read(fd, &record, sizeof(record)), EAGAIN);
}

static void a_request_without_a_timeout_gets_no_response(void **state)
{
	u32 agent = add_agent(DIRECTED, 0, 0);
	struct umad_record record = make_smp(agent, 1);

	record.hdr.timeout_ms = 0;
	put(record);
	put(make_smp(agent, 2));
	assert_int_equal(take_tid(), 2);
}

/* handle_outgoing_dr_smp() and local_completions() */
static void a_local_smp_is_answered_even_so_and_from_either_qp(void **state)
{
	struct umad_record record = make_get(add_agent(CLASS, 0, 0), DIRECTED, 1);

	record.hdr.timeout_ms = 0;
	put(record);
	assert_int_equal(take_tid(), 1);
}

static u32 status_of(struct umad_record record, u32 agent, u32 qpn)
{
	record.hdr.id = agent;
	record.hdr.qpn = cpu_to_be32(qpn);
	record.hdr.timeout_ms = 5;
	put(record);
	assert_true(take(&record, sizeof(record)) > 0);
	return record.hdr.status;
}

/* ib_register_mad_agent() chooses the source QP, and validate_mad() drops what is misplaced. */
static void a_mad_on_the_wrong_qp_is_lost(void **state)
{
	u32 smi = add_agent(DIRECTED, 0, 0), gsi = add_agent(CLASS, 0, 0);
	struct umad_record mads[] = { make_smp(0, 1), make_get(0, CLASS, 2),
				      make_get(0, CLASS, 3) };

	mads[1].mad.hdr.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED;
	for (size_t i = 0; i < ARRAY_SIZE(mads); i++) {
		u32 right = !mad_class_is_smp(mads[i].mad.hdr.mgmt_class);

		for (u32 from = 0; from <= 1; from++)
			for (u32 to = 0; to <= 1; to++)
				assert_int_equal(status_of(mads[i], from ? gsi : smi, to),
						 from == right && to == right ? 0 : ETIMEDOUT);
	}
}

/* ib_umad_write() and ib_post_send_mad() */
static void an_agent_with_rmpp_sends_only_whole_headers_of_its_classes(void **state)
{
	u32 agent = add_agent(CLASS, 1 << UMAD_METHOD_GET, 1);
	struct umad_record record = make_get(agent, CLASS, 1);

	assert_fails(write(fd, &record, 64 + 39), EINVAL);
	record.mad.rmpp.rmpp_hdr.seg_num = cpu_to_be32(7);
	put(record);
	assert_int_equal(take(&record, sizeof(record)), sizeof(record));
	assert_int_equal(record.mad.rmpp.rmpp_hdr.seg_num, 0);
	record = make_smp(agent, 2);
	assert_fails(write(fd, &record, sizeof(record)), EINVAL);
}

/* ib_register_mad_agent() and add_oui_reg_req() */
static void a_class_has_eight_ouis_and_own_rmpp_needs_a_class(void **state)
{
	struct ib_user_mad_reg_req2 request = { .qpn = 1, .flags = IB_USER_MAD_USER_RMPP };

	assert_fails(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &request), EINVAL);
	request.mgmt_class = CLASS;
	for (request.oui = 1; request.oui <= 8; request.oui++)
		assert_int_equal(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &request), 0);
	assert_fails(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &request), ENOMEM);
	request.oui = 8;
	assert_int_equal(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &request), 0);
}

static void a_backlog_keeps_its_order(void **state)
{
	u32 agent = add_agent(DIRECTED, 0, 0), sent = 0, taken = 0;
	struct umad_record record;

	for (u32 burst = 1; burst < 300; burst = 2 * burst + 1) {
		for (u32 i = 0; i < burst; i++)
			put(make_smp(agent, ++sent));
		assert_int_equal(events(PATIENCE_MS, POLLIN), POLLIN);
		assert_int_equal(events(0, POLLOUT), POLLOUT);
		while (taken < sent - (burst & 2))
			assert_int_equal(take_tid(), ++taken);
	}
	while (taken < sent)
		assert_int_equal(take_tid(), ++taken);

	/* A buffer that is too small loses nothing. */
	for (u32 i = 0; i < 50; i++)
		put(make_smp(agent, ++sent));
	assert_fails(take(&record, sizeof(record) - 1), EINVAL);
	while (taken < sent)
		assert_int_equal(take_tid(), ++taken);
	assert_int_equal(events(0, POLLIN), 0);
}

static void a_long_message_waits_for_a_large_buffer(void **state)
{
	static struct {
		struct umad_record record;
		u8 rest[20000];
	} sent, got;
	u32 agent = add_agent(CLASS, 1 << UMAD_METHOD_GET, 1);

	put(make_get(agent, CLASS, 1));
	sent.record = make_get(agent, CLASS, 2);
	sent.record.mad.rmpp.rmpp_hdr.rmpp_rtime_flags = RMPP_ACTIVE;
	for (size_t i = 0; i < sizeof(sent.rest); i++)
		sent.rest[i] = i % 253;
	assert_int_equal(write(fd, &sent, sizeof(sent)), sizeof(sent));

	assert_int_equal(take_tid(), 1);
	assert_fails(take(&got, sizeof(got.record)), ENOSPC);
	assert_int_equal(got.record.hdr.length, sizeof(sent));
	put(make_get(agent, CLASS, 3));
	assert_fails(take(&got, sizeof(got) - 1), ENOSPC);
	assert_int_equal(take(&got, sizeof(got)), sizeof(got));
	assert_memory_equal(got.rest, sent.rest, sizeof(sent.rest));
	assert_int_equal(take_tid(), 3);
}

static void *read_forever(void *arg)
{
	struct umad_record record;

	while (read(fd, &record, sizeof(record)) == sizeof(record) &&
	       write(*(int *)arg, "", 1) == 1)
		;
	return NULL;
}

static void a_blocked_reader_wakes_and_can_be_cancelled(void **state)
{
	u32 agent = add_agent(DIRECTED, 0, 0);
	void *result = NULL;
	pthread_t reader;
	int news[2];
	char byte;

	assert_int_equal(pipe(news) || fcntl(fd, F_SETFL, 0), 0);
	assert_int_equal(pthread_create(&reader, NULL, read_forever, &news[1]), 0);
	put(make_smp(agent, 1));
	assert_int_equal(read(news[0], &byte, 1), 1);
	assert_int_equal(pthread_cancel(reader) || pthread_join(reader, &result), 0);
	assert_ptr_equal(result, PTHREAD_CANCELED);
	put(make_smp(agent, 2));
	assert_int_equal(take_tid(), 2);
}

static bool is_sm(void)
{
	return be32_to_cpu(own_port().capmask) & 2;
}

static void issm_has_one_holder_at_a_time(void **state)
{
	int issm, held[2];
	pid_t child;
	char byte;

	assert_false(is_sm());
	assert_int_equal(pipe(held), 0);
	child = fork();
	assert_true(child >= 0);
	if (!child) {
		if (open(ISSM, O_RDONLY) >= 0 && write(held[1], "", 1) == 1)
			pause();
		_exit(1);
	}
	close(held[1]);
	assert_int_equal(read(held[0], &byte, 1), 1);
	assert_true(is_sm());
	assert_fails(open(ISSM, O_RDONLY | O_NONBLOCK), EAGAIN);

	kill(child, SIGKILL);
	issm = open(ISSM, O_RDONLY);
	assert_true(issm >= 0 && is_sm());
	close(issm);
	assert_false(is_sm());
	assert_int_equal(waitpid(child, NULL, 0), child);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_device, close_device)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(registration_follows_the_rules),
		TEST(the_old_header_has_56_bytes),
		TEST(bad_writes_fail_at_once),
		TEST(a_timeout_returns_the_headers),
		TEST(a_request_without_a_timeout_gets_no_response),
		TEST(a_local_smp_is_answered_even_so_and_from_either_qp),
		TEST(a_mad_on_the_wrong_qp_is_lost),
		TEST(an_agent_with_rmpp_sends_only_whole_headers_of_its_classes),
		TEST(a_class_has_eight_ouis_and_own_rmpp_needs_a_class),
		TEST(a_backlog_keeps_its_order),
		TEST(a_long_message_waits_for_a_large_buffer),
		TEST(a_blocked_reader_wakes_and_can_be_cancelled),
		TEST(issm_has_one_holder_at_a_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
