/*
 * A carrier that has a wire, in memory. It builds and parses real packets, and loses, repeats and
 * reorders them as it is told, or by random(). Its two ends share nothing but those packets.
 */
#pragma once

#include "carrier/local_run.h"
#include "carrier/packets.h"
#include "transport/requester/completer.h"
#include "transport/responder/connection.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

/* A packet is overtaken by no more than this many. */
#define WIRE_REORDER_DEPTH 4

struct wire_end {
	struct wire *wire;
	struct carrier carrier;
	struct sq sq;

	struct responder responder;
	struct connection connection;
	struct progress progress;
	struct deferred deferred;
	struct cause cause;
	u64 counts[REQUEST_COUNTS];
};

struct in_flight {
	struct list link;
	struct wire_end *to;
	struct wire_packet packet;
};

struct wire {
	struct wire_end ends[2];
	struct list packets;
	/* Each happens to one packet in so many; or never, for 0. */
	u32 lose, repeat, reorder;
	/* If it is set, it sees each packet leave, and says how many copies arrive. */
	int (*copies)(const struct headers *hdr);
	u32 mishaps;
};

static inline bool wire_has_mishap(struct wire *wire, u32 one_in)
{
	bool happens = one_in && !(random() % one_in);

	wire->mishaps += happens;
	return happens;
}

static inline void wire_put(struct wire_end *to, const struct wire_packet *packet)
{
	struct in_flight *flight = malloc(sizeof(*flight));
	struct list *packets = &to->wire->packets, *before = packets;

	assert_non_null(flight);
	flight->to = to;
	flight->packet = *packet;
	if (wire_has_mishap(to->wire, to->wire->reorder))
		for (long i = random() % WIRE_REORDER_DEPTH; i >= 0 && before->prev != packets; i--)
			before = before->prev;
	list_add_tail(before, &flight->link);
}

static inline int wire_copies(struct wire *wire, const struct wire_packet *packet)
{
	struct parsed_packet parsed;
	struct run run;

	if (!wire->copies)
		return wire_has_mishap(wire, wire->lose) ? 0 :
							   1 + wire_has_mishap(wire, wire->repeat);
	assert_int_equal(run_from_packet(&run, &parsed, packet), 0);
	return wire->copies(&run.hdr);
}

static inline struct copy_result wire_transmit(struct wire_end *from, struct thread_slot *thread,
					       const struct run *run)
{
	struct wire *wire = from->wire;
	struct copy_result result = {};
	struct wire_packet packet;

	for (u32 i = 0; i < run->packets && !result.err; i++) {
		result = run_to_packet(thread, run, i, &packet);
		for (int n = result.err ? 0 : wire_copies(wire, &packet); n; n--)
			wire_put(&wire->ends[from == wire->ends], &packet);
	}
	return result;
}

static inline struct verdict wire_send(struct sq *sq, const struct request *req, bool is_lost)
{
	struct wire_end *end = container_of(sq, struct wire_end, sq);
	struct copy_result result = wire_transmit(end, sq->thread, &req->run);

	return result.err ? bad_payload(sq, result) : verdict_ok();
}

static inline bool wire_flush(struct sq *sq)
{
	return false;
}

static inline struct copy_result wire_respond(struct responder *responder,
					      const struct response *resp)
{
	struct run run = resp->run;

	if (run.hdr.operation == OPERATION_ACK)
		run.packets = 1;
	return wire_transmit(container_of(responder, struct wire_end, responder), responder->thread,
			     &run);
}

static inline void wire_attach(struct wire *wire, struct wire_end *end, const struct qp *qp)
{
	static const struct responder_ops ops = { .respond = wire_respond };

	*end = (struct wire_end){
		.wire = wire,
		.carrier = { wire_send, wire_flush },
		.sq = { .node = qp->node, .qpn = qp->number },
		.responder = { .ops = &ops,
			       .port = node_port(node_at(qp->node), 1),
			       .connection = &end->connection,
			       .progress = &end->progress,
			       .deferred = &end->deferred,
			       .counts = end->counts,
			       .cause = &end->cause },
	};
}

static inline void wire_init(struct wire *wire, const struct qp *a, const struct qp *b)
{
	*wire = (struct wire){};
	list_init(&wire->packets);
	wire_attach(wire, &wire->ends[0], a);
	wire_attach(wire, &wire->ends[1], b);
}

static inline struct in_flight *wire_first(struct wire *wire)
{
	return list_empty(&wire->packets) ?
		       NULL :
		       container_of(wire->packets.next, struct in_flight, link);
}

/* Whether the next packet is a request for @end, which then comes back to back with the last. */
static inline bool wire_has_more_for(struct wire_end *end)
{
	struct in_flight *next = wire_first(end->wire);
	struct parsed_packet parsed;
	struct run run;

	return next && next->to == end && !run_from_packet(&run, &parsed, &next->packet) &&
	       run.hdr.operation < OPERATION_ACK;
}

static inline void wire_take_request(struct wire_end *end, const struct run *run)
{
	struct request req = { .run = *run, .more = wire_has_more_for(end) };
	struct responder *responder = &end->responder;
	struct verdict verdict;

	do {
		memory_begin(responder->thread);
		verdict = responder_connect(responder, &req);
		if (!failed(verdict))
			verdict = responder_receive(responder, &req);
	} while (verdict.kind == VERDICT_AGAIN);
	assert_true(verdict.kind == VERDICT_OK || verdict.kind == VERDICT_DROP);
	if (!req.more && responder_has_deferred(responder))
		responder_flush(responder);
}

/* Delivers the next packet. Returns false if there is none. Both queues must have been run. */
static inline bool wire_deliver(struct wire *wire, struct thread_slot *thread)
{
	struct in_flight *flight = wire_first(wire);
	struct response resp = {};
	struct parsed_packet parsed;

	if (!flight)
		return false;
	list_del(&flight->link);
	assert_int_equal(run_from_packet(&resp.run, &parsed, &flight->packet), 0);
	flight->to->responder.thread = thread;
	if (resp.hdr.operation < OPERATION_ACK) {
		wire_take_request(flight->to, &resp.run);
	} else {
		memory_begin(thread);
		assert_int_equal(completer_receive(&flight->to->sq, &resp).err, 0);
	}
	free(flight);
	return true;
}

static inline void wire_destroy(struct wire *wire)
{
	assert_null(wire_first(wire));
	sq_destroy(&wire->ends[0].sq);
	sq_destroy(&wire->ends[1].sq);
}
