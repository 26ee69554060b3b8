/* The datagrams that have no one QP of a program at each end: multicasts, and those of QP1. */
#include "carrier/gsi.h"
#include "carrier/local_run.h"

#include "base/sys.h"
#include "transport/qp_error.h"
#include "transport/responder/connection.h"

/* A copy that cannot be sent again later waits this often for a lock, and is then dropped. */
#define PATIENCE 200

struct verdict datagram_to_gsi(struct sq *sq, const struct request *req, const struct port *port)
{
	struct datagram datagram = {
		.port = port_id(port),
		.source_qpn = req->hdr.source_qpn,
		.dest_qpn = req->hdr.dest_qpn,
		.qkey = req->hdr.qkey,
		.net = *req->net,
		.pkey = req->hdr.pkey,
	};
	struct copy_result result;

	if (req->payload->length > sizeof(datagram.mad))
		return drop(&sq->scratch, "receive-too-short",
			    "QP1 takes MADs of 256 bytes, not of %u", (u32)req->payload->length);
	result = copy_to_buffer(sq->thread, datagram.mad, req->payload);
	if (result.err)
		return bad_payload(sq, result);
	report_send(REPORT_DATAGRAM, &datagram, sizeof(datagram));
	return verdict_ok();
}

/*
 * For a payload in our own memory. A drop is recorded against the QP that missed it, as @what;
 * unless that is NULL.
 */
static void deliver_now(struct thread_slot *thread, const struct port *port,
			const struct request *req, const char *what)
{
	static const struct responder_ops never_answers;
	const struct qp *qp = qp_find(port->node, req->hdr.dest_qpn);
	struct verdict verdict = VERDICT(VERDICT_AGAIN, 0);
	struct connection connection = {};
	struct progress progress = {};
	struct cause cause;
	struct responder responder = { &never_answers, thread,	  port,
				       &connection,    &progress, .cause = &cause };
	struct failure failure;

	for (int i = 0;
	     i < PATIENCE && (verdict.kind == VERDICT_AGAIN || verdict.kind == VERDICT_BUSY); i++) {
		memory_begin(thread);
		verdict = responder_connect(&responder, req);
		if (!failed(verdict))
			verdict = responder_receive(&responder, req);
		if (verdict.kind == VERDICT_BUSY)
			sys_yield();
	}
	if (verdict.kind == VERDICT_AGAIN || verdict.kind == VERDICT_BUSY)
		verdict = drop(&cause, "no-receive",
			       "another sender held the receive queue for too long");
	if (verdict.kind != VERDICT_DROP || !qp || !what)
		return;
	failure = failure_of_qp(qp, FAILURE_DROP);
	failure.cause = cause;
	failure_record(&failure, what, "dropped");
}

struct multicast {
	struct sq *sq;
	struct request req;
};

static void arrive(const struct port *port, void *arg)
{
	const struct attachments *list = attachments_of(port->node);
	struct multicast *multicast = arg;
	struct request *req = &multicast->req;
	struct sq *sq = multicast->sq;

	if (!list || (unlikely(sq->watched) && sq->trace->multicast_is_lost(sq, port)))
		return;
	for (u32 i = 0; i < list->count; i++) {
		const struct attachment *member = &list->entries[i];
		const struct qp *qp = qp_find(port->node, load_acquire(&member->qpn));

		if (!qp || qp->path.port != port_id(port) || (qp == sq->qp && qp->block_loopback) ||
		    !ib_gid_equal(&member->mgid, &req->net->dst.gid))
			continue;
		req->hdr.dest_qpn = qp->number;
		if (port != sq->route.from)
			process_note_traffic(qp->owner);
		/* A member that only sends gets its own packets back, and does not mean to. */
		deliver_now(sq->thread, port, req, qp == sq->qp ? NULL : "multicast receive");
	}
}

/* The adapter loops a copy back to its own members. Switches never do. */
struct verdict datagram_multicast(struct sq *sq, const struct request *req, bool is_lost)
{
	const struct route_cache *route = &sq->route;
	struct multicast multicast = { sq, *req };
	u8 bytes[IB_MTU_MAX_BYTES];
	struct copy_result result;
	struct spans payload;

	if (is_lost)
		return VERDICT(VERDICT_DROP, 0);
	if (!req->net->has_grh || req->hdr.dest_qpn != IB_QPN_MULTICAST)
		return drop(&sq->scratch, "bad-multicast",
			    "%s is a multicast address, which needs a GRH and remote_qpn 0xffffff",
			    route->layer->name(&req->net->dst).text);
	result = copy_to_buffer(sq->thread, bytes, req->payload);
	if (result.err)
		return bad_payload(sq, result);
	spans_of_buffer(&payload, bytes, req->payload->length);
	multicast.req.payload = &payload;

	arrive(route->from, &multicast);
	route->layer->multicast(route->from, req->net, req->hdr.pkey, run_bytes(sq, &req->run),
				arrive, &multicast);
	return verdict_ok();
}

void gsi_deliver(const struct datagram *datagram)
{
	struct thread_slot *thread = section_enter();
	struct spans payload;
	struct request req = { .run = { &datagram->net, gsi_headers(datagram), 1, IB_MAD_BYTES,
					&payload } };

	spans_of_buffer(&payload, datagram->mad, sizeof(datagram->mad));
	if (datagram->dest_qpn != IB_QPN_GSI)
		deliver_now(thread, port_at(datagram->port), &req, "receive from QP1");
	section_leave(thread);
}
