/* Failure records: who failed at what, and the exact cause. `ibweave explain` prints them. */
#pragma once

#include "base/cause.h"

enum failure_kind {
	FAILURE_COMPLETION, /* an error completion; flushes leave no record */
	FAILURE_DROP,	    /* a packet that vanished without either side being told */
	FAILURE_REFUSED,    /* a control call */
	FAILURE_CONNECTION,
	FAILURE_EVENT,	/* an error that the program hears of as an asynchronous event */
	FAILURE_MISUSE, /* a mistake that hardware might let pass */
	/* The rest may be harmless, and do not fail a run. */
	FAILURE_STALL,	 /* a request that is still waiting, and may wait for ever */
	FAILURE_FULL,	 /* a post found no room, which is how some programs pace themselves */
	FAILURE_LEAK,	 /* objects that were left for their context's end to destroy */
	FAILURE_ARRIVAL, /* a packet from a real network was dropped, and anyone may have sent it */
	FAILURE_KINDS
};

static inline bool failure_is_error(enum failure_kind kind)
{
	return kind < FAILURE_STALL;
}

struct failure {
	u64 time; /* CLOCK_REALTIME, in nanoseconds: failure_record() sets it */
	u64 wr_id;
	u32 host;
	s32 pid;
	u32 qpn;     /* 0 if no QP is involved */
	u16 adapter; /* the QP's, counted from 1 within its host; or 0 if that is not known */
	u8 kind;
	bool has_wr_id;
	char operation[34]; /* "RDMA write", "ibv_modify_qp" */
	char outcome[48];   /* "remote access error", "Invalid argument" */
	struct cause cause; /* last, so that a report can stop at the end of the detail */
};

/* Fills in the operation and the outcome, and hands the record to the daemon. */
__cold void failure_record(struct failure *failure, const char *operation, const char *outcome);
