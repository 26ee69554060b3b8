/*
 * Short messages on an RC connection that has just worked.
 *
 * Most of a request's checks are about the connection, and give the same answer until the fabric
 * or one of the two QPs changes. So what they found is kept, and a message then pays only for its
 * own: the PSN, the keys and the receive. Only what will succeed goes this way. Anything else is
 * left untouched for the requester and the responder, which say what is wrong with it.
 */
#pragma once

#include "shm/process.h"
#include "transport/request.h"

struct way;

struct express {
	/* While the epoch stands, no record has been removed, and so the pointers are good. */
	u64 epoch;
	struct target target;
	const struct process *owner; /* the responder's */
	struct cq *cq;		     /* for its receives */
	struct completion arrival;   /* all but what differs from one send to the next */
	u32 most_sent;		     /* bytes that fit in that completion */
	u32 most_copied;	     /* bytes of a write or a read */
	u32 access;
};

/* For a request that has succeeded the long way. */
void express_open(struct way *way, const struct request *req, const struct target *target);

/* Returns whether the request has been executed and answered. */
bool express_attempt(struct way *way, struct request *req);

/* The steps of that, for a burst of writes. */

/* Whether the connection is still as it was found. It comes before memory_copy(). */
bool express_begin(struct way *way, struct request *req);
/* Finds both ends of a write or a read. @local is in this process. */
bool express_resolve(const struct way *way, const struct request *req, struct span *local,
		     struct span *remote);
/* Counts a request of @length bytes, on both sides and on the wire. */
void express_count(struct way *way, struct request *req, u32 length);
