/* The UDP carrier's side of a send queue. Requests for this machine still take the local carrier.
 */
#pragma once

#include "carrier/local.h"
#include "carrier/udp/lane.h"
#include "carrier/udp/window.h"

struct udp_sq {
	struct remote_carrier carrier;
	struct local_sq *local;
	struct lane *lane;
	struct window window;
	u32 reset_generation;
	u64 refusal_time; /* of the lane's latest that it has seen */
	bool has_window;
	bool is_waiting; /* for a response, and is counted so in its lane */
};

/* For a queue whose node and number are set. Returns NULL without memory. */
struct udp_sq *udp_sq_create(struct local_sq *local);
/* @udp may be NULL. */
void udp_sq_destroy(struct udp_sq *udp);

/* In place of local_sq_run(). */
u64 udp_sq_run(struct udp_sq *udp, struct thread_slot *thread);

/* For a response from the peer of @qp. The caller holds the queue's lock, and then runs it. */
void udp_sq_respond(struct udp_sq *udp, struct thread_slot *thread, struct qp *qp,
		    const struct response *resp);
