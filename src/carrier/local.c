#include "carrier/local_run.h"

#include "shm/thread_state.h"
#include "transport/keys.h"
#include "transport/requester/completer.h"
#include "transport/responder/connection.h"

#include <stdlib.h>

/* Long enough for a running thread to post a completion; and then for it to be scheduled. */
#define SPINS 256
#define TRIES_BEFORE_ASKING 4

_Static_assert(PENDING_WRITES + COUNT_READS == PENDING_READS &&
		       PENDING_WRITES + COUNT_ATOMICS == PENDING_ATOMICS,
	       "the responder counts straight into them");

static struct local_run *run_of_sq(const struct sq *sq)
{
	return container_of(sq->carrier, struct local_run, carrier);
}

static inline bool route_carries(const struct route *route, const struct run *run)
{
	return likely(route->end == ROUTE_ARRIVED &&
		      (run->mtu <= ib_mtu_bytes(route->mtu) ||
		       run->payload->length <= ib_mtu_bytes(route->mtu)));
}

static __cold struct verdict explain_route(struct sq *sq, const struct route *route,
					   const struct run *run, const char *prefix)
{
	const struct link_layer *layer = sq->route.layer;
	char text[sizeof(sq->scratch.detail)];

	if (route->end != ROUTE_ARRIVED)
		return drop(&sq->scratch, route_rule(route), "%s%s", prefix,
			    layer->describe_end(route, text, sizeof(text)));
	layer->explain_mtu(route, run->mtu, &sq->scratch);
	return VERDICT(VERDICT_DROP, 0);
}

static __cold struct copy_result lose_response(struct local_run *run, const struct response *resp)
{
	struct sq *sq = &run->local->sq;
	const struct route *back = &sq->qp->pending.back;
	struct cause cause = sq->scratch;

	if (!route_carries(back, &resp->run))
		explain_route(sq, back, &resp->run,
			      "the request arrives, but the answer does not: ");
	else
		cause_set(&sq->scratch, "wrong-qpn",
			  "%s is connected to qp %#x, and sends its answers there",
			  qp_name(run->responder.connection->qp).text, resp->hdr.dest_qpn);
	completer_note_drop(sq, resp->hdr.psn, CAUSE_RESPONSE_DROPPED);
	sq->scratch = cause;
	return (struct copy_result){};
}

static inline struct copy_result deliver_response(struct local_run *run,
						  const struct response *resp)
{
	struct sq *sq = &run->local->sq;

	if (!route_carries(&sq->qp->pending.back, &resp->run) ||
	    unlikely(resp->hdr.dest_qpn != sq->qpn))
		return lose_response(run, resp);
	return completer_receive(sq, resp);
}

static __cold struct copy_result deliver_traced_response(struct local_run *run,
							 const struct response *resp)
{
	struct sq *sq = &run->local->sq;
	struct spans part_payload, rest_payload;
	struct copy_result result = {};
	struct response rest = *resp;
	struct cause cause = sq->scratch;

	while (rest.packets && !result.err) {
		struct response part = rest;
		bool is_lost = false;
		u32 packets = sq->trace->response_received(sq, &rest, &is_lost);

		run_keep_first(&part.run, packets, &part_payload);
		if (is_lost) {
			completer_note_drop(sq, part.hdr.psn, CAUSE_RESPONSE_DROPPED);
			sq->scratch = cause;
		} else {
			result = deliver_response(run, &part);
		}
		run_skip(&rest.run, packets, &rest_payload);
	}
	return result;
}

static struct copy_result respond(struct responder *responder, const struct response *resp)
{
	struct local_run *run = run_of_responder(responder);
	struct sq *sq = &run->local->sq;
	struct pending_counters *pending = &sq->qp->pending;
	struct copy_result result = unlikely(sq->watched) ? deliver_traced_response(run, resp) :
							    deliver_response(run, resp);

