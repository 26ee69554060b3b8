/* What the local carrier's files share. */
#pragma once

#include "carrier/local.h"
#include "transport/responder/deferred.h"
#include "transport/responder/tags.h"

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

/* The bytes of a run's packets, as port counters see them. */
static inline u64 wire_bytes(const struct sq *sq, const struct run *run)
{
	return (u64)run->packets * sq->route.overhead + extended_header_bytes(&run->hdr, run->packets) +
	       align_up(run->payload->length, 4);
}

/* The verdict on a payload that could not be read. */
__cold struct verdict bad_payload(struct sq *sq, struct copy_result result);

/* datagram.c. Nobody need be listening to a multicast. */
struct verdict datagram_multicast(struct sq *sq, const struct request *req, bool is_lost);
/* For a datagram that has reached @port. */
struct verdict datagram_to_gsi(struct sq *sq, const struct request *req, const struct port *port);

/* rendezvous.c. The FIN cannot wait for a receive, so the request that would lead to it does. */
struct verdict rendezvous_check_room(struct responder *responder);
/* Follows the request that has matched, and its completion. */
void rendezvous_finish(struct local_run *run);
