/*
 * The local carrier: between processes of one machine, the posting thread plays both adapters.
 *
 * It hands a whole message to the responder as one run, and the response to the completer, before
 * the call that sent it returns. The payload is copied once, from where it is to where it belongs.
 */
#pragma once

#include "mem/key_cache.h"
#include "transport/requester/sq.h"
#include "transport/responder/responder.h"

/* What has passed every check of the connection, and so would again (carrier/fast_path.c). */
struct fast_path {
	bool is_armed;			/* the last request was of a kind that it takes */
	u32 longest[WQE_FETCH_ADD + 1]; /* of each operation */
	u64 times_checked;		/* the connection's, then */
	struct key_cache local, remote;
	u32 revocations; /* when those were filled */
	u64 times_taken;
};

/* A send queue, and what its carrier keeps of the far end. */
struct local_sq {
	struct sq sq;
	struct connection connection;
	struct progress progress;
	struct fast_path fast_path;
	const s32 *own_word, *peers_word; /* of the last send, for local_sq_prefetch() */
	struct dc_connection *dc;	  /* of a DCI, once it has sent */
};

/*
 * For a send that is about to be posted. It reads the peer's word that orders replies, and writes
 * its own (sq_completion_follows()); the other core has had both since. The records may have gone.
 */
static inline void local_sq_prefetch(const struct local_sq *local)
{
	const s32 *own = load_relaxed(&local->own_word);

	if (!own)
		return;
	__builtin_prefetch(load_relaxed(&local->peers_word));
#if defined(__x86_64__) && !defined(__CHECKER__)
	__asm__("prefetchw (%0)" : : "r"(own));
#endif
}

/* Runs the queue as far as it goes. Returns when to run it again, or NEVER. */
u64 local_sq_run(struct local_sq *local, struct thread_slot *thread);

/* Not from within a section. */
void local_sq_destroy(struct local_sq *local);
