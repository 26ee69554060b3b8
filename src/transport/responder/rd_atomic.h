/* Reads and atomics: the requests that take a responder resource, and whose data goes back. */
#pragma once

#include "transport/responder/responder.h"

/* For a request that is in sequence, and whose operation the QP allows. */
struct verdict rd_atomic_execute(struct responder *responder, const struct request *req);

/* For a duplicate. A read is made again; an atomic must not be. */
struct verdict rd_atomic_replay(struct responder *responder, const struct request *req);

/* Sends the deferred responses. Returns false if one could not be. */
bool rd_atomic_flush(struct responder *responder);

/*
 * For a fast path, which has checked the request and answers it itself. The first says that a read
 * has been served. The second executes an atomic on a word in a view, unless it returns false.
 */
void rd_atomic_note_read(struct responder *responder, u32 length);
bool rd_atomic_execute_at(struct responder *responder, const struct request *req, void *word,
			  u64 *original);
