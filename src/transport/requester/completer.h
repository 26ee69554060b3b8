/*
 * The completer: takes responses, and decides what becomes of each WQE. All retries are here: it
 * goes back to the oldest unacknowledged packet on a sequence NAK, an RNR NAK or a timeout.
 */
#pragma once

#include "mem/copy.h"
#include "transport/requester/sq.h"

/*
 * For a response that has reached the queue's QP. If its data could not be read, the result says
 * why, and nothing has changed.
 */
struct copy_result completer_receive(struct sq *sq, const struct response *resp);

/* The request or the response with @psn was dropped, for the reason in sq->scratch. */
__cold void completer_note_drop(struct sq *sq, u32 psn, int what);

/* The oldest unacknowledged WQE is over. */
void completer_finish(struct sq *sq, enum ibv_wc_status status);
/* It has been sent, and nothing will answer it. */
void completer_finish_unreliable(struct sq *sq);
/* It has failed, and takes the QP with it. */
__cold void completer_fail(struct sq *sq, enum ibv_wc_status status, const struct cause *cause);

/* Goes back to the oldest unacknowledged packet. That uses no retry, and the timer runs on. */
void completer_resend(struct sq *sq);

u64 completer_timeout_ns(const struct sq *sq);
__cold bool completer_time_out(struct sq *sq);

/* Returns whether the wait for a response has run out. */
static inline bool completer_check_timer(struct sq *sq)
{
	return unlikely(sq->ack_deadline) && completer_time_out(sq);
}

/* The queue is about to rest. Returns until when it waits for a response, or NEVER. */
u64 completer_arm_timer(struct sq *sq);
