/* Two QPs, with the test in libmlx5's place, on either carrier, and under a clock of its own. */
#pragma once

#include "hca_fixture.h"
#include "wire_carrier.h"

#include "cq/driver.h"
#include "hca/events.h"
#include "mlx5/send_queue.h"
#include "transport/qp_error.h"

#include <infiniband/mlx5dv.h>

enum carrier_kind {
	LOCAL,
	WIRE
};

static struct {
	enum carrier_kind carrier;
	struct side sides[2];
	struct hca_event_queue *events[2];
	struct cq_driver cqs[2];
	struct local_sq local[2];
	struct wire wire;
} pair;

static u64 fake_now = NS_PER_S;

/* Time stands still until the test has nothing else to wait for. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	*now = ns_to_timespec(fake_now);
	return 0;
}

static inline struct qp *qp_of(int side)
{
	return pair.sides[side].qp->qp;
}

static inline u8 *data_of(int side)
{
	return pair.sides[side].memory->data;
}

static inline void ignore_readable(void *reader, bool readable)
{
}

static inline void pair_open(enum carrier_kind carrier, enum qp_type type)
{
	pair.carrier = carrier;
	for (int i = 0; i < 2; i++) {
		struct side *side = &pair.sides[i];
		struct cq_driver *cq = &pair.cqs[i];

		side_open(side, i, type);
		pair.events[i] = hca_events_open(&side->context, ignore_readable, NULL);
		hca_events_attach(&side->qp->object, (struct hca_event_target){});
		*cq = (struct cq_driver){ .buffer = side->cq->cq->ring.buffer };
		for (u32 n = 0; n < cq->buffer.nent; n++)
			*cq_op_own(&cq->buffer, n) = CQ_OPCODE_INVALID << 4;
		pair.local[i] = (struct local_sq){ .sq = { .node = qp_of(i)->node,
							   .qpn = qp_of(i)->number } };
	}
	wire_init(&pair.wire, qp_of(0), qp_of(1));
}

static inline void pair_connect(void)
{
	sides_connect(&pair.sides[0], &pair.sides[1]);
}

static inline void pair_close(void)
{
	wire_destroy(&pair.wire);
	for (int i = 0; i < 2; i++) {
		local_sq_destroy(&pair.local[i]);
		hca_events_close(pair.events[i]);
		side_close(&pair.sides[i]);
	}
	hca_process_forget(self.number);
}

static inline void ring_doorbell(u64 record)
{
	*(__be32 *)u64_to_ptr(record) = cpu_to_be32(doorbell_read_own(record) + 1);
}

/* Offsets are in a side's data. */
struct work {
	u8 opcode; /* MLX5_OPCODE_... */
	u32 local, remote, length;
	u64 swap_add, compare;
	u32 immediate;
	u32 lkey_error, rkey_error; /* added to the right key */
	bool unsignaled, fenced, solicited, is_inline;
};

static inline struct mlx5_wqe_data_seg buffer_of(int side, u32 offset, u32 length, u32 key_error)
{
	return (struct mlx5_wqe_data_seg){ cpu_to_be32(length),
					   cpu_to_be32(pair.sides[side].mr->mkey->key + key_error),
					   cpu_to_be64((uintptr_t)data_of(side) + offset) };
}

#define APPEND(at, type, ...) ((at) = mempcpy(at, &(type){ __VA_ARGS__ }, sizeof(type)))

/* Each takes one WQEBB, so inline data has at most 28 bytes. */
static inline void post_send(int side, struct work work)
{
	const struct qp *qp = qp_of(side);
	u16 index = send_queue_posted(qp->sq_doorbell);
	u8 *wqe = u64_to_ptr(qp->sq_address + (u64)index % qp->sq_wqebbs * WQEBB_BYTES);
	u8 *at = wqe + sizeof(struct mlx5_wqe_ctrl_seg);
	struct mlx5_wqe_data_seg local = buffer_of(side, work.local, work.length, work.lkey_error);
	struct mlx5_wqe_data_seg remote = buffer_of(!side, work.remote, 0, work.rkey_error);

	if (work.opcode != MLX5_OPCODE_SEND && work.opcode != MLX5_OPCODE_SEND_IMM)
		APPEND(at, struct mlx5_wqe_raddr_seg, .raddr = remote.addr, .rkey = remote.lkey);
	if (work.opcode == MLX5_OPCODE_ATOMIC_CS || work.opcode == MLX5_OPCODE_ATOMIC_FA)
		APPEND(at, struct mlx5_wqe_atomic_seg, cpu_to_be64(work.swap_add),
		       cpu_to_be64(work.compare));
	if (work.is_inline) {
		APPEND(at, __be32, cpu_to_be32(MLX5_INLINE_SEG | work.length));
		at = mempcpy(at, data_of(side) + work.local, work.length);
	} else if (work.length) {
		at = mempcpy(at, &local, sizeof(local));
	}
	*(struct mlx5_wqe_ctrl_seg *)wqe = (struct mlx5_wqe_ctrl_seg){
		.opmod_idx_opcode = cpu_to_be32(index << 8 | work.opcode),
		.qpn_ds = cpu_to_be32(qp->number << 8 | div_round_up(at - wqe, 16)),
		.fm_ce_se = (work.unsignaled ? 0 : MLX5_WQE_CTRL_CQ_UPDATE) |
			    (work.fenced ? MLX5_WQE_CTRL_FENCE : 0) |
			    (work.solicited ? MLX5_WQE_CTRL_SOLICITED : 0),
		.imm = cpu_to_be32(work.immediate),
	};
	ring_doorbell(qp->sq_doorbell);
}

