#include "carrier/rendezvous.h"

#include "base/sys.h"
#include "debug/capture/tap.h"
#include "mem/access.h"
#include "mem/copy.h"
#include "transport/qp_error.h"
#include "transport/responder/connection.h"

/* How long the rest of a rendezvous waits for a lock, or for a receive to put its FIN in. */
#define RENDEZVOUS_TRIES 100000

/* A request that the responder's adapter makes by itself. It uses up no PSN. */
static void begin_reply(struct request *reply, const struct request *req,
			const struct target *target, const struct wqe *wr,
			struct progress *progress)
{
	*reply = (struct request){
		.thread = req->thread,
		.wr = wr,
		.qp = target->qp,
		.progress = progress,
		.cause = req->cause,
		.av = &target->qp->path.av,
		.from = req->to,
		.to = req->from,
		.source_qpn = target->qp->number,
		.dest_qpn = req->source_qpn,
		.psn = load_relaxed(&target->qp->sq_psn),
		.packets = 1,
		.slid = req->av->dlid,
		.pkey = port_pkey(req->to, target->qp->path.pkey_index),
		.mtu = req->mtu,
		.type = QP_RC,
	};
	if (req->av->is_global)
		reply->grh = grh_of_reply(req);
}

static __cold void tap_fetch(const struct request *req, const struct target *target,
			     struct sge source, const struct spans *data)
{
	struct wqe wr = { .opcode = WQE_READ,
			  .remote_address = source.address,
			  .rkey = source.key };
	struct progress progress = {};
	struct request read;

	begin_reply(&read, req, target, &wr, &progress);
	read.local = *data;
	read.packets = ib_packets(data->length, read.mtu);
	tap_request(&read, verdict_ok());
	tap_answer(&read, &(struct target){ .qp = req->qp }, verdict_ok());
}

/* The responder reads the sender's buffer, through the sender's own QP. */
static bool fetch_data(struct request *req, const struct target *target, const struct ibv_rvh *rvh,
		       struct sge into)
{
	const struct qp *sender = req->qp, *qp = target->qp;
	struct key_use remote = { sender->node, sender->pd, sender->number, IBV_ACCESS_REMOTE_READ,
				  "the rendezvous" };
	struct key_use local = { qp->node, target->srq->pd, qp->number, IBV_ACCESS_LOCAL_WRITE,
				 "the tagged buffer" };
	struct sge source = { be64_to_cpu(rvh->va), be32_to_cpu(rvh->len), be32_to_cpu(rvh->rkey) };
	struct copy_result result;
	struct spans from, to;
	u64 moved = 0;

	do {
		memory_begin(req->thread);
		if (!keys_resolve(&remote, &source, 1, 0, source.length, &from, req->cause) ||
		    !keys_resolve(&local, &into, 1, 0, source.length, &to, req->cause))
			return false;
		result = copy_spans(req->thread, &to, &from, &moved);
	} while (result.err == -EAGAIN);

	if (result.err)
		copy_verdict(req, result, COPY_SOURCE, IBV_WC_REM_OP_ERR);
	else if (fabric_is_watched(WATCHED_CAPTURE))
		tap_fetch(req, target, source, &to);
	return !result.err;
}

/* The FIN is the request sent back, with another opcode. */
static bool send_fin(const struct request *req, struct target *target, struct tag_headers *headers)
{
	static const struct wqe send = { .opcode = WQE_SEND };
	struct progress progress = {};
	struct request fin;
	struct verdict verdict = VERDICT(VERDICT_AGAIN, 0);
	struct target sender;

	headers->tmh.opcode = IBV_TMH_FIN;
	begin_reply(&fin, req, target, &send, &progress);
	spans_of_buffer(&fin.local, headers, req->local.length);
	if (fabric_is_watched(WATCHED_CAPTURE))
		tap_request(&fin, verdict_ok());
	for (int i = 0; i < RENDEZVOUS_TRIES && failed(verdict) && verdict.kind != VERDICT_NAK;
	     i++) {
		memory_begin(req->thread);
		verdict = admit(&fin, &sender);
		if (failed(verdict))
			return false;
		verdict = sender.srq && sender.srq->tags ? tags_receive(&fin, &sender) :
							   receive_send(&fin, &sender);
		if (failed(verdict))
			sys_yield();
	}
	if (progress.tapped && !failed(verdict))
		tap_answer(&fin, &sender, verdict);
	return !failed(verdict);
}

void rendezvous_finish(struct request *req, struct target *target, struct tag_headers *headers,
		       struct delivery *matched)
{
	struct recipient to = { target->qp, target->rq_psn >> 32, cq_find(target->cq) };
	struct completion arrived = matched->completion;
	struct failure failure = failure_of_qp(target->qp, FAILURE_EVENT);
	int err = -EAGAIN;

	if (req->acknowledge)
		req->acknowledge(req);
	if (!fetch_data(req, target, &headers->rvh, matched->receive.sges[0]) ||
	    !send_fin(req, target, headers)) {
		failure.cause = *req->cause;
		failure_record(&failure, "rendezvous", "QP fatal error");
		qp_fail(target->qp, IBV_EVENT_QP_FATAL);
		return;
	}

	arrived.kind = COMPLETION_RECEIVE;
	arrived.tag_event = TAG_DATA_ARRIVED;
	arrived.length = be32_to_cpu(headers->rvh.len);
	arrived.data = NULL;
	for (int i = 0; i < RENDEZVOUS_TRIES && (err == -EAGAIN || err == -EBUSY); i++)
		err = complete(req->thread, &to, &arrived);
	if (err && err != -ESRCH)
		qp_fail(target->qp, IBV_EVENT_QP_FATAL);
}

bool rendezvous_is_possible(const struct request *req, const struct tag_headers *headers,
			    const struct tag *tag)
{
	return req->type == QP_RC && req->local.length >= offsetof(struct tag_headers, private) &&
	       req->local.length <= sizeof(*headers) &&
	       be32_to_cpu(headers->rvh.len) <= tag->length;
}

struct verdict rendezvous_check_room(struct request *req, const struct target *target)
{
	const struct srq *srq = req->qp->srq ? srq_find(req->qp->srq) : NULL;
	const struct rq *rq = srq ? &srq->rq : &req->qp->rq;

	if (rq_depth(req->thread, rq) - 1 < rq->entries)
		return verdict_ok();
	return because(req, VERDICT(VERDICT_RNR, target->qp->min_rnr_timer), "no-receive",
		       "no receive was posted on %s's qp %#x for the FIN of its rendezvous",
		       host_of(req->qp->node), req->qp->number);
}
