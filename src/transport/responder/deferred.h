/*
 * Work that the responder puts off while requests arrive back to back. It lasts only until the
 * carrier calls responder_flush(), which it does before it leaves its read-side section.
 *
 * Reads and atomics wait for their responses, as they do in an adapter: that is when they are in
 * flight. Short writes wait to be copied in one system call, which costs many times what one does.
 * There are never both.
 */
#pragma once

#include "transport/responder/responder.h"

/* Each may take two local entries. */
#define BATCH_WRITES (SLOT_IOVECS / 2)
#define BATCH_INLINE_BYTES 2048
/* Beyond this the copy outweighs the call. */
#define BATCH_MOST_BYTES 4096

/* A read or an atomic that has been accepted. */
struct pending_response {
	u32 psn, msn;
	u8 operation;
	u32 pd;
	struct sge range;
	u64 atomic_original;
};

struct deferred {
	u32 num_responses, num_writes;
	bool owes_ack;	  /* for requests that have passed the last of the responses */
	bool may_batch;	  /* the carrier's to set */
	bool last_failed; /* so the next write goes alone, and finds out why */
	struct pending_response responses[RESPONDER_RESOURCES];

	/* The writes have been checked, but the connection has yet to advance past them. */
	u32 packets;
	u32 space, revocations;
	struct batched_write {
		u64 source, target;
		u32 length, packets;
	} writes[BATCH_WRITES];
	/* Inline data is in the requester's copy of the WQE, which the next one replaces. */
	u32 staged;
	u8 stage[BATCH_INLINE_BYTES];
};

static inline void deferred_init(struct deferred *deferred)
{
	deferred->num_responses = deferred->num_writes = deferred->packets = 0;
	deferred->owes_ack = deferred->last_failed = false;
}

static inline bool responder_has_deferred(const struct responder *responder)
{
	const struct deferred *deferred = responder->deferred;

	return deferred && (deferred->num_responses | deferred->num_writes);
}

/* Does all that has been put off. Returns false if the requests behind it can no longer follow. */
bool responder_flush(struct responder *responder);

/* write_batch.c. Adds a write that has passed its checks, if it can. */
bool write_batch_add(struct responder *responder, const struct request *req,
		     const struct spans *where);
bool write_batch_flush(struct responder *responder);
