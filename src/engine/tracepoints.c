#include "engine/tracepoints.h"

#include "debug/capture/capture.h"
#include "debug/capture/tap.h"
#include "engine/queue.h"

static struct sq_debug *debug_of(struct sq *sq)
{
	return &container_of(sq, struct queue, local.sq)->debug;
}

void sq_debug_destroy(struct sq_debug *debug)
{
	backlog_free(&debug->backlog);
}

static void doorbell(struct sq *sq, u16 posted)
{
	struct sq_debug *debug = debug_of(sq);
	u16 index;

	if (debug->reset_generation != sq->reset_generation) {
		sq_debug_destroy(debug);
		*debug = (struct sq_debug){ .reset_generation = sq->reset_generation };
	}
	debug->fault.backlog = debug->strict.backlog = &debug->backlog;
	debug->is_strict = fabric()->options.strict;
	debug->has_faults = load_relaxed(&faults()->on_data);
	if (!debug->is_strict && !debug->has_faults)
		return;
	while (backlog_note(&debug->backlog, sq->qp, sq_first_wqebb(sq), posted, &index))
		if (debug->is_strict)
			strict_note_wqe(&debug->strict, sq, index);
}

static u64 wqe_fetched(struct sq *sq, struct sent_wqe *sent, const struct wqe *wqe)
{
	struct sq_debug *debug = debug_of(sq);
	u64 until = debug->is_strict ? strict_wqe_fetched(&debug->strict, sq, wqe) : 0;

	return until || !debug->has_faults ? until : inject_wqe_fetched(&debug->fault, sq, sent);
}

static u32 host_at_end(const struct route *route)
{
	return route->end == ROUTE_ARRIVED ? port_node(port_at(route->last))->host : NO_HOST;
}

/* A capture shows what has left, whether or not it arrives. */
static u32 request_sent(struct sq *sq, struct request *req, bool *is_lost)
{
	struct sq_debug *debug = debug_of(sq);
	u32 packets = req->packets;

	*is_lost = false;
	req->may_pass_reads = debug->is_strict;
	if (debug->has_faults)
		packets = inject_request_sent(&debug->fault, sq, req, is_lost);
	if (fabric_is_watched(WATCHED_CAPTURE))
		tap_run(sq->thread, &req->run, packets, node_at(sq->node)->host,
			sq->route.is_multicast ? CAPTURE_ANY_HOST :
						 host_at_end(&sq->qp->pending.out));
	return packets;
}

static u32 response_received(struct sq *sq, const struct response *resp, bool *is_lost)
{
	struct sq_debug *debug = debug_of(sq);
	u32 packets = resp->packets;

	/* Writes that were batched before the fabric was watched have one ACK between them. */
	if (resp->hdr.operation == OPERATION_ACK && packets > 1)
		return packets;
	if (debug->has_faults)
		packets = inject_response_received(&debug->fault, sq, resp, is_lost);
	if (fabric_is_watched(WATCHED_CAPTURE))
		tap_run(sq->thread, &resp->run, packets, host_at_end(&sq->qp->pending.out),
			node_at(sq->node)->host);
	return packets;
}

static u64 completing(struct sq *sq, const struct sent_wqe *sent)
{
	struct sq_debug *debug = debug_of(sq);
	u64 until = debug->has_faults ? inject_completing(&debug->fault, sq, sent) : 0;

	return until || !debug->is_strict ? until : strict_completing(&debug->strict, sq, sent);
}

static bool multicast_is_lost(struct sq *sq, const struct port *to)
{
	return debug_of(sq)->has_faults && inject_multicast_is_lost(sq, to);
}

static void other_packets(struct sq *sq, const struct run *run, const struct port *from,
			  const struct port *to)
{
	if (fabric_is_watched(WATCHED_CAPTURE))
		tap_run(sq->thread, run, run->packets, port_node(from)->host, port_node(to)->host);
}

const struct tracepoints queue_tracepoints = {
	doorbell,   wqe_fetched,       request_sent,  response_received,
	completing, multicast_is_lost, other_packets,
};
