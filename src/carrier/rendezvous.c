/*
 * Tag matching's rendezvous. The responder's adapter reads the data from the sender, and then sends
 * it a FIN. Those two are requests like any other to the sender's responder; but the send queue
 * that would number them is another process's, so they use up no PSN.
 */
#include "carrier/local_run.h"

#include "base/sys.h"
#include "transport/complete.h"
#include "transport/keys.h"
#include "transport/qp_error.h"
#include "transport/responder/connection.h"

/* How long the rest of a rendezvous waits for a lock, or for a receive to put its FIN in. */
#define RENDEZVOUS_TRIES 100000

/* The sender's own adapter, as the responder to those requests. */
struct reverse {
	struct responder responder;
	struct connection connection;
	struct progress progress;
	struct local_run *run;
	u64 moved;
	u8 syndrome;
	bool is_answered;
};

struct verdict rendezvous_check_room(struct responder *responder)
{
	const struct qp *sender = run_of_responder(responder)->local->sq.qp;
	const struct srq *srq = sender->srq ? srq_find(sender->node, sender->srq) : NULL;
	const struct rq *rq = srq ? &srq->rq : &sender->rq;

	if (rq_depth(responder->thread, rq) - 1 < rq->entries && !sender->responder.in_message)
		return verdict_ok();
	return nak(responder->cause, IB_RNR_NAK | responder->connection->qp->min_rnr_timer,
		   "no-receive", "no receive was posted on %s for the FIN of its rendezvous",
		   qp_name(sender).text);
}

static void trace(struct local_run *run, const struct run *packets, bool is_request)
{
	struct sq *sq = &run->local->sq;
	const struct port *near = sq->route.from, *far = run->responder.port;

	if (sq->watched)
		sq->trace->other_packets(sq, packets, is_request ? far : near,
					 is_request ? near : far);
}

static struct copy_result take_data(struct reverse *reverse, const struct spans *data)
{
	const struct connection *target = reverse->run->responder.connection;
	static const struct key_purpose purpose = { IBV_ACCESS_LOCAL_WRITE, "the tagged buffer" };
	struct copy_result result = {};
	struct spans buffer;

	if (!keys_resolve(target->qp, target->srq->pd, &purpose, &reverse->run->rendezvous.buffer,
			  1, 0, data->length, &buffer, reverse->responder.cause))
		return result;
	result = copy_spans(reverse->responder.thread, &buffer, data, &reverse->moved);
	reverse->is_answered = !result.err;
	if (result.err && !memory_may_retry(result.err) && result.end == COPY_TARGET) {
		copy_explain(reverse->responder.cause, result, target->qp->node);
		result.err = 0;
	}
	return result;
}

static struct copy_result respond(struct responder *responder, const struct response *resp)
{
	struct reverse *reverse = container_of(responder, struct reverse, responder);

	trace(reverse->run, &resp->run, false);
	reverse->syndrome = resp->hdr.syndrome;
	if (resp->hdr.operation == OPERATION_READ_RESPONSE)
		return take_data(reverse, resp->payload);
	reverse->is_answered = syndrome_is_ack(resp->hdr.syndrome);
	return (struct copy_result){};
}

static bool send_back(struct local_run *run, struct request *req)
{
	static const struct responder_ops ops = { .respond = respond };
	struct sq *sq = &run->local->sq;
	u64 counts[REQUEST_COUNTS] = {};
	struct reverse reverse = { .run = run };
	struct responder *responder = &reverse.responder;

	*responder = (struct responder){ &ops,
					 sq->thread,
					 sq->route.from,
					 &reverse.connection,
					 &reverse.progress,
					 .counts = counts,
					 .cause = &sq->scratch };
	trace(run, &req->run, true);
	for (int i = 0; i < RENDEZVOUS_TRIES; i++) {
		struct verdict verdict;

		memory_begin(sq->thread);
		reverse.syndrome = IB_ACK_WITHOUT_CREDITS;
		if (failed(responder_connect(responder, req)))
			return false;
		responder->sequence = req->hdr.psn + 1;
		verdict = responder_receive(responder, req);
		if (verdict.kind != VERDICT_AGAIN && verdict.kind != VERDICT_BUSY &&
		    !syndrome_is_rnr(reverse.syndrome))
			break;
		sys_yield();
	}
	return reverse.is_answered;
}

/* The FIN is the request sent back, with another opcode. */
static bool fetch_and_send_fin(struct local_run *run)
{
	const struct connection *target = run->responder.connection;
	struct tag_headers *headers = &run->rendezvous.headers;
	struct spans payload = {};
	struct request req = {
		.run = { &target->reply_net, target->ack.hdr, 1, target->mtu, &payload },
		.unsequenced = true,
	};

	req.hdr.ack_request = true;
	req.hdr.psn = load_relaxed(&target->qp->sq_psn);
	req.hdr.operation = OPERATION_READ;
	req.hdr.address = be64_to_cpu(headers->rvh.va);
	req.hdr.rkey = be32_to_cpu(headers->rvh.rkey);
	req.hdr.length = be32_to_cpu(headers->rvh.len);
	if (!send_back(run, &req))
		return false;

	headers->tmh.opcode = IBV_TMH_FIN;
	req.hdr.operation = OPERATION_SEND;
	spans_of_buffer(&payload, headers, run->rendezvous.length);
	return send_back(run, &req);
}

void rendezvous_finish(struct local_run *run)
{
	const struct connection *target = run->responder.connection;
	struct recipient to = { target->qp, target->reset_generation, target->cq };
	struct failure failure = failure_of_qp(target->qp, FAILURE_EVENT);
	struct completion arrived = run->rendezvous.completion;
	struct sq *sq = &run->local->sq;
	int err = -EAGAIN;

	run->rendezvous.has_matched = false;
	/* The request's ACK is ahead of the FIN. */
	sq_complete(sq);
	if (!fetch_and_send_fin(run)) {
		failure.cause = sq->scratch;
		failure_record(&failure, "rendezvous", "QP fatal error");
		connection_fail(target, IBV_EVENT_QP_FATAL);
		return;
	}

	arrived.kind = COMPLETION_RECEIVE;
	arrived.tag_event = TAG_DATA_ARRIVED;
	arrived.length = be32_to_cpu(run->rendezvous.headers.rvh.len);
	arrived.data = NULL;
	for (int i = 0; i < RENDEZVOUS_TRIES && (err == -EAGAIN || err == -EBUSY); i++)
		err = complete(sq->thread, &to, &arrived);
	if (err && err != -ESRCH)
		connection_fail(target, IBV_EVENT_QP_FATAL);
}
