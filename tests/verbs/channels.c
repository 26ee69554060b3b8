/* Channels are descriptors like the kernel's: however they are read, no wake-up is lost. */
#include "lib/child.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <netdb.h>
#include <rdma/rdma_cma.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* More than a pipe holds. */
#define MANY_EVENTS 10000
#define MANY_CHANNELS 100
#define FD_LIMIT 256

static int open_with_channels(void **state)
{
	if (pair_setup_empty(state))
		return 1;
	pair_open(*state, (struct side_options){ .with_channel = true });
	pair_connect(*state);
	return 0;
}

static void cause_event(struct side *side, struct contact peer)
{
	assert_int_equal(ibv_req_notify_cq(side->cq, 0), 0);
	post(side, peer, IBV_WR_RDMA_WRITE, 8);
	expect(side, IBV_WC_SUCCESS);
}

static void take_event(const struct side *side)
{
	struct ibv_cq *cq;
	void *context;

	wait_readable(side->channel->fd);
	assert_int_equal(ibv_get_cq_event(side->channel, &cq, &context), 0);
	assert_ptr_equal(cq, side->cq);
	ibv_ack_cq_events(cq, 1);
}

static void readv_gets_an_event(void **state)
{
	struct pair *pair = *state;
	uint64_t handle = 0;

	cause_event(&pair->a, side_contact(&pair->b));
	assert_int_equal(readv(pair->a.channel->fd, &(struct iovec){ &handle, sizeof(handle) }, 1),
			 sizeof(handle));
	assert_int_equal(handle, (uintptr_t)pair->a.cq);
	assert_false(is_readable(pair->a.channel->fd));
	ibv_ack_cq_events(pair->a.cq, 1);
}

static char *map_ring(int ring, off_t offset)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset);

	assert_ptr_not_equal(page, MAP_FAILED);
	return page;
}

/* The read is waiting when the event comes. */
static void io_uring_gets_an_event(void **state)
{
	struct io_uring_params params = {};
	int ring = syscall(SYS_io_uring_setup, 1, &params);
	struct pair *pair = *state;
	struct io_uring_cqe *cqe;
	uint64_t handle = 0;

	if (ring < 0)
		skip();
	*(struct io_uring_sqe *)map_ring(ring, IORING_OFF_SQES) =
		(struct io_uring_sqe){ .opcode = IORING_OP_READ,
				       .fd = pair->a.channel->fd,
				       .off = UINT64_MAX,
				       .addr = (uintptr_t)&handle,
				       .len = sizeof(handle) };
	*(uint32_t *)(map_ring(ring, IORING_OFF_SQ_RING) + params.sq_off.tail) = 1;
	cqe = (struct io_uring_cqe *)(map_ring(ring, IORING_OFF_CQ_RING) + params.cq_off.cqes);
	assert_int_equal(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0), 1);

	cause_event(&pair->a, side_contact(&pair->b));
	assert_int_equal(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0),
			 0);
	assert_int_equal(cqe->res, sizeof(handle));
	assert_int_equal(handle, (uintptr_t)pair->a.cq);
	ibv_ack_cq_events(pair->a.cq, 1);
	close(ring);
}

static int watch_edges(int fd)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), 0);
	return epoll;
}

static void expect_edge(int epoll)
{
	struct epoll_event event;

	wait_readable(epoll);
	assert_int_equal(epoll_wait(epoll, &event, 1, 0), 1);
}

static void each_completion_event_is_an_edge_though_none_is_read(void **state)
{
	struct pair *pair = *state;
	int epoll = watch_edges(pair->a.channel->fd);

	for (int i = 0; i < 3; i++) {
		cause_event(&pair->a, side_contact(&pair->b));
		expect_edge(epoll);
	}
	close(epoll);
}

static void so_is_each_rdma_cm_event(void **state)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *ids[3];
	struct addrinfo *host;
	int epoll;

	assert_non_null(channel);
	assert_int_equal(
		getaddrinfo("host1", "7000", &(struct addrinfo){ .ai_family = AF_INET }, &host), 0);
	epoll = watch_edges(channel->fd);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(rdma_create_id(channel, &ids[i], NULL, RDMA_PS_TCP), 0);
		assert_int_equal(rdma_resolve_addr(ids[i], NULL, host->ai_addr, 60000), 0);
		expect_edge(epoll);
	}
	for (int i = 0; i < 3; i++)
		assert_int_equal(rdma_destroy_id(ids[i]), 0);
	rdma_destroy_event_channel(channel);
	freeaddrinfo(host);
	close(epoll);
}

static void a_full_channel_loses_no_event(void **state)
{
	struct pair *pair = *state;
	struct contact peer = side_contact(&pair->b);

	for (int i = 0; i < MANY_EVENTS; i++)
		cause_event(&pair->a, peer);
	for (int i = 0; i < MANY_EVENTS; i++)
		take_event(&pair->a);
	assert_false(is_readable(pair->a.channel->fd));
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 1024; fd++)
		count += !faccessat(fd, "", F_OK, AT_EMPTY_PATH);
	return count;
}

/* Sends once to each channel, and says how many descriptors that has cost it. */
static void send_to_each(int socket, void *limit)
{
	struct side side;
	int before;

	side_open(&side, (struct side_options){ .adapter = 1 });
	before = count_descriptors();
	assert_int_equal(setrlimit(RLIMIT_NOFILE, limit), 0);
	for (int i = 0; i < MANY_CHANNELS; i++) {
		side.qp = side_create_qp(&side);
		post(&side, meet(socket, &side), IBV_WR_SEND, 8);
		expect(&side, IBV_WC_SUCCESS);
	}
	tell(socket, count_descriptors() - before);
}

static uint64_t wake_many_channels(rlim_t senders_limit)
{
	struct child sender =
		child_start(send_to_each, &(struct rlimit){ senders_limit, senders_limit });
	struct side side;
	uint64_t cost;

	side_open(&side, (struct side_options){});
	for (int i = 0; i < MANY_CHANNELS; i++) {
		side.channel = ibv_create_comp_channel(side.context);
		side.cq = ibv_create_cq(side.context, 4, NULL, side.channel, 0);
		assert_true(side.channel && side.cq && !ibv_req_notify_cq(side.cq, 0));
		side.qp = side_create_qp(&side);
		meet(sender.socket, &side);
		post_receive(&side, 0, 0, 8);
		take_event(&side);
		expect(&side, IBV_WC_SUCCESS);
	}
	cost = hear(sender.socket);
	child_finish(sender);
	assert_int_equal(ibv_close_device(side.context), 0);
	return cost;
}

static void a_sender_with_no_free_descriptor_wakes_its_receivers(void **state)
{
	assert_int_equal(wake_many_channels(3), 0);
}

static void a_sender_keeps_a_sixteenth_of_its_descriptors_at_most(void **state)
{
	assert_in_range(wake_many_channels(FD_LIMIT), 1, FD_LIMIT / 16);
}

#define CHANNEL_TEST(test) cmocka_unit_test_setup_teardown(test, open_with_channels, pair_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CHANNEL_TEST(readv_gets_an_event),
		CHANNEL_TEST(io_uring_gets_an_event),
		CHANNEL_TEST(each_completion_event_is_an_edge_though_none_is_read),
		cmocka_unit_test(so_is_each_rdma_cm_event),
		CHANNEL_TEST(a_full_channel_loses_no_event),
		cmocka_unit_test(a_sender_with_no_free_descriptor_wakes_its_receivers),
		cmocka_unit_test(a_sender_keeps_a_sixteenth_of_its_descriptors_at_most),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
