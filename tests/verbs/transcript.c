/*
 * usage: verbs-transcript SEED STEPS
 *
 * Plays short requests over an RC connection, with a mistake or a change to the connection now and
 * then, and prints all that a program can observe. The same seed must print the same whether or not
 * the fabric may take its fast path.
 */
#include "lib/work.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define DEPTH 8
#define SLOT_BYTES 8192
#define REMOTE_OFFSET (DEPTH * SLOT_BYTES)
#define USED_BYTES (REMOTE_OFFSET + 2 * SLOT_BYTES)
#define LONGEST_LIST 6

static struct pair pair;
static struct ibv_mr *target; /* what writes and reads name */
static unsigned int posted, received;

static unsigned int below(unsigned int limit)
{
	return random() % limit;
}

static bool rarely(void)
{
	return !below(150);
}

static void register_target(int access)
{
	assert_int_equal(target ? ibv_dereg_mr(target) : 0, 0);
	target = ibv_reg_mr(pair.b.pd, pair.b.buffer + REMOTE_OFFSET, 2 * SLOT_BYTES, access);
	assert_non_null(target);
}

static void begin(void)
{
	pair_open(&pair, (struct side_options){ .depth = DEPTH,
						.receive_sges = 1 + below(2),
						.with_srq = !below(4) });
	register_target(FULL_ACCESS);
	pair.a.attr.timeout = 1;
	pair.a.attr.rnr_retry = pair.a.attr.retry_cnt = 0;
	pair.b.attr.path_mtu = below(8) ? IBV_MTU_1024 : IBV_MTU_256;
	pair.b.attr.max_dest_rd_atomic = below(8);
	pair_connect(&pair);
	fill_pattern(pair.a.buffer, USED_BYTES, random());
	posted = received = 0;
}

static void end(void)
{
	assert_int_equal(ibv_dereg_mr(target), 0);
	target = NULL;
	pair_close(&pair);
}

static void change_something(void)
{
	struct ibv_qp_attr attr = { .qp_access_flags = REMOTE_ACCESS & random() };

	switch (below(4)) {
	case 0:
		assert_int_equal(ibv_modify_qp(pair.b.qp, &attr, IBV_QP_ACCESS_FLAGS), 0);
		break;
	case 1:
		register_target(IBV_ACCESS_LOCAL_WRITE | (REMOTE_ACCESS & random()));
		break;
	case 2:
		side_set_state(&pair.b, IBV_QPS_ERR);
		break;
	default:
		/* It starts again from its first PSN, which the requester has left behind. */
		side_set_state(&pair.b, IBV_QPS_RESET);
		side_connect(&pair.b, side_contact(&pair.a));
		posted = pair.b.srq ? posted : received;
	}
}

static void post_receives(void)
{
	unsigned int room = DEPTH - (posted - received);

	for (unsigned int n = room == DEPTH ? 1 + below(DEPTH) : below(room + 1); n; n--, posted++)
		post_receive(&pair.b, posted, posted % DEPTH * SLOT_BYTES,
			     rarely() ? 4 : SLOT_BYTES);
}

static void draw_request(struct work *work, enum ibv_wr_opcode opcode)
{
	struct contact where = { .address = (uintptr_t)target->addr + below(SLOT_BYTES),
				 .rkey = target->rkey };

	work_init(work, &pair.a, where, opcode, below(8) ? below(70) : below(SLOT_BYTES));
	work->sge.addr += below(SLOT_BYTES);
	work->sge.lkey += rarely();
	work->wr.wr.rdma.rkey += rarely();
	work->wr.wr.rdma.remote_addr += rarely() ? 2 * SLOT_BYTES : 0;
	work->wr.send_flags |= below(2) ? IBV_SEND_SOLICITED : 0;
	if (opcode != IBV_WR_RDMA_READ && work->sge.length < 70 && below(4))
		work->wr.send_flags |= IBV_SEND_INLINE;
}

