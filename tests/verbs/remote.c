/*
 * usage: verbs-remote serve|stream|stop-target SOCKET
 *        verbs-remote unanswered|acked-early ADDRESS
 *
 * Two programs on two machines, which meet at a Unix socket. The client posts every kind of
 * request, of every size, and both check each byte and each completion. It goes on until
 * SOCKET.enough exists, and adds a byte to SOCKET.progress after each round. With stop-target it
 * stops the server first, and keeps to one-sided operations. The last form writes to a machine that
 * has no fabric; with acked-early, only once a packet has come.
 */
#include "lib/child.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A round has a request for each slot of the buffer. The counter follows the slots. */
#define SLOTS 7
#define SLOT_BYTES ((size_t)(SIDE_BYTES / 8))
#define COUNTER (SLOTS * SLOT_BYTES)

enum order {
	ORDER_ROUND,
	ORDER_STOP,
	ORDER_END
};

static const char *path;
static struct side side;

static uint32_t seed_of(uint32_t round, int slot)
{
	return round * SLOTS + slot + 1;
}

static uint32_t length_of(uint32_t round, int slot)
{
	uint32_t hash = seed_of(round, slot) * 0x9e3779b9U;

	return 1 + (hash >> 8) % (SLOT_BYTES >> (hash >> 29) * 2);
}

static int open_socket(bool is_server)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (is_server) {
		assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
		assert_int_equal(listen(fd, 1), 0);
		return accept(fd, NULL, NULL);
	}
	for (uint64_t deadline = patience();
	     connect(fd, (struct sockaddr *)&address, sizeof(address)); usleep(1000))
		check_patience(deadline);
	return fd;
}

/* It waits 8 times a second in all, which outlasts a partition. */
static struct contact open_side(int fd)
{
	side_open(&side, (struct side_options){});
	side.attr.timeout = 18;
	side.attr.path_mtu = IBV_MTU_4096;
	return meet(fd, &side);
}

/* Even slots are sent, and odd ones written with immediate data. */
static void receive_round(uint32_t round)
{
	for (int slot = 0; slot < SLOTS; slot++) {
		struct ibv_wc wc = expect(&side, IBV_WC_SUCCESS);

		assert_int_equal(wc.wr_id, slot);
		assert_int_equal(wc.byte_len, length_of(round, slot));
		assert_int_equal(wc.imm_data, seed_of(round, slot));
		assert_true(has_pattern(side.buffer + slot * SLOT_BYTES, wc.byte_len,
					seed_of(round, slot)));
	}
}

static void serve(void **state)
{
	int fd = open_socket(true);
	uint32_t round = 0;
	uint64_t order;

	open_side(fd);
	while ((order = hear(fd)) != ORDER_END) {
		if (order == ORDER_STOP) {
			/* Its lane is its own to read, up to the very stop. */
			for (int i = 0; i < 1000; i++)
				expect_nothing(&side);
			tell(fd, 0);
			raise(SIGSTOP);
			continue;
		}
		for (int slot = 0; slot < SLOTS; slot++)
			post_receive(&side, slot, slot * SLOT_BYTES, SLOT_BYTES);
		receive_round(round++);
		tell(fd, round);
	}
	expect_nothing(&side);
	assert_int_equal(*(uint64_t *)(side.buffer + COUNTER), hear(fd));
	side_close(&side);
}

static void post_slot(struct contact peer, enum ibv_wr_opcode opcode, uint32_t round, int slot)
{
	struct work work;

	peer.address += slot * SLOT_BYTES;
	work_init(&work, &side, peer, opcode,
		  slot == SLOTS ? sizeof(uint64_t) : length_of(round, slot));
	work.sge.addr += slot * SLOT_BYTES;
	work.wr.wr_id = slot;
	work.wr.imm_data = seed_of(round, slot);
	work_post(&side, &work);
}

static void expect_slots(int count)
{
	for (int slot = 0; slot < count; slot++)
		assert_int_equal(expect(&side, IBV_WC_SUCCESS).wr_id, slot);
}

