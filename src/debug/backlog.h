/*
 * What was noted of each WQE when it was first seen in the send queue. It is kept only while faults
 * or strict mode hold WQEs back, so that their waits overlap as on a real wire.
 */
#pragma once

#include "objects/qp.h"

struct posted {
	u64 time;

	/* For faults. */
	u64 random;	      /* names its latest draw; or 0, until faults have met it */
	u64 arrives, answers; /* when it may, if it is delayed */
	bool outwaited;	      /* the response takes longer than all the retries */
	u8 injected_status;

	/* For strict mode. */
	bool checked;
	u64 waits;  /* of its process, until then */
	u64 digest; /* of what it sends; or 0 */
};

struct backlog {
	struct posted *table; /* one for each WQEBB */
	struct posted spare;  /* for them all, if there is no memory for that */
	u16 end;	      /* the WQEBB that follows the last WQE noted */
};

static inline struct posted *backlog_at(struct backlog *backlog, const struct qp *qp, u16 index)
{
	return backlog->table ? &backlog->table[index & (qp->sq_wqebbs - 1)] : &backlog->spare;
}

/* Notes one more of the WQEs from @first to @end, and gives its index. False if none is new. */
bool backlog_note(struct backlog *backlog, const struct qp *qp, u16 first, u16 end, u16 *index);

void backlog_free(struct backlog *backlog);