static void draw_atomic(struct work *work, enum ibv_wr_opcode opcode)
{
	struct contact where = { .address = (uintptr_t)target->addr + 8 * below(4) + rarely(),
				 .rkey = target->rkey + rarely() };

	work_init(work, &pair.a, where, opcode, 8 + rarely());
	work->sge.addr += below(SLOT_BYTES);
	work->sge.lkey += rarely();
	work->wr.wr.atomic.compare_add = below(2);
	work->wr.wr.atomic.swap = below(3);
}

static struct ibv_wc print_next(const struct side *side)
{
	struct ibv_wc wc;

	for (uint64_t deadline = patience(); !ibv_poll_cq(side->cq, 1, &wc);)
		check_patience(deadline);
	if (wc.status)
		printf("%" PRIu64 ": %s\n", wc.wr_id, ibv_wc_status_str(wc.status));
	else
		printf("%" PRIu64 ": opcode %d, flags %#x\n", wc.wr_id, wc.opcode, wc.wc_flags);
	return wc;
}

static void check_receive(const struct work *send)
{
	struct ibv_wc wc = print_next(&pair.b);

	printf("%u bytes from LID %u, SL %u, P_Key %u\n", wc.byte_len, wc.slid, wc.sl,
	       wc.pkey_index);
	assert_int_equal(wc.wr_id, received);
	assert_int_equal(wc.byte_len, send->sge.length);
	assert_memory_equal(pair.b.buffer + received++ % DEPTH * SLOT_BYTES,
			    (void *)(uintptr_t)send->sge.addr, wc.byte_len);
}

static void print_memory(const struct side *side)
{
	uint64_t digest = 0;

	for (size_t i = 0; i < USED_BYTES / sizeof(digest); i++)
		digest = digest * 1000003 + ((const uint64_t *)side->buffer)[i];
	printf("state %d, memory %016" PRIx64 "\n", side_state(side), digest);
}

/* Returns whether the connection has survived. */
static bool step(void)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND,
						      IBV_WR_SEND,
						      IBV_WR_RDMA_READ,
						      IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_WRITE,
						      IBV_WR_ATOMIC_FETCH_AND_ADD,
						      IBV_WR_ATOMIC_CMP_AND_SWP };
	enum ibv_wr_opcode opcode = opcodes[below(7)];
	unsigned int count = opcode == IBV_WR_RDMA_WRITE ? 1 + below(LONGEST_LIST) : 1;
	struct work work[LONGEST_LIST];
	struct ibv_wc wc;

	if (below(10))
		post_receives();
	if (!below(60))
		change_something();
	for (unsigned int i = 0; i < count; i++) {
		(opcode >= IBV_WR_ATOMIC_CMP_AND_SWP ? draw_atomic : draw_request)(&work[i],
										   opcode);
		work[i].wr.wr_id = i;
		if (i + 1 < count && below(2))
			work[i].wr.send_flags &= ~IBV_SEND_SIGNALED;
		work[i].wr.next = i + 1 < count ? &work[i + 1].wr : NULL;
	}
	work_post(&pair.a, work);
	do
		wc = print_next(&pair.a);
	while (wc.wr_id != count - 1);
	if (!wc.status && opcode == IBV_WR_SEND)
		check_receive(work);
	return !wc.status;
}

static void print_counters(const struct side *side)
{
	static const char *const names[] = {
		"counters/port_xmit_packets",	 "counters/port_xmit_data",
		"counters/port_rcv_data",	 "hw_counters/rx_write_requests",
		"hw_counters/rx_read_requests",	 "hw_counters/rx_atomic_requests",
		"hw_counters/out_of_buffer",	 "hw_counters/out_of_sequence",
		"hw_counters/duplicate_request", "hw_counters/resp_remote_access_errors",
	};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		printf("%s %" PRIu64 "\n", names[i], read_counter(side, names[i]));
}

int main(int argc, char **argv)
{
	/* Outside a test, cmocka would exit without a word. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	assert_int_equal(argc, 3);
	srandom(atoi(argv[1]));

	begin();
	for (int steps = atoi(argv[2]); steps; steps--) {
		if (step())
			continue;
		print_memory(&pair.a);
		print_memory(&pair.b);
		end();
		begin();
	}
	print_counters(&pair.a);
	print_counters(&pair.b);
	end();
	return 0;
}
