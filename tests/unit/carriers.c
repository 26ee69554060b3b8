/*
 * A program cannot tell the carriers apart. Each seed makes up requests, and plays them through the
 * local carrier, a sound wire and a bad one. Completions, memory, states and events must agree.
 */
#include "transport_fixture.h"

#include <stdio.h>

#define SEEDS 150
#define REQUESTS 80
#define MOST_BYTES 1500

/* A side's data: what it sends, what its peer may use, and a place for each reply and receive. */
#define SOURCE 0
#define TARGET PAGE_BYTES
#define SLOT_BYTES 2048
#define REPLY(n) (2 * PAGE_BYTES + (n)*SLOT_BYTES)
#define RECEIVE(n) REPLY(REQUESTS + (n))
_Static_assert(RECEIVE(REQUESTS) <= SIDE_BYTES, "it fits");

struct script {
	enum qp_type type;
	enum ibv_mtu mtu;
	u8 rd_atomic;
	u32 psn[2];
	bool fails, mostly_writes;
	u32 count[2];
	struct work works[2][REQUESTS];
	/* What happens after each request. */
	bool runs[REQUESTS];
	u8 receives[REQUESTS];
	u32 receive_bytes;
};

struct outcome {
	struct {
		struct wc sends[REQUESTS], receives[REQUESTS];
		u32 num_sends, num_receives;
		int state, event;
		u32 sq_psn, rq_psn;
		u8 data[SIDE_BYTES];
	} sides[2];
};

static u64 fast_writes;

static u32 below(u32 limit)
{
	return random() % limit;
}

static u32 pick_length(enum ibv_mtu mtu)
{
	switch (below(4)) {
	case 0:
		return below(40);
	case 1:
		return min(ib_mtu_bytes(mtu) * (1 + below(3)) + below(3) - 1, MOST_BYTES);
	default:
		return below(MOST_BYTES);
	}
}

/* A read that is asked for again fetches afresh, so a sound program fences what follows one. */
static struct work pick_work(const struct script *script, u32 n, bool *is_reading)
{
	static const u8 opcodes[] = { MLX5_OPCODE_SEND,		  MLX5_OPCODE_SEND_IMM,
				      MLX5_OPCODE_RDMA_WRITE,	  MLX5_OPCODE_RDMA_WRITE,
				      MLX5_OPCODE_RDMA_WRITE_IMM, MLX5_OPCODE_RDMA_READ,
				      MLX5_OPCODE_RDMA_READ,	  MLX5_OPCODE_ATOMIC_FA,
				      MLX5_OPCODE_ATOMIC_CS };
	u32 kind = script->mostly_writes && below(10) ?
			   2 :
			   below(script->type == QP_UC ? 5 : ARRAY_SIZE(opcodes));
	struct work work = { .opcode = opcodes[kind] };

	work.local = kind < 5 ? SOURCE + below(2000) : REPLY(n);
	work.remote = TARGET + below(2000);
	work.length = pick_length(script->mtu);
	work.immediate = random();
	work.unsignaled = !below(3);
	work.solicited = below(2);
	work.is_inline = kind < 5 && work.length && work.length <= 28 && below(2);
	if (kind >= 7) {
		work.remote = TARGET + 8 * below(4);
		work.length = 8;
		work.swap_add = below(3);
		work.compare = below(3);
	}
	work.fenced = *is_reading && kind >= 2 && work.opcode != MLX5_OPCODE_RDMA_READ;
	*is_reading = (*is_reading && !work.fenced) || work.opcode == MLX5_OPCODE_RDMA_READ;
	return work;
}

static void add_mistake(struct script *script)
{
	struct work *work = &script->works[0][below(script->count[0])];

	switch (below(5)) {
	case 0:
		work->rkey_error = 1;
		break;
	case 1:
		work->remote = SIDE_BYTES - 8;
		break;
	case 2:
		work->remote += 1;
		break;
	case 3:
		/* Those behind a read would be executed before it failed, or not, by timing. */
		work->lkey_error = work->local < TARGET;
		break;
	default:
		script->receive_bytes = 100;
	}
}

/* When both send, which of a failing QP's requests get through is a matter of timing. */
static void write_script(struct script *script)
{
	*script = (struct script){ .receive_bytes = SLOT_BYTES };
	script->type = below(5) ? QP_RC : QP_UC;
	script->mtu = IBV_MTU_256 + below(3);
	script->rd_atomic = BIT(below(5));
	script->mostly_writes = !below(4);
	script->fails = script->type == QP_RC && !below(3);
	for (int side = 0; side < 2; side++) {
		bool is_reading = false;

		script->psn[side] = below(2) ? IB_PSN_MASK - below(100) : below(IB_PSN_MASK);
		script->count[side] = side && script->fails ? 0 : REQUESTS - below(REQUESTS / 2);
		for (u32 n = 0; n < script->count[side]; n++)
			script->works[side][n] = pick_work(script, n, &is_reading);
	}
	for (u32 n = 0, burst = below(3) ? 1 + below(REQUESTS) : 1; n < REQUESTS; n++) {
		script->runs[n] = !below(burst);
		/* UC has no RNR. */
		script->receives[n] = script->type == QP_UC ? 1 : !below(3);
	}
	if (script->fails)
		add_mistake(script);
}

