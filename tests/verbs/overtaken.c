/* A sender that is stopped in mid-message, and overtaken by another on the same SRQ. */
#include "lib/child.h"

#include <sys/mman.h>

/* Several of the adapter's copies, so that a signal can come between two. */
#define LONG_BYTES (40 << 20)

static struct ibv_mr *long_region(const struct side *side, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = ibv_reg_mr(side->pd, memory, size, IBV_ACCESS_LOCAL_WRITE);

	assert_non_null(mr);
	return mr;
}

static void send_long_message(int socket, void *unused)
{
	struct contact peer;
	struct ibv_mr *mr;
	struct side side;
	struct work work;

	side_open(&side, (struct side_options){});
	mr = long_region(&side, LONG_BYTES);
	memset(mr->addr, 1, LONG_BYTES);
	peer = meet(socket, &side);
	work_init(&work, &side, peer, IBV_WR_SEND, LONG_BYTES);
	work.sge = (struct ibv_sge){ (uintptr_t)mr->addr, LONG_BYTES, mr->lkey };
	work_post(&side, &work);
	expect(&side, IBV_WC_SUCCESS);
	hear(socket);
}

/* An empty message takes its receive without any copy. */
static void the_next_receive_gets_the_whole_message(void **state)
{
	struct child slow = child_start(send_long_message, NULL);
	struct pair *pair = *state;
	struct side for_slow;
	struct ibv_mr *mr;
	struct ibv_wc wc;
	uint8_t *bytes;

	side_open(&pair->a, (struct side_options){});
	side_open(&pair->b, (struct side_options){ .adapter = 1, .with_srq = true });
	pair_connect(pair);
	mr = long_region(&pair->b, 2UL * LONG_BYTES);
	bytes = mr->addr;
	for (uint64_t i = 0; i < 2; i++) {
		struct ibv_sge sge = { (uintptr_t)bytes + i * LONG_BYTES, LONG_BYTES, mr->lkey };
		struct ibv_recv_wr *bad, wr = { i, NULL, &sge, 1 };

		assert_int_equal(ibv_post_srq_recv(pair->b.srq, &wr, &bad), 0);
	}
	for_slow = pair->b;
	for_slow.qp = side_create_qp(&for_slow);
	meet(slow.socket, &for_slow);

	for (uint64_t deadline = patience(); !*(volatile uint8_t *)bytes;)
		check_patience(deadline);
	child_stop(slow);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 0);
	child_continue(slow);
	for (int i = 0; i < 2; i++) {
		wc = expect(&pair->b, IBV_WC_SUCCESS);
		assert_int_equal(wc.byte_len, wc.qp_num == for_slow.qp->qp_num ? LONG_BYTES : 0);
		assert_null(memchr(bytes + wc.wr_id * LONG_BYTES, 0, wc.byte_len));
	}

	tell(slow.socket, 0);
	child_finish(slow);
	assert_int_equal(ibv_destroy_qp(for_slow.qp), 0);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(the_next_receive_gets_the_whole_message),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
