#include "debug/backlog.h"

#include "base/clock.h"
#include "mlx5/send_queue.h"

#include <stdlib.h>

bool backlog_note(struct backlog *backlog, const struct qp *qp, u16 first, u16 end, u16 *index)
{
	u16 left, blocks;

	/* The queue has moved on while nobody watched. */
	if ((u16)(backlog->end - first) > (u16)(end - first))
		backlog->end = first;
	left = end - backlog->end;
	if (!left || left > qp->sq_wqebbs)
		return false;
	if (!backlog->table)
		backlog->table = calloc(qp->sq_wqebbs, sizeof(*backlog->table));

	*index = backlog->end;
	*backlog_at(backlog, qp, *index) = (struct posted){ .time = clock_now() };
	blocks = send_queue_wqebbs(qp, *index);
	backlog->end += min(blocks, left);
	return true;
}

void backlog_free(struct backlog *backlog)
{
	free(backlog->table);
	backlog->table = NULL;
}