static void set_up(const struct script *script, enum carrier_kind carrier)
{
	pair_open(carrier, script->type);
	for (int side = 0; side < 2; side++) {
		struct ibv_qp_attr *attr = &pair.sides[side].attr;

		attr->path_mtu = script->mtu;
		attr->max_rd_atomic = attr->max_dest_rd_atomic = script->rd_atomic;
		attr->sq_psn = script->psn[side];
		attr->rq_psn = script->psn[!side];
		for (u32 i = 0; i < PAGE_BYTES; i++)
			data_of(side)[SOURCE + i] = i % 251 + side;
	}
	pair_connect();
}

static void observe(struct outcome *outcome, bool has_failed)
{
	memset(outcome, 0, sizeof(*outcome));
	for (int side = 0; side < 2; side++) {
		__auto_type seen = &outcome->sides[side];
		struct ibv_qp_attr attr;
		struct wc wc;

		while (poll_cq(side, &wc)) {
			if (wc_is_of_receive(&wc))
				seen->receives[seen->num_receives++] = wc;
			else
				seen->sends[seen->num_sends++] = wc;
			/* What a receive that has failed holds is not defined. */
			if (wc_is_of_receive(&wc) && wc.syndrome)
				memset(data_of(side) + RECEIVE(wc.index), 0, SLOT_BYTES);
		}
		assert_int_equal(
			hca_query_qp(command(&pair.sides[side]), pair.sides[side].qp, &attr, 0), 0);
		seen->state = attr.qp_state;
		seen->sq_psn = has_failed ? 0 : attr.sq_psn;
		seen->rq_psn = has_failed ? 0 : attr.rq_psn;
		seen->event = take_event(side);
		memcpy(seen->data, data_of(side), SIDE_BYTES);
	}
}

/* Returns how many packets met with a mishap, of which each befalls one in @one_in. */
static u32 play(const struct script *script, enum carrier_kind carrier, u32 one_in,
		struct outcome *outcome)
{
	u32 receives = 0, mishaps;

	set_up(script, carrier);
	pair.wire.lose = pair.wire.repeat = pair.wire.reorder = one_in;
	for (u32 n = 0; n < REQUESTS; n++) {
		for (int side = 0; side < 2; side++) {
			if (script->receives[n])
				post_recv(side, RECEIVE(receives), script->receive_bytes);
			if (n < script->count[side])
				post_send(side, script->works[side][n]);
		}
		receives += script->receives[n];
		if (script->runs[n])
			run_for(NS_PER_MS);
	}
	for (; receives < REQUESTS; receives++)
		for (int side = 0; side < 2; side++)
			post_recv(side, RECEIVE(receives), script->receive_bytes);
	run_to_rest();
	observe(outcome, script->fails);
	fast_writes += pair.local[0].fast_path.times_taken + pair.local[1].fast_path.times_taken;
	mishaps = pair.wire.mishaps;
	pair_close();
	return mishaps;
}

static void compare(const struct outcome *a, const struct outcome *b, const char *wire, u32 seed)
{
	if (memcmp(a, b, sizeof(*a)) != 0)
		print_error("seed %u goes differently on the %s wire\n", seed, wire);
	for (int side = 0; side < 2; side++) {
		__auto_type x = &a->sides[side];
		__auto_type y = &b->sides[side];

		assert_int_equal(x->state, y->state);
		assert_int_equal(x->event, y->event);
		assert_int_equal(x->num_sends, y->num_sends);
		assert_int_equal(x->num_receives, y->num_receives);
		assert_memory_equal(x->sends, y->sends, sizeof(x->sends));
		assert_memory_equal(x->receives, y->receives, sizeof(x->receives));
		assert_int_equal(x->sq_psn, y->sq_psn);
		assert_int_equal(x->rq_psn, y->rq_psn);
		assert_true(!memcmp(x->data, y->data, SIDE_BYTES));
	}
}

static void a_program_sees_the_same_on_either_carrier(void **state)
{
	static struct outcome local, wire;
	static struct script script;
	u32 seeds = getenv("SEEDS") ? strtoul(getenv("SEEDS"), NULL, 0) : SEEDS;
	u32 mishaps = 0, failures = 0;

	for (u32 seed = 1; seed <= seeds; seed++) {
		srandom(seed);
		write_script(&script);
		play(&script, LOCAL, 0, &local);
		failures += local.sides[0].state == IBV_QPS_ERR;
		assert_true(script.fails || local.sides[0].state == IBV_QPS_RTS);
		play(&script, WIRE, 0, &wire);
		compare(&local, &wire, "sound", seed);

		/* UC makes up for no loss, and nobody repeats a NAK that has ended a QP. */
		if (script.type == QP_UC || script.fails)
			continue;
		mishaps += play(&script, WIRE, 25 + below(50), &wire);
		compare(&local, &wire, "bad", seed);
	}
	assert_true(mishaps > 10 * seeds);
	assert_true(fast_writes > seeds / 2);
	assert_true(failures > seeds / 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_program_sees_the_same_on_either_carrier),
	};

	return cmocka_run_group_tests(tests, start_hosts, NULL);
}
