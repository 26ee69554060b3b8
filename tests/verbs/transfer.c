/* Every operation, when all goes well. */
#include "lib/work.h"

static const uint32_t lengths[] = {
	0, 1, 8, 31, 32, 33, 64, 65, 1023, 1024, 1025, 70000, SIDE_BYTES - 1
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared. */
#define for_each_length(length)       \
	for (uint32_t i_ = 0, length; \
	     i_ < sizeof(lengths) / sizeof(*lengths) && (length = lengths[i_], 1); i_++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void check_arrival(struct side *to, uint32_t length)
{
	assert_true(has_pattern(to->buffer, length, length));
	assert_int_equal(to->buffer[length], 0);
	memset(to->buffer, 0, length);
}

static void check_sends(struct pair *pair)
{
	struct contact b = side_contact(&pair->b);

	for (int flags = 0; flags <= IBV_SEND_INLINE; flags += IBV_SEND_INLINE) {
		for_each_length(length) {
			struct work work;
			struct ibv_wc wc;

			if (flags && length > 128)
				break;
			fill_pattern(pair->a.buffer, length, length);
			post_receive(&pair->b, length, 0, SIDE_BYTES);
			work_init(&work, &pair->a, b,
				  length % 2 ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM, length);
			work.wr.imm_data = 0x01020304;
			work.wr.send_flags |= flags;
			work_post(&pair->a, &work);

			assert_int_equal(expect(&pair->a, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
			wc = expect(&pair->b, IBV_WC_SUCCESS);
			assert_int_equal(wc.opcode, IBV_WC_RECV);
			assert_int_equal(wc.wr_id, length);
			assert_int_equal(wc.byte_len, length);
			assert_int_equal(wc.qp_num, b.qpn);
			assert_int_equal(!(wc.wc_flags & IBV_WC_WITH_IMM), length % 2);
			assert_true(length % 2 || wc.imm_data == 0x01020304);
			check_arrival(&pair->b, length);
		}
	}
}

static void check_writes(struct pair *pair)
{
	struct contact b = side_contact(&pair->b);

	for_each_length(length) {
		struct ibv_wc wc;

		fill_pattern(pair->a.buffer, length, length);
		post_receive(&pair->b, 9, 0, 0);
		post(&pair->a, b, IBV_WR_RDMA_WRITE_WITH_IMM, length);
		assert_int_equal(expect(&pair->a, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_WRITE);
		wc = expect(&pair->b, IBV_WC_SUCCESS);
		assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
		assert_int_equal(wc.byte_len, length);
		check_arrival(&pair->b, length);
	}
}

static void sends_and_writes_of_every_length_arrive(void **state)
{
	const struct side_options kinds[] = { { .type = IBV_QPT_RC },
					      { .type = IBV_QPT_UC },
					      { .with_srq = true },
					      { .with_srq = true, .depth = 4 } };

	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		pair_open(*state, kinds[i]);
		pair_connect(*state);
		check_sends(*state);
		check_writes(*state);
		pair_close(*state);
	}
}

static void reads_and_plain_writes_need_nothing_of_the_target(void **state)
{
	struct pair *pair = *state;
	struct contact b = side_contact(&pair->b);

	for_each_length(length) {
		fill_pattern(pair->a.buffer, length, length);
		post(&pair->a, b, IBV_WR_RDMA_WRITE, length);
		expect(&pair->a, IBV_WC_SUCCESS);
		memset(pair->a.buffer, 0, length);

		post(&pair->a, b, IBV_WR_RDMA_READ, length);
		assert_int_equal(expect(&pair->a, IBV_WC_SUCCESS).byte_len, length);
		check_arrival(&pair->a, length);
		check_arrival(&pair->b, length);
	}
	expect_nothing(&pair->b);
}

static uint64_t atomic(struct pair *pair, enum ibv_wr_opcode opcode, uint64_t compare_add,
		       uint64_t swap)
{
	struct work work;

	work_init(&work, &pair->a, side_contact(&pair->b), opcode, 8);
	work.wr.wr.atomic.compare_add = compare_add;
	work.wr.wr.atomic.swap = swap;
	work_post(&pair->a, &work);
	assert_int_equal(expect(&pair->a, IBV_WC_SUCCESS).byte_len, 8);
	return *(uint64_t *)pair->a.buffer;
}

static void atomics_return_the_old_value(void **state)
{
	struct pair *pair = *state;
	uint64_t *word = (uint64_t *)pair->b.buffer;

	*word = UINT64_MAX - 1;
	assert_int_equal(atomic(pair, IBV_WR_ATOMIC_FETCH_AND_ADD, 7, 0), UINT64_MAX - 1);
	assert_int_equal(atomic(pair, IBV_WR_ATOMIC_CMP_AND_SWP, 4, 100), 5);
	assert_int_equal(atomic(pair, IBV_WR_ATOMIC_CMP_AND_SWP, 5, 1ULL << 40), 5);
	assert_int_equal(*word, 1ULL << 40);
}

static void lists_are_gathered_and_scattered(void **state)
{
	struct pair *pair = *state;
	uintptr_t from = (uintptr_t)pair->a.buffer, to = (uintptr_t)pair->b.buffer;
	uint32_t lkey = pair->a.mr->lkey, rkey = pair->b.mr->lkey;
	struct ibv_sge gather[] = { { from, 3, lkey }, { 0, 0, 0 }, { from + 100, 5000, lkey } };
	struct ibv_sge scatter[] = { { to + 9000, 10, rkey },
				     { to, 4000, rkey },
				     { to + 6000, 2000, rkey } };
	struct ibv_recv_wr receive = { .sg_list = scatter, .num_sge = 3 }, *bad;
	uint8_t *a = pair->a.buffer, *b = pair->b.buffer;
	struct work work;

	fill_pattern(a, 6000, 1);
	assert_int_equal(ibv_post_recv(pair->b.qp, &receive, &bad), 0);
	work_init(&work, &pair->a, side_contact(&pair->b), IBV_WR_SEND, 0);
	work.wr.sg_list = gather;
	work.wr.num_sge = 3;
	work_post(&pair->a, &work);

	assert_int_equal(expect(&pair->b, IBV_WC_SUCCESS).byte_len, 5003);
	assert_memory_equal(b + 9000, a, 3);
	assert_memory_equal(b + 9003, a + 100, 7);
	assert_memory_equal(b, a + 107, 4000);
	assert_memory_equal(b + 6000, a + 4107, 993);
	assert_true(is_zero(b + 6993, 1000));
}

/* Each list overwrites part of the last one's bytes, and goes round the send queue. */
static void a_list_of_writes_lands_in_order_and_signals_only_where_asked(void **state)
{
	struct pair *pair = *state;
	struct contact b = side_contact(&pair->b);
	uint8_t expected[4096] = {};
	struct work work[50];

	fill_pattern(pair->a.buffer, 65536, 3);
	for (int round = 0; round < 20; round++) {
		for (int i = 0; i < 50; i++) {
			uint32_t length = (i * 7 + round) % 100,
				 offset = (i * 61 + round * 13) % 900;

			work_init(&work[i], &pair->a, b, IBV_WR_RDMA_WRITE, length);
			work[i].sge.addr += round * 1000 + i;
			work[i].wr.wr.rdma.remote_addr += offset;
			work[i].wr.wr_id = i;
			work[i].wr.send_flags = (i % 10 == 9 ? IBV_SEND_SIGNALED : 0) |
						(i % 3 ? IBV_SEND_INLINE : 0) |
						(i == 20 ? IBV_SEND_FENCE : 0);
			work[i].wr.next = i < 49 ? &work[i + 1].wr : NULL;
			memcpy(expected + offset, pair->a.buffer + round * 1000 + i, length);
		}
		work_post(&pair->a, work);
		for (int i = 9; i < 50; i += 10)
			assert_int_equal(expect(&pair->a, IBV_WC_SUCCESS).wr_id, i);
		expect_nothing(&pair->a);
		assert_memory_equal(pair->b.buffer, expected, sizeof(expected));
	}
}

static void remote_addresses_count_from_the_iova(void **state)
{
	struct pair *pair = *state;
	struct ibv_mr *mr =
		ibv_reg_mr_iova(pair->b.pd, pair->b.buffer + 4100, 100, 0x5004, FULL_ACCESS);

	assert_non_null(mr);
	fill_pattern(pair->a.buffer, 90, 5);
	post(&pair->a, (struct contact){ .address = 0x500e, .rkey = mr->rkey }, IBV_WR_RDMA_WRITE,
	     90);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_true(has_pattern(pair->b.buffer + 4110, 90, 5));
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void the_wr_functions_post_too(void **state)
{
	struct pair *pair = *state;
	struct ibv_qp_ex *qp;
	struct contact b;

	pair_open(pair, (struct side_options){ .send_ops = IBV_QP_EX_WITH_SEND |
							   IBV_QP_EX_WITH_RDMA_WRITE });
	qp = ibv_qp_to_qp_ex(pair->a.qp);
	b = side_contact(&pair->b);
	for (int life = 0; life < 2; life++) {
		pair_connect(pair);
		fill_pattern(pair->a.buffer, 3000, life);
		post_receive(&pair->b, 0, 4096, 10);

		ibv_wr_start(qp);
		qp->wr_flags = 0;
		ibv_wr_rdma_write(qp, b.rkey, b.address);
		ibv_wr_set_sge(qp, pair->a.mr->lkey, (uintptr_t)pair->a.buffer, 3000);
		qp->wr_flags = IBV_SEND_SIGNALED;
		qp->wr_id = 42;
		ibv_wr_send(qp);
		ibv_wr_set_inline_data(qp, "hello", 6);
		assert_int_equal(ibv_wr_complete(qp), 0);

		assert_int_equal(expect(&pair->a, IBV_WC_SUCCESS).wr_id, 42);
		expect(&pair->b, IBV_WC_SUCCESS);
		assert_true(has_pattern(pair->b.buffer, 3000, life));
		assert_string_equal((char *)pair->b.buffer + 4096, "hello");
		side_set_state(&pair->a, IBV_QPS_RESET);
		side_set_state(&pair->b, IBV_QPS_RESET);
	}
}

static struct ibv_wc send_datagram(struct pair *pair)
{
	struct ibv_wc wc;

	fill_pattern(pair->a.buffer, 4096, 2);
	memset(pair->b.buffer, 0xee, 40);
	post_receive(&pair->b, 0, 0, 4136);
	post(&pair->a, side_contact(&pair->b), IBV_WR_SEND, 4096);
	wc = expect(&pair->b, IBV_WC_SUCCESS);
	assert_int_equal(wc.byte_len, 4136);
	assert_int_equal(wc.src_qp, pair->a.qp->qp_num);
	assert_int_equal(wc.slid, side_contact(&pair->a).port.lid);
	assert_true(has_pattern(pair->b.buffer + 40, 4096, 2));
	return wc;
}

static void a_datagram_starts_with_its_grh_or_room_for_one(void **state)
{
	struct pair *pair = *state;
	struct ibv_ah_attr *address = &pair->a.attr.ah_attr;
	const struct ibv_grh *grh;
	union ibv_gid source;

	pair_open(pair, (struct side_options){ .type = IBV_QPT_UD });
	pair_connect(pair);
	assert_int_equal(!!(send_datagram(pair).wc_flags & IBV_WC_GRH),
			 is_ethernet(pair->a.context));
	/* roce.c looks at what stands for the GRH there. */
	if (is_ethernet(pair->a.context))
		return;
	assert_int_equal(pair->b.buffer[39], 0xee);

	address->is_global = 1;
	address->grh.hop_limit = 9;
	assert_int_equal(ibv_query_gid(pair->b.context, 1, 0, &address->grh.dgid), 0);
	assert_int_equal(ibv_query_gid(pair->a.context, 1, 0, &source), 0);
	ibv_destroy_ah(pair->a.ah);
	pair->a.ah = ibv_create_ah(pair->a.pd, address);
	assert_true(send_datagram(pair).wc_flags & IBV_WC_GRH);

	grh = (const struct ibv_grh *)pair->b.buffer;
	assert_int_equal(pair->b.buffer[0] >> 4, 6);
	assert_int_equal(grh->next_hdr, 0x1b);
	assert_int_equal(grh->hop_limit, 9);
	assert_memory_equal(&grh->sgid, &source, sizeof(source));
	assert_memory_equal(&grh->dgid, &address->grh.dgid, sizeof(source));
}

static void post_after_a_read(struct pair *pair, struct contact peer, enum ibv_wr_opcode opcode)
{
	struct work read, next;

	work_init(&read, &pair->a, side_contact(&pair->b), IBV_WR_RDMA_READ, 8);
	work_init(&next, &pair->a, peer, opcode, 8);
	read.wr.next = &next.wr;
	work_post(&pair->a, &read);
	assert_int_equal(expect(&pair->a, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_READ);
}

static void an_ack_or_nak_that_follows_read_data_costs_no_retry(void **state)
{
	struct pair *pair = *state;
	struct contact b;

	pair_open(pair, (struct side_options){});
	pair->a.attr.retry_cnt = 0;
	pair->a.attr.timeout = 20;
	pair_connect(pair);
	b = side_contact(&pair->b);
	for (int i = 0; i < 10; i++) {
		post_after_a_read(pair, b, IBV_WR_RDMA_WRITE);
		expect(&pair->a, IBV_WC_SUCCESS);
	}
	b.address += SIDE_BYTES;
	post_after_a_read(pair, b, IBV_WR_RDMA_READ);
	expect(&pair->a, IBV_WC_REM_ACCESS_ERR);
}

static void traffic_shows_in_the_port_counters(void **state)
{
	struct pair *pair = *state;
	uint64_t words = read_counter(&pair->b, "counters/port_rcv_data");
	uint64_t packets = read_counter(&pair->a, "counters/port_xmit_packets");
	/* Ethernet with its FCS, IPv4 and UDP; or an LRH. */
	int framing = is_ethernet(pair->a.context) ? 18 + 20 + 8 : 8;

	post(&pair->a, side_contact(&pair->b), IBV_WR_RDMA_WRITE, 10240);
	expect(&pair->a, IBV_WC_SUCCESS);
	assert_int_equal(read_counter(&pair->a, "counters/port_xmit_packets") - packets, 10);
	/* Ten packets, each with a BTH and an ICRC; and one RETH. */
	assert_int_equal(read_counter(&pair->b, "counters/port_rcv_data") - words,
			 (10240 + 10 * (framing + 16) + 16) / 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		OWN_PAIR_TEST(sends_and_writes_of_every_length_arrive),
		PAIR_TEST(reads_and_plain_writes_need_nothing_of_the_target),
		PAIR_TEST(atomics_return_the_old_value),
		PAIR_TEST(lists_are_gathered_and_scattered),
		PAIR_TEST(a_list_of_writes_lands_in_order_and_signals_only_where_asked),
		PAIR_TEST(remote_addresses_count_from_the_iova),
		OWN_PAIR_TEST(the_wr_functions_post_too),
		OWN_PAIR_TEST(a_datagram_starts_with_its_grh_or_room_for_one),
		OWN_PAIR_TEST(an_ack_or_nak_that_follows_read_data_costs_no_retry),
		PAIR_TEST(traffic_shows_in_the_port_counters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
