/* Overwriting what a read is to fetch is not reported: a program may not mind which it gets. */
#include "debug/strict/strict.h"

#include "mlx5/send_queue.h"
#include "transport/requester/requester.h"

static bool spans_overlap(const struct spans *first, const struct spans *second)
{
	for (const struct span *a = first->span; a < first->span + first->count; a++)
		for (const struct span *b = second->span; b < second->span + second->count; b++)
			if (a->space == b->space && a->space != SPACE_NULL &&
			    a->address < b->address + b->length &&
			    b->address < a->address + a->length)
				return true;
	return false;
}

static bool fills(const struct sq *sq, const struct sent_wqe *sent, const struct spans *payload)
{
	struct cause ignored;
	struct spans buffer;
	struct wqe read;

	return sent->opcode == WQE_READ && send_queue_read(sq->qp, sent->index, &read, &ignored) &&
	       requester_find_buffer(sq->qp, &read, &buffer, &ignored) &&
	       spans_overlap(&buffer, payload);
}

void strict_check_fence(struct sq *sq, const struct wqe *wqe)
{
	struct spans payload;
	struct cause cause;

	if (wqe_is_rd_atomic(wqe) || !requester_find_buffer(sq->qp, wqe, &payload, &cause))
		return;
	for (u16 n = sq->unacked; n != sq->next; n++) {
		if (!fills(sq, sq_wqe(sq, n), &payload))
			continue;
		cause_set(
			&cause, "missing-fence",
			"it sent its buffer before an earlier read had filled it: it needs IBV_SEND_FENCE");
		sq_record(sq, wqe->index, FAILURE_MISUSE, "passed a read", &cause);
		return;
	}
}
