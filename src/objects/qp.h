/* The shared record of a queue pair. What only its send queue needs is in transport/requester/sq.h.
 */
#pragma once

#include "net/link_layer.h"
#include "objects/pending_counters.h"
#include "objects/responder_state.h"
#include "objects/rq.h"

#include <infiniband/verbs.h>

enum qp_type {
	QP_RC,
	QP_UC,
	QP_UD,
	QP_XRC_INI,
	QP_XRC_TGT,
	QP_DCI,
	QP_DCT,
	QP_TYPES
};

/* All that migration replaces. */
struct qp_path {
	struct path av;
	u32 port;
	u16 pkey_index;
	u8 timeout;
};

struct qp {
	/* The daemon's, at creation. */
	u32 number;
	u32 node;
	u32 owner; /* 0 for an XRC target, which has no queues and may outlive its creator */
	u32 pd, xrcd;
	u32 send_cq, recv_cq, srq;
	u32 user_index; /* what libmlx5 wants back in each completion */
	u8 type;
	u8 scatter_to_cqe; /* a message of up to so many bytes goes in its receive's completion */
	u8 scatter_to_send_cqe; /* and so does what a read or an atomic brings */
	bool is_devx;
	bool block_loopback;
	u8 paging;	   /* enum paging */
	bool is_destroyed; /* for those who found the record before it was removed */

	/*
	 * The daemon's, on ibv_modify_qp(); but a failure changes the state, and migration the
	 * path.
	 */
	union {
		struct {
			u32 state; /* enum ibv_qp_state; changed only by compare and swap */
			u32 reset_generation;
		};
		u64 life; /* both, so that an old connection's error cannot end a new one */
	};
	u32 attr_generation; /* advances with every change of the attributes */
	u32 access;
	u32 dest_qpn;
	u32 qkey;
	u32 migration; /* enum ibv_mig_state */
	u64 dc_key;
	u8 mtu;
	u8 retry_count, rnr_retry, min_rnr_timer;
	u8 max_rd_atomic, max_dest_rd_atomic;
	u8 masked_atomic_sizes; /* that it serves: 4 and 8, as bits */
	u32 max_message;
	struct qp_path path, alt_path;
	struct gid_hold source; /* of @path */

	/* The send queue, in the owner's memory, which alone reads it. */
	u64 sq_address, sq_doorbell;
	u32 doorbell_key; /* by DevX: see engine/devx_memory.h */
	u32 sq_wqebbs;
	u32 uar;      /* the id of the page on which its doorbell rings; 0 if that is unknown */
	u32 sq_depth; /* the max_send_wr that was asked for */

	/* What libmlx5 checks a post against. Only explanations need it. */
	u16 max_send_sge, max_inline_data;
	bool has_been_init, has_been_rts; /* since it was last in RESET */

	/* Set by the daemon, and advanced by the owner. */
	u32 sq_psn __cacheline;
	u32 owes_last_wqe_event;
	struct pending_counters pending;

	/* The owner's: a thread whose message shows at the peer, and whose completion is yet to. */
	s32 completing __cacheline;

	/* On a real network (carrier/udp). */
	struct {
		struct lock lock; /* of the responder's state */
		u32 handle;	  /* the owner's */
		u64 locked_since; /* when a request first found a lock in its way; or 0 */
		/* Responses that another process has read. */
		u64 missed_ack;
		bool missed_data;
	} wire __cacheline;

	struct responder_state responder __cacheline;
	struct rq rq;
};
_Static_assert(sizeof(struct qp) <= QP_RECORD_BYTES, "it fits");

static inline struct qp *qp_find(u32 node, u32 number)
{
	return record_find_on(objects()->qps, QP_SLOTS, node, number, sizeof(struct qp));
}

static inline enum ibv_qp_state qp_state(const struct qp *qp)
{
	/* Acquire: the daemon stores the state after the attributes that go with it. */
	return load_acquire(&qp->state);
}

/* Whether it has yet to be destroyed. */
static inline bool qp_exists(const struct qp *qp)
{
	return !load_acquire(&qp->is_destroyed);
}

static inline bool qp_is_reliable(const struct qp *qp)
{
	return qp->type != QP_UC && qp->type != QP_UD;
}

static inline bool qp_is_receiving(const struct qp *qp)
{
	enum ibv_qp_state state = qp_state(qp);

	return state >= IBV_QPS_RTR && state != IBV_QPS_ERR;
}

const char *qp_type_name(enum qp_type type);
const char *qp_state_name(enum ibv_qp_state state);

/*
 * The QPs of one adapter that are attached to multicast groups. Each entry is used once, and has
 * a QP number of 0 before and after.
 */
struct attachments {
	u32 count;
	struct attachment {
		struct ib_gid mgid;
		u32 qpn;
		u16 mlid;
	} entries[];
};

static inline size_t attachments_size(u32 count)
{
	return sizeof(struct attachments) + count * sizeof(struct attachment);
}

/* NULL if there are none. */
const struct attachments *attachments_of(u32 node);

/* Where a receive completes, and under which user index. @srq is the one that it is from, or NULL.
 */
static inline u32 qp_receive_cq(const struct qp *qp, const struct srq *srq)
{
	return srq && qp->type == QP_XRC_TGT ? srq->cq : qp->recv_cq;
}

static inline u32 qp_receive_user_index(const struct qp *qp, const struct srq *srq)
{
	return srq && srq->cq ? srq->user_index : qp->user_index;
}
