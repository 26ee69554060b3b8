/*
 * What the adapter noted of each request when it first saw it in the send queue. It is kept only
 * while faults or strict mode hold requests back, so that their waits overlap as on a real wire.
 */
#pragma once

#include "objects/qp.h"

struct posted {
	u64 time;

	/* For strict mode. */
	u64 waits;  /* of its process, until then */
	u64 digest; /* of what it sends; or 0 */
	bool is_read, waits_its_turn;
	bool checked;
	bool overtook; /* so it has been executed */
};

struct backlog {
	struct posted *table; /* one for each block */
	struct posted spare;  /* for them all, if there is no memory for that */
	u16 end;	      /* the block that follows the last request noted */
};

static inline struct posted *backlog_at(struct backlog *backlog, const struct qp *qp, u16 index)
{
	return backlog->table ? &backlog->table[index & (qp->sq_wqebbs - 1)] : &backlog->spare;
}

/* Notes one more of the requests from @first to @end, and gives its index. False if none is new. */
bool backlog_note(struct backlog *backlog, const struct qp *qp, u16 first, u16 end, u16 *index);

void backlog_free(struct backlog *backlog);