static void send_round(struct contact peer, uint32_t round, bool is_one_sided)
{
	for (int slot = 0; slot < SLOTS; slot++) {
		enum ibv_wr_opcode opcode =
			slot % 2 ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND_WITH_IMM;

		fill_pattern(side.buffer + slot * SLOT_BYTES, length_of(round, slot),
			     seed_of(round, slot));
		post_slot(peer, is_one_sided ? IBV_WR_RDMA_WRITE : opcode, round, slot);
	}
	expect_slots(SLOTS);
}

static void read_back(struct contact peer, uint32_t round)
{
	memset(side.buffer, 0, SIDE_BYTES);
	for (int slot = 0; slot < SLOTS; slot++)
		post_slot(peer, IBV_WR_RDMA_READ, round, slot);
	post_slot(peer, IBV_WR_ATOMIC_FETCH_AND_ADD, round, SLOTS);
	expect_slots(SLOTS + 1);
	for (int slot = 0; slot < SLOTS; slot++)
		assert_true(has_pattern(side.buffer + slot * SLOT_BYTES, length_of(round, slot),
					seed_of(round, slot)));
	assert_int_equal(*(uint64_t *)(side.buffer + COUNTER), round);
}

static void be_client(bool stops_target)
{
	int fd = open_socket(false), progress;
	struct contact peer = open_side(fd);
	uint32_t round = 0;
	char name[256];

	snprintf(name, sizeof(name), "%s.progress", path);
	progress = open(name, O_WRONLY | O_CREAT, 0600);
	snprintf(name, sizeof(name), "%s.enough", path);
	if (stops_target) {
		tell(fd, ORDER_STOP);
		hear(fd);
	}
	do {
		if (!stops_target)
			tell(fd, ORDER_ROUND);
		send_round(peer, round, stops_target);
		/* A short send is in memory only once it has been polled. */
		if (!stops_target)
			assert_int_equal(hear(fd), round + 1);
		read_back(peer, round++);
		assert_int_equal(write(progress, ".", 1), 1);
	} while (access(name, F_OK));
	expect_nothing(&side);
	tell(fd, ORDER_END);
	tell(fd, round);
	side_close(&side);
}

static void stream(void **state)
{
	be_client(false);
}

static void stop_target(void **state)
{
	be_client(true);
}

static struct contact connect_to_nobody(void)
{
	struct contact peer;

	side_open(&side, (struct side_options){});
	side.attr.retry_cnt = 2;
	side.attr.sq_psn = 0;
	peer = side_contact(&side);
	assert_int_equal(inet_pton(AF_INET, path, &peer.port.gid.raw[12]), 1);
	side_connect(&side, peer);
	return peer;
}

static void acked_early(void **state)
{
	struct contact peer = connect_to_nobody();

	for (uint64_t deadline = patience(); read_counter(&side, "counters/port_rcv_packets") < 2;
	     usleep(1000))
		check_patience(deadline);
	side_set_state(&side, IBV_QPS_RESET);
	side_connect(&side, peer);
	post(&side, peer, IBV_WR_RDMA_WRITE, 8);
	expect(&side, IBV_WC_RETRY_EXC_ERR);
	side_close(&side);
}

static void unanswered(void **state)
{
	struct contact peer = connect_to_nobody();

	post(&side, peer, IBV_WR_RDMA_WRITE, SIDE_BYTES);
	expect(&side, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(read_counter(&side, "counters/port_xmit_packets"), 3);
	side_close(&side);

	/* A refusal is heard of with the next packet. */
	side_open(&side, (struct side_options){ .type = IBV_QPT_UD });
	side_connect(&side, peer);
	for (int i = 0; i < 3; i++) {
		post(&side, peer, IBV_WR_SEND, 8);
		expect(&side, IBV_WC_SUCCESS);
	}
	side_close(&side);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		{ .name = "serve", .test_func = serve },
		{ .name = "stream", .test_func = stream },
		{ .name = "stop-target", .test_func = stop_target },
		{ .name = "acked-early", .test_func = acked_early },
		{ .name = "unanswered", .test_func = unanswered },
	};

	if (argc != 3)
		return 2;
	path = argv[2];
	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
