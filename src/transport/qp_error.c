#include "transport/qp_error.h"

#include "ipc/report.h"
#include "net/counters.h"
#include "shm/process.h"
#include "transport/complete.h"

void raise_event(enum ibv_event_type type, u32 number)
{
	struct event_report event = { type, number };

	report_send(REPORT_EVENT, &event, sizeof(event));
}

static void call_owner(const struct qp *qp)
{
	struct process *owner = process_find(qp->owner);

	if (!owner)
		return;
	store_release(&owner->attention, true);
	process_wake_helper(owner);
}

bool qp_fail(struct qp *qp, int event)
{
	u32 state;

	do {
		state = qp_state(qp);
		if (state == IBV_QPS_ERR || state == IBV_QPS_RESET)
			return false;
	} while (!compare_exchange(&qp->state, state, IBV_QPS_ERR));

	if (event != NO_EVENT)
		raise_event(event, qp->number);
	if (qp->srq)
		raise_event(IBV_EVENT_QP_LAST_WQE_REACHED, qp->number);
	call_owner(qp);
	return true;
}

static struct failure failure_of(u32 node, u32 owner, enum failure_kind kind)
{
	const struct process *process = process_find(owner);

	return (struct failure){
		.host = node_at(node)->host,
		.pid = process ? process->pid : 0,
		.kind = kind,
	};
}

struct failure failure_of_qp(const struct qp *qp, enum failure_kind kind)
{
	struct failure failure = failure_of(qp->node, qp->owner, kind);

	failure.qpn = qp->number;
	return failure;
}

void cq_fail(struct cq *cq, const char *rule, const char *detail)
{
	struct failure failure = failure_of(cq->node, cq->owner, FAILURE_EVENT);

	if (exchange(&cq->overrun, true))
		return;
	if (detail)
		cause_set(&failure.cause, rule, "cq %#x: %s", cq->number, detail);
	else
		cause_set(
			&failure.cause, rule,
			"cq %#x was made for %u entries; %u had not been polled when one more came",
			cq->number, cq->ring.buffer.nent - 1, cq->ring.buffer.nent);
	failure_record(&failure, "completion", "CQ overrun");
	raise_event(IBV_EVENT_CQ_ERR, cq->number);
}

static int flush_one(struct thread_slot *thread, struct qp *qp, const struct recipient *to)
{
	struct completion flushed = {
		.kind = COMPLETION_RECEIVE,
		.status = IBV_WC_WR_FLUSH_ERR,
		.qpn = qp->number,
		.user_index = qp->user_index,
	};
	struct receive receive;
	struct rq_hold hold;
	int err;

	if (!rq_acquire(&hold, thread, &qp->rq))
		return -EBUSY;
	err = qp_state(qp) == IBV_QPS_ERR ? rq_peek(&hold, &receive) : -ENOENT;
	if (err) {
		rq_release(&hold);
		return err;
	}
	flushed.index = receive.index;
	return complete_receive(&hold, to, &flushed, &(struct receive_step){ .receive = &receive });
}

bool qp_flush_receives(struct thread_slot *thread, struct qp *qp)
{
	struct recipient to = { qp, load_acquire(&qp->reset_generation), cq_find(qp->recv_cq) };
	int err = rq_depth(thread, &qp->rq) ? 0 : -ENOENT;

	while (!err || err == -EAGAIN) {
		err = flush_one(thread, qp, &to);
		if (!err) {
			counter_add(port_at(qp->path.port), COUNTER_RESP_CQE_ERROR, 1);
			counter_add(port_at(qp->path.port), COUNTER_RESP_CQE_FLUSH_ERROR, 1);
		}
	}
	return err != -EBUSY;
}
