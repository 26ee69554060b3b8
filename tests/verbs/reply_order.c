/*
 * usage: verbs-reply_order never|sometimes
 *
 * Does a reply complete before the send that it answers? The IBA orders neither queue against the
 * other, but a ConnectX sends the ACK before its program can even see the message.
 */
#include "lib/child.h"

#include <sched.h>
#include <sys/resource.h>

#define ROUNDS 300

static bool may_be_reversed;

/* Sleeps until there is a completion, so that the peer's post is what wakes us. */
static bool next_is_receive(const struct side *side)
{
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	assert_int_equal(ibv_req_notify_cq(side->cq, 0), 0);
	while (!ibv_poll_cq(side->cq, 1, &wc)) {
		wait_readable(side->channel->fd);
		assert_int_equal(ibv_get_cq_event(side->channel, &cq, &context), 0);
		ibv_ack_cq_events(cq, 1);
		assert_int_equal(ibv_req_notify_cq(side->cq, 0), 0);
	}
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	return wc.opcode & IBV_WC_RECV;
}

static void reply(int socket, void *arg)
{
	struct contact peer;
	struct side side;

	side_open(&side, (struct side_options){ .adapter = 1, .with_channel = true });
	peer = meet(socket, &side);
	post_receive(&side, 0, 64, 8);
	for (;;) {
		if (!next_is_receive(&side))
			continue;
		post_receive(&side, 0, 64, 8);
		post(&side, peer, IBV_WR_SEND, 8);
	}
}

/* On one core, and at a higher priority, the peer replies before our ibv_post_send() returns. */
static void a_send_completes_before_its_reply_unless_strict(void **state)
{
	struct side *side = &((struct pair *)*state)->a;
	uint64_t deadline = patience();
	bool reversed = false;
	struct contact peer;
	struct child child;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
	child = child_start(reply, NULL);
	assert_int_equal(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 3), 0);
	side_open(side, (struct side_options){ .with_channel = true });
	peer = meet(child.socket, side);

	for (int round = 0; !reversed && (may_be_reversed || round < ROUNDS); round++) {
		post_receive(side, 0, 64, 8);
		post(side, peer, IBV_WR_SEND, 8);
		reversed = next_is_receive(side);
		assert_int_equal(next_is_receive(side), !reversed);
		check_patience(deadline);
	}
	assert_int_equal(reversed, may_be_reversed);
	child_kill(child);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(a_send_completes_before_its_reply_unless_strict),
	};

	may_be_reversed = argc > 1 && !strcmp(argv[1], "sometimes");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
