#include "transport/requester/requester.h"

#include "carrier/datagram.h"
#include "debug/capture/tap.h"
#include "mem/access.h"
#include "transport/keys.h"
#include "transport/responder/atomic.h"
#include "transport/responder/responder.h"
#include "transport/responder/tags.h"
#include "transport/window.h"

#include <inttypes.h>

static void fill_headers(struct request *req)
{
	const struct wqe *wr = req->wr;
	const struct qp *qp = req->qp;
	bool addressed = qp->type == QP_UD || qp->type == QP_DCI;

	req->type = qp->type;
	req->from = port_at(qp->path.port);
	req->av = addressed ? &wr->av : &qp->path.av;
	req->source_qpn = qp->number;
	req->dest_qpn = addressed ? wr->dest_qpn : qp->dest_qpn;
	req->mtu = qp->type == QP_UD ? req->from->mtu : qp->mtu;
	req->psn = qp->sq_psn;
	req->packets = ib_packets(wr->length, req->mtu);
	if (qp->type == QP_UD)
		req->qkey = wr->qkey & IB_QKEY_CONTROLLED ? qp->qkey : wr->qkey;
}

static struct verdict check_length(struct request *req)
{
	const struct wqe *wr = req->wr;
	u64 most = req->type == QP_UD ? ib_mtu_bytes(req->mtu) : IB_MAX_MESSAGE;

	if (unlikely(wr->length > most))
		return local_error(req, IBV_WC_LOC_LEN_ERR, "message-too-long",
				   "the message is %" PRIu64
				   " bytes, but %s messages have at most %" PRIu64,
				   wr->length, qp_type_name(req->type), most);
	if (unlikely(wqe_is_atomic(wr) && wr->length != sizeof(u64)))
		return local_error(req, IBV_WC_LOC_LEN_ERR, "atomic-length",
				   "an atomic returns 8 bytes, but its buffer has %" PRIu64,
				   wr->length);
	if (unlikely(wqe_is_rd_atomic(wr) && wr->inline_sges))
		return local_error(req, IBV_WC_LOC_QP_OP_ERR, "inline-read",
				   "the %s brings data back, so it cannot have IBV_SEND_INLINE",
				   wqe_name(wr));
	return verdict_ok();
}

/* L_Key validation. Inline data needs no key. */
static struct verdict check_lkeys(struct request *req)
{
	const struct wqe *wr = req->wr;
	struct key_use use = { req->qp->node, req->qp->pd, req->qp->number,
			       wqe_is_rd_atomic(wr) ? IBV_ACCESS_LOCAL_WRITE : 0,
			       "the local buffer" };

	spans_clear(&req->local);
	for (u32 i = 0; i < wr->num_sges; i++) {
		struct span span = { wr->sges[i].address, wr->sges[i].length, SPACE_TRUSTED };

		if (span.length && !(wr->inline_sges >> i & 1) &&
		    unlikely(!key_resolve(&use, wr->sges[i], &span, req->cause)))
			return VERDICT(VERDICT_LOCAL, IBV_WC_LOC_PROT_ERR);
		spans_add(&req->local, span);
	}
	return verdict_ok();
}

struct verdict requester_prepare(struct request *req)
{
	struct verdict verdict;

	fill_headers(req);
	verdict = check_length(req);
	return failed(verdict) ? verdict : check_lkeys(req);
}

static __cold struct verdict execute_locally(struct request *req)
{
	req->packets = 0;
	switch (req->wr->opcode) {
	case WQE_NOP:
		return verdict_ok();
	case WQE_BIND:
		return window_bind(req);
	case WQE_INVALIDATE:
		return window_invalidate(req);
	default:
		return tags_operate(req);
	}
}

/* These verdicts mean that nothing has happened on the wire, or not yet. */
static bool was_sent(struct verdict verdict)
{
	return verdict.kind != VERDICT_AGAIN && verdict.kind != VERDICT_BUSY &&
	       verdict.kind != VERDICT_LOCAL;
}

static struct verdict take_answer(struct way *way, struct request *req, const struct target *target,
				  struct verdict answer)
{
	struct verdict verdict = way_back(req, target);

	if (failed(verdict)) {
		/* The data of a read is lost with the answer. */
		req->progress->moved = 0;
		return verdict;
	}
	if (failed(answer))
		return answer;
	if (req->type == QP_RC)
		express_open(way, req, target);
	return wqe_is_atomic(req->wr) ? atomic_store_result(req) : answer;
}

static struct verdict transmit(struct way *way, struct request *req)
{
	struct verdict verdict = way_out(way, req);
	struct target target;

	if (unlikely(fabric_is_watched(WATCHED_CAPTURE)))
		tap_request(req, verdict);
	if (unlikely(req->progress->lost) && !failed(verdict))
		verdict = VERDICT(VERDICT_DROP, 0);
	if (!failed(verdict))
		verdict = req->type == QP_UD ? datagram_respond(req) : respond(req, &target);
	if (unlikely(!was_sent(verdict)))
		return verdict;

	if (unlikely(req->progress->tapped))
		tap_answer(req, &target, verdict);
	way_count(req, verdict);
	if (verdict.kind == VERDICT_DROP || !type_is_reliable(req->type))
		return verdict;
	return take_answer(way, req, &target, verdict);
}

struct verdict requester_attempt(struct way *way, struct request *req)
{
	struct verdict verdict;

	memory_begin(req->thread);
	if (unlikely(wqe_is_local(req->wr)))
		return execute_locally(req);
	verdict = requester_prepare(req);
	if (failed(verdict))
		return verdict;
	if (unlikely(req->type == QP_UD && ib_lid_is_multicast(req->av->dlid)))
		return datagram_multicast(req);
	return transmit(way, req);
}
