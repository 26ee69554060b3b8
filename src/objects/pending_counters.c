#include "objects/pending_counters.h"

#include "net/counters.h"
#include "objects/qp.h"
#include "shm/slot.h"

void tally_fold(struct tally *tally)
{
	u64 fresh[TALLY_ITEMS];
	const struct port *responder = port_at(tally->out.last);

	for (int i = 0; i < TALLY_ITEMS; i++) {
		fresh[i] = load_relaxed(&tally->total[i]) - tally->folded[i];
		tally->folded[i] += fresh[i];
	}
	if (fresh[TALLY_OUT_PACKETS] || fresh[TALLY_OUT_BYTES])
		route_count(&tally->out, fresh[TALLY_OUT_PACKETS], fresh[TALLY_OUT_BYTES]);
	if (fresh[TALLY_BACK_PACKETS] || fresh[TALLY_BACK_BYTES])
		route_count(&tally->back, fresh[TALLY_BACK_PACKETS], fresh[TALLY_BACK_BYTES]);
	if (fresh[TALLY_WRITES])
		counter_add(responder, COUNTER_RX_WRITE_REQUESTS, fresh[TALLY_WRITES]);
	if (fresh[TALLY_READS])
		counter_add(responder, COUNTER_RX_READ_REQUESTS, fresh[TALLY_READS]);
	if (fresh[TALLY_ATOMICS])
		counter_add(responder, COUNTER_RX_ATOMIC_REQUESTS, fresh[TALLY_ATOMICS]);
}

/* An owner that holds the lock is folding the tally itself. */
void tally_fold_all(void)
{
	struct lane *lane = lane_enter();
	struct qp *qp = NULL;

	while ((qp = record_next(RECORD_QP, qp))) {
		if (!lock_try(lane, &qp->tally.lock, RANK_TALLY))
			continue;
		tally_fold(&qp->tally);
		lock_release(&qp->tally.lock);
	}
	lane_leave(lane);
}