static inline void post_recv(int side, u32 offset, u32 length)
{
	const struct rq *rq = &qp_of(side)->rq;
	struct mlx5_wqe_data_seg *ring = arena_at(rq->ring, PAGE_BYTES);

	ring[doorbell_read_own(rq->doorbell) % rq->entries] = buffer_of(side, offset, length, 0);
	ring_doorbell(rq->doorbell);
}

static inline u64 run_queue(int side, struct thread_slot *thread)
{
	struct wire_end *end = &pair.wire.ends[side];
	u64 deadline = pair.carrier == LOCAL ? local_sq_run(&pair.local[side], thread) :
					       sq_run(&end->sq, thread, &end->carrier);

	if (qp_state(qp_of(side)) == IBV_QPS_ERR)
		assert_true(qp_flush_receives(thread, qp_of(side)));
	return deadline;
}

/* Does all that takes no time. Returns when there will be more to do, or NEVER. */
static inline u64 run_now(void)
{
	struct thread_slot *thread = section_enter();
	u64 deadline;

	/* Twice, since either may fail the other. */
	do {
		run_queue(0, thread);
		deadline = run_queue(1, thread);
		deadline = min(deadline, run_queue(0, thread));
	} while (wire_deliver(&pair.wire, thread));
	section_leave(thread);
	return deadline;
}

/* Lets at most @ns pass. Returns how many did, until all was at rest. */
static inline u64 run_for(u64 ns)
{
	u64 start = fake_now, deadline;

	while ((deadline = run_now()) <= start + ns)
		fake_now = max(deadline, fake_now);
	return fake_now - start;
}

static inline u64 run_to_rest(void)
{
	u64 took = run_for(100 * NS_PER_S);

	assert_true(run_now() == NEVER);
	return took;
}

/* What a program learns from a CQE. */
struct wc {
	u8 opcode;   /* MLX5_CQE_... */
	u8 syndrome; /* MLX5_CQE_SYNDROME_..., or 0 */
	u8 wqe_opcode;
	bool solicited;
	u32 index, length, immediate;
	u8 payload[32];
};

static inline bool wc_is_of_receive(const struct wc *wc)
{
	return wc->opcode != MLX5_CQE_REQ && wc->opcode != MLX5_CQE_REQ_ERR;
}

static inline bool poll_cq(int side, struct wc *wc)
{
	const struct mlx5_cqe64 *cqe = cq_poll(&pair.cqs[side]);

	memset(wc, 0, sizeof(*wc));
	if (!cqe)
		return false;
	wc->opcode = cqe->op_own >> 4;
	wc->index = be16_to_cpu(cqe->wqe_counter);
	if (wc->opcode == MLX5_CQE_REQ_ERR || wc->opcode == MLX5_CQE_RESP_ERR) {
		wc->syndrome = ((const struct mlx5_err_cqe *)cqe)->syndrome;
	} else {
		wc->wqe_opcode = wc_is_of_receive(wc) ? 0 : be32_to_cpu(cqe->sop_drop_qpn) >> 24;
		wc->solicited = cqe->op_own & BIT(1);
		wc->length = be32_to_cpu(cqe->byte_cnt);
		wc->immediate = be32_to_cpu(cqe->imm_inval_pkey);
		if (cqe->op_own & MLX5_INLINE_SCATTER_32)
			memcpy(wc->payload, cqe, wc->length);
	}
	pair.sides[side].memory->cq_doorbell[0] = cpu_to_be32(pair.cqs[side].ci);
	return true;
}

/* The next asynchronous event, or NO_EVENT. */
static inline int take_event(int side)
{
	const struct hca_event *event = hca_events_peek(pair.events[side]);
	int type = event ? (int)event->type : NO_EVENT;

	if (event)
		hca_events_pop(pair.events[side]);
	return type;
}
