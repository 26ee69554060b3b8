/*
 * A request on its way, and what becomes of it.
 *
 * One thread plays both adapters: it checks a request as the requester, follows the route, and
 * checks and executes it as the responder. Each step returns a verdict, and one that is not
 * VERDICT_OK ends the attempt.
 */
#pragma once

#include "debug/failure.h"
#include "mlx5/wqe.h"
#include "net/names.h"
#include "shm/slot.h"

enum verdict_kind {
	VERDICT_OK,
	VERDICT_AGAIN, /* something changed underfoot: start the attempt again, at once */
	VERDICT_BUSY,  /* another process has a lock: try soon. Neither uses up a retry */
	VERDICT_DROP,  /* the request, or its answer, was dropped */
	VERDICT_RNR,   /* the responder has no receive */
	VERDICT_NAK,   /* the responder refused it */
	VERDICT_LOCAL, /* the requester refused it */
};

struct verdict {
	u8 kind;
	u8 status; /* the requester's enum ibv_wc_status; for VERDICT_RNR, the responder's timer */
};

#define VERDICT(kind, status) ((struct verdict){ kind, status })

static inline struct verdict verdict_ok(void)
{
	return VERDICT(VERDICT_OK, IBV_WC_SUCCESS);
}

static inline bool failed(struct verdict verdict)
{
	return unlikely(verdict.kind != VERDICT_OK);
}

/* These give the verdict, and leave the rule and the reason that `ibweave explain` prints. */
#define because(request, verdict, ...) (cause_set((request)->cause, __VA_ARGS__), verdict)
#define silence(request, ...) because(request, VERDICT(VERDICT_DROP, 0), __VA_ARGS__)
#define nak(request, status, ...) because(request, VERDICT(VERDICT_NAK, status), __VA_ARGS__)
#define local_error(request, status, ...) \
	because(request, VERDICT(VERDICT_LOCAL, status), __VA_ARGS__)

/* Where bytes are. @space is a process, or one of these. */
#define SPACE_TRUSTED 0 /* our own buffer, which cannot fault */
#define SPACE_NULL UINT32_MAX

struct span {
	u64 address;
	u32 length;
	u32 space;
};

struct spans {
	u64 length;
	u32 count;
	struct span span[WQE_MAX_SGES + 1]; /* one more for a GRH */
};

static inline struct iovec span_iovec(struct span span)
{
	return (struct iovec){ u64_to_ptr(span.address), span.length };
}

static inline void spans_clear(struct spans *spans)
{
	spans->length = spans->count = 0;
}

static inline void spans_add(struct spans *spans, struct span span)
{
	spans->span[spans->count] = span;
	spans->count += !!span.length;
	spans->length += span.length;
}

/* @length bytes of a list, after @skip. */
static inline void spans_slice(struct spans *part, const struct spans *whole, u64 skip, u64 length)
{
	spans_clear(part);
	for (u32 i = 0; i < whole->count; i++) {
		struct span span = whole->span[i];
		u64 skipped = min(skip, span.length);

		skip -= skipped;
		span.address += skipped;
		span.length = min(span.length - skipped, length - part->length);
		spans_add(part, span);
	}
}

static inline void spans_of_buffer(struct spans *spans, const void *buffer, u32 length)
{
	spans_clear(spans);
	spans_add(spans, (struct span){ (uintptr_t)buffer, length, SPACE_TRUSTED });
}

/* What outlasts an attempt. */
struct progress {
	u64 moved;     /* bytes that need not be copied again */
	u32 claim;     /* of the receive that they went into */
	bool lost;     /* by an injected fault, on this attempt */
	bool executed; /* so a retry is a duplicate */
	bool tapped;   /* captures have seen this attempt */
	u64 atomic_result;
};

struct request {
	struct thread_slot *thread;
	const struct wqe *wr;
	struct qp *qp; /* the requester; NULL for QP1 */
	struct progress *progress;
	struct cause *cause;
	/* If set, a responder that has more to send calls this first: its ACK would go ahead. */
	void (*acknowledge)(struct request *req);

	/* The headers. */
	const struct path *av;
	const struct port *from, *to;
	u32 source_qpn, dest_qpn;
	u32 qkey;
	u32 psn, packets;
	u16 slid, pkey;
	u8 mtu;
	u8 type;	   /* the requester's enum qp_type */
	struct ib_grh grh; /* if av->is_global */

	struct spans local; /* the payload, or where the answer goes */
};

static inline struct ib_grh grh_of_reply(const struct request *req)
{
	struct ib_grh grh = req->grh;

	grh.sgid = req->grh.dgid;
	grh.dgid = req->grh.sgid;
	return grh;
}

/* The responder's side of a request. */
struct target {
	struct qp *qp;
	struct srq *srq;
	struct rq *rq;
	u64 rq_psn;	     /* as it was when the request arrived */
	u32 attr_generation; /* the QP's, likewise */
	u32 pd, cq, user_index;
};

static inline bool type_is_reliable(enum qp_type type)
{
	return type != QP_UC && type != QP_UD;
}

/* The host that a node belongs to, for messages. */
static inline const char *host_of(u32 node)
{
	return host_at(node_at(node)->host)->name;
}
