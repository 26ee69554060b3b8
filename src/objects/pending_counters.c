#include "objects/pending_counters.h"

#include "net/counters.h"
#include "objects/qp.h"
#include "shm/slot.h"

void pending_counters_fold(struct pending_counters *pending)
{
	u64 fresh[PENDING_ITEMS];
	const struct port *responder = port_at(pending->out.last);

	for (int i = 0; i < PENDING_ITEMS; i++) {
		fresh[i] = load_relaxed(&pending->total[i]) - pending->folded[i];
		pending->folded[i] += fresh[i];
	}
	if (fresh[PENDING_OUT_PACKETS] || fresh[PENDING_OUT_BYTES])
		route_count(&pending->out, fresh[PENDING_OUT_PACKETS], fresh[PENDING_OUT_BYTES]);
	if (fresh[PENDING_BACK_PACKETS] || fresh[PENDING_BACK_BYTES])
		route_count(&pending->back, fresh[PENDING_BACK_PACKETS], fresh[PENDING_BACK_BYTES]);
	if (fresh[PENDING_WRITES])
		counter_add(responder, COUNTER_RX_WRITE_REQUESTS, fresh[PENDING_WRITES]);
	if (fresh[PENDING_READS])
		counter_add(responder, COUNTER_RX_READ_REQUESTS, fresh[PENDING_READS]);
	if (fresh[PENDING_ATOMICS])
		counter_add(responder, COUNTER_RX_ATOMIC_REQUESTS, fresh[PENDING_ATOMICS]);
}

/* An owner that holds the lock is folding the pending itself. */
void pending_counters_fold_all(void)
{
	struct thread_slot *thread = section_enter();
	struct qp *qp = NULL;

	while ((qp = record_next(RECORD_QP, qp))) {
		if (!lock_try(thread, &qp->pending.lock, RANK_COUNTERS))
			continue;
		pending_counters_fold(&qp->pending);
		lock_release(&qp->pending.lock);
	}
	section_leave(thread);
}
