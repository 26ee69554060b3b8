/*
 * Strict mode: the adapter takes the liberties that the specification allows it, and reports the
 * mistakes which they expose.
 *
 * A WQE is sent only once its process has waited for something since posting it, and is completed
 * only after another wait. A process that waits where we cannot see gets a timer. Without a fence,
 * a request is executed before the reads ahead of it fetch their data.
 */
#pragma once

#include "debug/backlog.h"
#include "transport/requester/sq.h"

#define STRICT_WAITS_TO_EXECUTE 1
#define STRICT_WAITS_TO_COMPLETE 2

/* A send queue's own. */
struct strict {
	struct backlog *backlog;
	u32 unsignaled; /* WQEs since the last signalled one */
	u32 cq_index;	/* past that one's completion */
	u16 last_fetch; /* the latest read or atomic, while @fetching */
	bool fetching;
	bool reported_full;
};

/* Polling in vain for a while is one wait. */
void strict_note_waits(u32 count);

/* The WQE at @index has just been posted. */
void strict_note_wqe(struct strict *strict, struct sq *sq, u16 index);

/* As the tracepoints of the same names. */
u64 strict_wqe_fetched(struct strict *strict, struct sq *sq, const struct wqe *wqe);
u64 strict_completing(struct strict *strict, struct sq *sq, const struct sent_wqe *sent);

/* The program has been told that the queue is full. Returns whether that is reported as a misuse.
 */
bool strict_queue_is_full(struct strict *strict, struct sq *sq);

/* checks.c. Sums up what a WQE will send. Returns 0 if that cannot be read. */
u64 strict_digest(struct thread_slot *thread, const struct spans *buffer);
/* Reports a buffer that has changed, and keys whose memory has. */
void strict_check(struct sq *sq, const struct wqe *wqe, struct posted *posted);

/* fence.c. Reports a WQE that sends what a read ahead of it has yet to bring. */
void strict_check_fence(struct sq *sq, const struct wqe *wqe);
