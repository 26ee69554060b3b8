/*
 * A send queue, as a machine that can pause.
 *
 * It takes one request at a time through fetching, executing and completing. Usually all of that
 * happens within the call that rang the doorbell. A missing receive, a lost packet or a lock in
 * another process's hands leaves it paused, with a deadline. Its state is private to its process,
 * and one thread at a time runs it.
 */
#pragma once

#include "debug/backlog.h"
#include "debug/fault/inject.h"
#include "debug/strict/strict.h"
#include "transport/requester/requester.h"
#include "transport/requester/wr_ids.h"

struct sq {
	u32 qpn;
	u32 reset_generation; /* the QP's, when this state was begun */
	u16 next;	      /* the first block of the request in hand */
	bool watched;	      /* for faults, when its requests were last noted */
	u8 executed_ahead;    /* requests from there on that a burst has executed */

	/* All zero for a request that has yet to be tried. */
	struct sq_request {
		enum {
			SQ_FRESH,
			SQ_WAITING,
			SQ_UNANSWERED,
			SQ_EXECUTED
		} phase;
		u8 status; /* once executed */
		u8 retries, rnr_retries;
		u8 times_busy;
		bool fated;	     /* so @fate is about this request */
		bool lost_by_chance; /* on its last attempt, and for the first time */
		bool completed;	     /* ahead of the end of its execution */
		u64 deadline;
		u64 until_waits; /* in strict mode, what ends the pause sooner; or 0 */
		struct progress progress;
	} current;

	u64 stalls_at; /* when a request that retries for ever is worth a record */
	struct way way;
	struct wr_ids wr_ids;
	struct cause cause; /* of the last attempt's verdict */

	/* Used only while the fabric is watched for faults. */
	struct backlog backlog;
	struct fate fate;
	struct strict strict;
};

/* The request in hand has been executed, and waits only to be completed. */
static inline void sq_finish(struct sq *sq, enum ibv_wc_status status)
{
	sq->current.phase = SQ_EXECUTED;
	sq->current.status = status;
}

static inline void sq_succeed(struct sq *sq, const struct request *req)
{
	store_relaxed(&req->qp->sq_psn, ib_psn_add(req->qp->sq_psn, req->packets));
	sq_finish(sq, IBV_WC_SUCCESS);
}

/* Runs the queue as far as it goes. Returns when to run it again, or NEVER. */
u64 sq_run(struct sq *sq, struct thread_slot *thread);

/* Leaves a failure record about one of its requests. */
__cold void sq_record(struct sq *sq, const struct qp *qp, const struct wqe *wr,
		      enum failure_kind kind, const char *outcome, const struct cause *cause);

void sq_destroy(struct sq *sq);
