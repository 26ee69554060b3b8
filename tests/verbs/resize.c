/*
 * Resizes a CQ again and again while senders on another host complete into it, and checks that no
 * completion is lost, repeated or reordered.
 *
 * usage: verbs-resize HOST [MESSAGES]
 */
#include "lib/child.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define SENDERS 3
#define DEPTH 20

static uint32_t messages = 20000;

/* Each message's immediate data is its serial number. */
static void send_all(int socket)
{
	struct side side;
	struct work work;

	side_open(&side, (struct side_options){});
	work_init(&work, &side, meet(socket, &side), IBV_WR_SEND_WITH_IMM, 8);
	work.wr.send_flags |= IBV_SEND_INLINE;
	for (work.wr.imm_data = 0; work.wr.imm_data < messages; work.wr.imm_data++) {
		work_post(&side, &work);
		expect(&side, IBV_WC_SUCCESS);
	}
	side_close(&side);
}

static void start_sender(int socket, void *host)
{
	char count[16];

	snprintf(count, sizeof(count), "%u", messages);
	dup2(socket, STDIN_FILENO);
	execlp("ibweave", "ibweave", "run", "--host", host, program_invocation_name, "--send",
	       count, NULL);
	fail_msg("cannot run ibweave");
}

struct link {
	struct side side;
	struct child sender;
	uint32_t received;
};

static void take(struct link *links, const struct ibv_wc *wc)
{
	struct link *link = &links[wc->wr_id];

	assert_int_equal(wc->status, IBV_WC_SUCCESS);
	assert_int_equal(wc->qp_num, link->side.qp->qp_num);
	assert_int_equal(wc->imm_data, link->received++);
	post_receive(&link->side, wc->wr_id, 0, 8);
}

/* Returns how often the CQ was resized. The smallest size still holds every receive. */
static unsigned int receive_all(struct link *links, struct ibv_cq *cq)
{
	unsigned short seed[3] = { 7, 8, 9 };
	uint64_t deadline = patience();
	unsigned int resizes = 0;
	struct ibv_wc wc[4];

	for (uint32_t total = 0, next_resize = 0; total < SENDERS * messages;) {
		int found = ibv_poll_cq(cq, 4, wc);

		assert_true(found >= 0);
		for (int i = 0; i < found; i++)
			take(links, &wc[i]);
		total += found;
		if (total >= next_resize) {
			assert_int_equal(ibv_resize_cq(cq, (64 << nrand48(seed) % 5) - 1), 0);
			next_resize = total + nrand48(seed) % 100;
			resizes++;
			deadline = patience();
		}
		check_patience(deadline);
	}
	return resizes;
}

int main(int argc, char **argv)
{
	struct link links[SENDERS] = {};
	unsigned int resizes;

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	if (argc < 2)
		return 2;
	if (argc > 2)
		messages = strtoul(argv[2], NULL, 10);
	if (!strcmp(argv[1], "--send")) {
		send_all(STDIN_FILENO);
		return 0;
	}

	side_open(&links[0].side, (struct side_options){ .depth = DEPTH });
	for (int i = 0; i < SENDERS; i++) {
		links[i].side = links[0].side;
		links[i].side.qp = side_create_qp(&links[0].side);
		links[i].sender = child_start(start_sender, argv[1]);
		meet(links[i].sender.socket, &links[i].side);
	}
	for (int i = 0; i < SENDERS * DEPTH; i++)
		post_receive(&links[i % SENDERS].side, i % SENDERS, 0, 8);

	resizes = receive_all(links, links[0].side.cq);
	for (int i = 0; i < SENDERS; i++)
		child_finish(links[i].sender);
	expect_nothing(&links[0].side);
	printf("%u completions from %d senders across %u resizes: none lost, repeated or reordered\n",
	       SENDERS * messages, SENDERS, resizes);
	return 0;
}