	if (likely(!result.err)) {
		pending_add(pending, PENDING_BACK_PACKETS, resp->packets);
		pending_add(pending, PENDING_BACK_BYTES,
			    resp->hdr.operation == OPERATION_ACK ? ack_bytes(sq, resp->packets) :
								   run_bytes(sq, &resp->run));
	}
	return result;
}

static void completing(struct responder *responder)
{
	struct local_run *run = run_of_responder(responder);

	if (run->is_signaled)
		sq_completion_follows(&run->local->sq);
}

static const struct responder_ops responder_ops = { respond, completing, rendezvous_check_room,
						    NULL };

/* See sq_completion_follows(). Nobody waits for a thread that is halted. */
static __cold bool must_wait_for_peer(const struct sq *sq, const struct qp *peer, s32 tid)
{
	if (tid == load_relaxed(&sq->thread->tid))
		return false;
	for (int i = 0; i < SPINS; i++) {
		if (load_acquire(&peer->completing) != tid)
			return false;
		cpu_relax();
	}
	return sq->times_busy < TRIES_BEFORE_ASKING || !thread_is_halted(tid);
}

struct verdict bad_payload(struct sq *sq, struct copy_result result)
{
	if (result.err == -EAGAIN)
		return VERDICT(VERDICT_AGAIN, 0);
	if (result.err == -EBUSY)
		return VERDICT(VERDICT_BUSY, 0);
	copy_explain(&sq->scratch, result, sq->node);
	return VERDICT(VERDICT_BAD_PAYLOAD, 0);
}

static inline struct verdict meet_responder(struct local_run *run, const struct request *req)
{
	struct connection *connection = run->responder.connection;
	struct verdict verdict = connection_check(&run->responder, req);
	struct sq *sq = &run->local->sq;

	if (failed(verdict))
		return verdict;
	if (qp_is_reliable(sq->qp) &&
	    !route_cache_set_reply(&sq->route, sq->thread, sq->qp, &connection->reply_net)) {
		connection->epoch = 0;
		return VERDICT(VERDICT_BUSY, 0);
	}
	if (sq->qp->pending.out.hops)
		process_note_traffic(connection->qp->owner);
	return verdict;
}

static inline struct verdict deliver_request(struct local_run *run, const struct request *req)
{
	struct responder *responder = &run->responder;
	struct sq *sq = &run->local->sq;
	struct verdict verdict;
	s32 tid;

	if (unlikely(req->hdr.dest_qpn == IB_QPN_GSI) && req->hdr.service == IB_SERVICE_UD)
		return datagram_to_gsi(sq, req, responder->port);
	if (!connection_is_current(responder)) {
		verdict = meet_responder(run, req);
		if (failed(verdict))
			return verdict;
	}

	run->is_signaled = sq_wqe(sq, sq->next - 1)->signaled && req->hdr.last;
	if (req->hdr.operation == OPERATION_SEND || unlikely(req->hdr.has_immediate)) {
		store_relaxed(&run->local->own_word, &sq->qp->completing);
		store_relaxed(&run->local->peers_word, &responder->connection->qp->completing);
		tid = load_acquire(&responder->connection->qp->completing);
		if (unlikely(tid) && must_wait_for_peer(sq, responder->connection->qp, tid))
			return VERDICT(VERDICT_BUSY, 0);
	} else if (req->hdr.operation == OPERATION_WRITE && run->is_signaled &&
		   req->payload->length <= ORDERED_WRITE_BYTES) {
		sq_completion_follows(sq);
	}

	verdict = responder_receive(responder, req);
	return unlikely(verdict.kind == VERDICT_BAD_PAYLOAD) ? bad_payload(sq, responder->fault) :
							       verdict;
}

static bool flush(struct sq *sq)
{
	struct local_run *run = run_of_sq(sq);

	if (likely(!responder_has_deferred(&run->responder)))
		return false;
	if (run->deferred.num_writes)
		sq_completion_follows(sq);
	responder_flush(&run->responder);
	return true;
}

