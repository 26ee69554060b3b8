#include "transport/qp_error.h"

#include "base/mutex.h"
#include "ipc/report.h"
#include "net/counters.h"
#include "shm/process.h"
#include "transport/complete.h"
#include "transport/tag_list.h"

#define ABANDON_TRIES 100

void raise_event(u32 type, u32 node, u32 number)
{
	struct event_report event = { type, node, number };

	report_send(REPORT_EVENT, &event, sizeof(event));
}

/* No completion may follow this event, so it waits for a receive that a message has half filled. */
static void tell_of_last_wqe(struct qp *qp)
{
	if (load_relaxed(&qp->owes_last_wqe_event) && !load_acquire(&qp->responder.reserved.held) &&
	    exchange(&qp->owes_last_wqe_event, false))
		raise_event(IBV_EVENT_QP_LAST_WQE_REACHED, qp->node, qp->number);
}

bool qp_enter_error(struct qp *qp, u32 reset_generation)
{
	union {
		struct {
			u32 state, reset_generation;
		};
		u64 life;
	} old, failed = { { IBV_QPS_ERR, reset_generation } };

	do {
		old.life = load_acquire(&qp->life);
		if (old.state == IBV_QPS_ERR || old.state == IBV_QPS_RESET ||
		    old.reset_generation != reset_generation)
			return false;
	} while (!compare_exchange(&qp->life, old.life, failed.life));
	return true;
}

void qp_tell_of_error(struct qp *qp, u32 reset_generation, int event)
{
	if (event != NO_EVENT)
		raise_event(event, qp->node, qp->number);
	if (load_acquire(&qp->reset_generation) != reset_generation)
		return;
	exchange(&qp->owes_last_wqe_event, !!qp->srq);
	tell_of_last_wqe(qp);
	process_call(qp->owner);
}

bool qp_fail_unless_reset(struct qp *qp, u32 reset_generation, int event)
{
	if (!qp_enter_error(qp, reset_generation))
		return false;
	qp_tell_of_error(qp, reset_generation, event);
	return true;
}

bool qp_fail(struct qp *qp, int event)
{
	return qp_fail_unless_reset(qp, load_acquire(&qp->reset_generation), event);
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
	failure.adapter = 1 + adapter_index(node_at(qp->node));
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
	raise_event(IBV_EVENT_CQ_ERR, cq->node, cq->number);
}

/* Returns true if it must be called again. */
static bool abandon_reserved(struct thread_slot *thread, struct qp *qp,
			     struct reservation *reserved, enum ibv_wc_status status)
{
	struct srq *srq = reserved->srq ? srq_find(qp->node, reserved->srq) : NULL;
	struct recipient to = { qp, load_acquire(&qp->reset_generation),
				cq_find(qp_receive_cq(qp, srq)) };
	struct completion completion = {
		.kind = COMPLETION_RECEIVE,
		.status = status,
		.index = reserved->index,
		.qpn = qp->number,
		.user_index = qp_receive_user_index(qp, srq),
	};
	struct receive_step step = {};
	struct rq_hold hold;
	int err = 0;

	if (!rq_acquire(&hold, thread, srq ? &srq->rq : &qp->rq))
		return true;
	if (reserved == &qp->responder.reserved)
		step.stores[0] = (struct receive_store){ &reserved->held, false };
	if (reserved->held && !reserved->is_tag) {
		err = complete_receive(&hold, &to, &completion, &step);
	} else {
		if (reserved->held && srq && reserved->index < srq->num_tags)
			tags_of(srq)[reserved->index].listed = true;
		rq_release(&hold);
	}
	if (err == -EBUSY || err == -EAGAIN)
		return true;
	store_release(&reserved->held, false);
	return false;
}

void qp_abandon_reserved(struct thread_slot *thread, struct qp *qp, struct reservation *reserved,
			 enum ibv_wc_status status)
{
	for (u32 turn = 0; turn < ABANDON_TRIES && load_acquire(&reserved->held) &&
			   abandon_reserved(thread, qp, reserved, status);
	     turn++)
		back_off(turn);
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
	if (qp->responder.reserved.held)
		err = -EBUSY;
	else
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
	struct reservation *reserved = &qp->responder.reserved;
	int err;

	if (load_acquire(&reserved->held) &&
	    abandon_reserved(thread, qp, reserved, IBV_WC_WR_FLUSH_ERR))
		return false;
	tell_of_last_wqe(qp);

	err = rq_depth(thread, &qp->rq) ? 0 : -ENOENT;
	while (!err || err == -EAGAIN) {
		err = flush_one(thread, qp, &to);
		if (!err) {
			counter_add(port_at(qp->path.port), COUNTER_RESP_CQE_ERROR, 1);
			counter_add(port_at(qp->path.port), COUNTER_RESP_CQE_FLUSH_ERROR, 1);
		}
	}
	return err != -EBUSY;
}
