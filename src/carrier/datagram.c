#include "carrier/datagram.h"

#include "base/sys.h"
#include "carrier/gsi.h"
#include "debug/capture/tap.h"
#include "debug/fault/inject.h"
#include "mem/access.h"
#include "mem/copy.h"
#include "transport/qp_error.h"
#include "transport/requester/route_cache.h"
#include "transport/responder/connection.h"
#include "transport/responder/receive.h"

#define MAX_MTU_BYTES 4096
/* A copy that cannot be sent again later waits this often for a lock, and is then dropped. */
#define PATIENCE 200

/* Reads the payload into a buffer of ours, which then stands for it. */
static struct verdict take_payload(struct request *req, void *buffer)
{
	struct copy_result result;
	struct spans own;
	u64 moved = 0;

	spans_of_buffer(&own, buffer, req->local.length);
	result = copy_spans(req->thread, &own, &req->local, &moved);
	if (result.err)
		return copy_verdict(req, result, COPY_SOURCE, IBV_WC_REM_OP_ERR);
	spans_of_buffer(&req->local, buffer, own.length);
	return verdict_ok();
}

static struct verdict send_to_gsi(struct request *req)
{
	struct datagram datagram = {
		.port = port_id(req->to),
		.source_qpn = req->source_qpn,
		.dest_qpn = req->dest_qpn,
		.qkey = req->qkey,
		.slid = req->slid,
		.dlid = req->av->dlid,
		.pkey = req->pkey,
		.sl = req->av->sl,
		.has_grh = req->av->is_global,
	};
	struct verdict verdict;

	if (req->local.length > sizeof(datagram.mad))
		return silence(req, "receive-too-short", "QP1 takes MADs of 256 bytes, not of %u",
			       (u32)req->local.length);
	if (datagram.has_grh)
		datagram.grh = req->grh;
	verdict = take_payload(req, datagram.mad);
	if (!failed(verdict))
		report_send(REPORT_DATAGRAM, &datagram, sizeof(datagram));
	return verdict;
}

struct verdict datagram_respond(struct request *req)
{
	struct verdict verdict;
	struct target target;

	if (unlikely(req->dest_qpn == IB_QPN_GSI))
		return send_to_gsi(req);
	verdict = admit(req, &target);
	return failed(verdict) ? verdict : receive_send(req, &target);
}

/* For a payload in our own memory. A drop is recorded against the QP that missed it. */
static void deliver_now(struct request *req)
{
	struct verdict verdict = VERDICT(VERDICT_AGAIN, 0);
	const struct qp *qp = qp_find(req->dest_qpn);
	struct failure failure;

	*req->progress = (struct progress){};
	for (int i = 0;
	     i < PATIENCE && (verdict.kind == VERDICT_AGAIN || verdict.kind == VERDICT_BUSY); i++) {
		memory_begin(req->thread);
		verdict = datagram_respond(req);
		if (verdict.kind == VERDICT_BUSY)
			sys_yield();
	}
	/* A member that only sends gets its own packets back, and does not mean to receive them. */
	if (verdict.kind != VERDICT_DROP || !qp || qp == req->qp)
		return;
	failure = failure_of_qp(qp, FAILURE_DROP);
	failure.cause = *req->cause;
	failure_record(&failure, req->qp ? "multicast receive" : "receive from QP1", "dropped");
}

static void arrive(const struct port *port, void *arg)
{
	const struct attachments *list = attachments_of(port->node);
	struct request *req = arg;

	if (unlikely(fabric_is_watched(WATCHED_FAULTS)) && list && inject_multicast_loss(req, port))
		return;
	req->to = port;
	for (u32 i = 0; list && i < list->count; i++) {
		const struct attachment *member = &list->entries[i];
		const struct qp *qp = qp_find(load_acquire(&member->qpn));

		if (!qp || qp->path.port != port_id(port) ||
		    (qp == req->qp && qp->block_loopback) ||
		    !ib_gid_equal(&member->mgid, &req->av->dgid))
			continue;
		req->dest_qpn = qp->number;
		deliver_now(req);
	}
}

/* The adapter loops a copy back to its own members. Switches never do. */
struct verdict datagram_multicast(struct request *req)
{
	u8 payload[MAX_MTU_BYTES];
	struct verdict verdict;

	req->to = req->from;
	way_address(req, port_pkey(req->from, req->qp->path.pkey_index));
	if (!req->av->is_global || req->dest_qpn != IB_QPN_MULTICAST)
		return silence(
			req, "bad-multicast",
			"LID %#x is a multicast LID, which needs a GRH and remote_qpn 0xffffff",
			req->av->dlid);
	verdict = take_payload(req, payload);
	if (failed(verdict))
		return verdict;

	if (unlikely(fabric_is_watched(WATCHED_CAPTURE)))
		tap_multicast(req);
	arrive(req->from, req);
	route_multicast(req->from, req->av->dlid, req->pkey, way_request_bytes(req), arrive, req);
	req->dest_qpn = IB_QPN_MULTICAST;
	return verdict_ok();
}

void gsi_deliver(const struct datagram *datagram)
{
	static const struct wqe send = { .opcode = WQE_SEND };
	struct path av = {
		.dgid = datagram->grh.dgid,
		.dlid = datagram->dlid,
		.sl = datagram->sl,
		.is_global = datagram->has_grh,
	};
	struct progress progress;
	struct cause cause;
	struct request req = {
		.thread = section_enter(),
		.wr = &send,
		.progress = &progress,
		.cause = &cause,
		.av = &av,
		.from = port_at(datagram->port),
		.to = port_at(datagram->port),
		.source_qpn = datagram->source_qpn,
		.dest_qpn = datagram->dest_qpn,
		.qkey = datagram->qkey,
		.slid = datagram->slid,
		.pkey = datagram->pkey,
		.type = QP_UD,
		.grh = datagram->grh,
	};

	spans_of_buffer(&req.local, datagram->mad, sizeof(datagram->mad));
	if (req.dest_qpn != IB_QPN_GSI)
		deliver_now(&req);
	section_leave(req.thread);
}
