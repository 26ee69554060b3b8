/* What the local carrier's files share. */
#pragma once

#include "carrier/local.h"
#include "transport/responder/deferred.h"
#include "transport/responder/tags.h"

/* A reply waits for the completion of a write only if that write is soon over. */
#define ORDERED_WRITE_BYTES BIT(16)
/* A longer message gains nothing by the fast path. */
#define FAST_PATH_MOST_BYTES BIT(20)

/* One run of a send queue. */
struct local_run {
	struct carrier carrier;
	struct responder responder;
	struct local_sq *local;
	bool is_signaled; /* the request that is being delivered */
	struct rendezvous rendezvous;
	struct deferred deferred;
};

static inline struct local_run *run_of_responder(struct responder *responder)
{
	return container_of(responder, struct local_run, responder);
}

/* The bytes of a message's packets, as port counters see them. */
static inline u64 wire_bytes(const struct sq *sq, const struct headers *hdr, u32 packets,
			     u64 length)
{
	return (u64)packets * sq->route.overhead + extended_header_bytes(hdr, packets) +
	       align_up(length, 4);
}

static inline u64 run_bytes(const struct sq *sq, const struct run *run)
{
	return wire_bytes(sq, &run->hdr, run->packets, run->payload->length);
}

/* The verdict on a payload that could not be read. */
__cold struct verdict bad_payload(struct sq *sq, struct copy_result result);

/* The bytes of an ACK for each of so many requests. */
static inline u64 ack_bytes(const struct sq *sq, u32 requests)
{
	return (u64)requests * (sq->route.overhead + IB_AETH_BYTES);
}

/* fast_path.c. After a request that the responder has taken. */
static inline void fast_path_note(struct local_sq *local, const struct request *req)
{
	struct fast_path *fast = &local->fast_path;
	const struct headers *hdr = &req->hdr;

	if (hdr->operation == OPERATION_SEND || hdr->service != IB_SERVICE_RC ||
	    hdr->has_immediate || !hdr->first || !hdr->last || local->sq.watched)
		return;
	/* A NAK would have left a status, and an answer that was lost would have left the WQE. */
	if (local->sq.unacked != local->sq.tail || sq_wqe(&local->sq, local->sq.tail - 1)->status)
		return;
	if (fast->times_checked != local->connection.times_checked)
		*fast = (struct fast_path){ .times_checked = local->connection.times_checked,
					    .times_taken = fast->times_taken };
	fast->longest[hdr->operation] =
		max(fast->longest[hdr->operation], min(hdr->length, FAST_PATH_MOST_BYTES));
	fast->is_armed = true;
}

/* Returns whether that leaves the queue idle. */
bool fast_path_run(struct local_sq *local, struct thread_slot *thread);

/* datagram.c. Nobody need be listening to a multicast. */
struct verdict datagram_multicast(struct sq *sq, const struct request *req, bool is_lost);
/* For a datagram that has reached @port. */
struct verdict datagram_to_gsi(struct sq *sq, const struct request *req, const struct port *port);

/* rendezvous.c. The FIN cannot wait for a receive, so the request that would lead to it does. */
struct verdict rendezvous_check_room(struct responder *responder);
/* Follows the request that has matched, and its completion. */
void rendezvous_finish(struct local_run *run);