static __cold bool take_fresh_route(struct local_run *run)
{
	struct local_sq *local = run->local;

	local->connection.epoch = 0;
	local->progress.moved = 0;
	if (local->sq.qp->type == QP_DCI && !local->dc)
		local->dc = calloc(1, sizeof(*local->dc));
	local->sq.route.is_fresh = local->sq.qp->type == QP_DCI && !local->dc;
	return !local->sq.route.is_fresh;
}

/* To a group, to another machine, or to both. */
static __noinline struct verdict send_beyond(struct sq *sq, const struct request *req, bool is_lost)
{
	const struct route *route = &sq->qp->pending.out;
	struct verdict verdict = verdict_ok();

	if (route_is_never_taken(route))
		return explain_route(sq, route, &req->run, "");
	if (sq->route.is_multicast)
		verdict = datagram_multicast(sq, req, is_lost);
	if (failed(verdict) || !route->is_remote)
		return verdict;
	if (!route_carries(route, &req->run))
		return explain_route(sq, route, &req->run, "");
	return sq->remote->send(sq, req, is_lost);
}

static __flatten struct verdict send_request(struct sq *sq, const struct request *req, bool is_lost)
{
	struct local_run *run = run_of_sq(sq);
	struct pending_counters *pending = &sq->qp->pending;
	struct verdict verdict = VERDICT(VERDICT_DROP, 0);

	if (unlikely(sq->route.is_fresh) && !take_fresh_route(run))
		return VERDICT(VERDICT_BUSY, 0);
	if (unlikely(sq->route.is_multicast | pending->out.is_remote))
		return send_beyond(sq, req, is_lost);

	if (!route_carries(&pending->out, &req->run)) {
		verdict = is_lost ? verdict : explain_route(sq, &pending->out, &req->run, "");
	} else if (likely(!is_lost)) {
		run->responder.port = port_at(pending->out.last);
		run->responder.dc = run->local->dc;
		run->responder.counts = &pending->total[PENDING_WRITES];
		run->deferred.may_batch = !sq->watched;
		verdict = deliver_request(run, req);
		if (failed(verdict) && verdict.kind != VERDICT_DROP)
			return verdict;
		fast_path_note(run->local, req);
	}
	pending_add(pending, PENDING_OUT_PACKETS, req->packets);
	pending_add(pending, PENDING_OUT_BYTES, run_bytes(sq, &req->run));
	if (unlikely(run->rendezvous.has_matched))
		rendezvous_finish(run);
	return verdict;
}

static __noinline u64 run_queue(struct local_sq *local, struct thread_slot *thread)
{
	struct local_run run;
	u64 deadline;

	run.carrier = (struct carrier){ send_request, flush };
	run.local = local;
	run.responder.ops = &responder_ops;
	run.responder.thread = thread;
	run.responder.connection = &local->connection;
	run.responder.progress = &local->progress;
	run.responder.deferred = &run.deferred;
	run.responder.rendezvous = &run.rendezvous;
	run.responder.cause = &local->sq.scratch;
	run.rendezvous.has_matched = false;
	deferred_init(&run.deferred);

	deadline = sq_run(&local->sq, thread, &run.carrier);
	if (unlikely(local->dc) && local->sq.unacked == local->sq.tail)
		responder_close_dc(thread, local->dc);
	return deadline;
}

u64 local_sq_run(struct local_sq *local, struct thread_slot *thread)
{
	if (local->fast_path.is_armed && fast_path_run(local, thread))
		return NEVER;
	return run_queue(local, thread);
}

void local_sq_destroy(struct local_sq *local)
{
	if (local->dc) {
		struct thread_slot *thread = section_enter();

		responder_close_dc(thread, local->dc);
		section_leave(thread);
	}
	free(local->dc);
	local->dc = NULL;
	sq_destroy(&local->sq);
}
