/* Reading a lane's socket. Nothing that comes from it is trusted. */
#pragma once

#include "carrier/udp/lane.h"
#include "debug/failure.h"
#include "objects/qp.h"
#include "transport/responder/responder.h"

/* One thread's turn at a lane. The caller sets the first part, and zeroes the rest. */
struct reception {
	struct thread_slot *thread;
	struct lane *lane;
	/*
	 * Gives a response to a send queue of this process. Without it, or if it returns false,
	 * the response is left as missed.
	 */
	bool (*respond)(struct thread_slot *thread, struct qp *qp, const struct response *resp);
	bool is_polling; /* so the thread may well reply next, or else will be back at once */

	u32 datagrams;

	/* The ACK that the last requests have earned, which a later one may replace. */
	bool owes_ack, ack_may_wait;
	struct net_header ack_net;
	struct headers ack;
};

/* Takes a lock as a claim at once, so that there is no instruction at which a stop would keep it.
 */
static inline bool lock_try_claim(struct thread_slot *thread, struct lock *lock,
				  enum lock_rank rank)
{
	thread->held[rank] = (char *)lock - arena_base;
	if (likely(compare_exchange(&lock->word, 0, thread->id | LOCK_CLAIMED)))
		return true;
	if (!lock_try(thread, lock, rank))
		return false;
	lock_make_stealable(lock);
	return true;
}

enum reception_end {
	RECEIVED_ALL,
	RECEIVED_SOME,	 /* more may be waiting */
	RECEIVED_NOTHING /* another thread is reading, and will look again */
};

/* Reads one batch. With @insists, it takes the place of a reader that is halted. */
enum reception_end udp_receive(struct reception *reception, bool insists);

/* Takes what one recvmsg() has brought: packets of @segment bytes, of which the last may be short.
 */
void udp_take_datagram(struct reception *reception, const struct net_header *net, const u8 *bytes,
		       u32 length, u32 segment);

/* respond.c. For a run whose packets have passed their ICRCs. */
void udp_take_request(struct reception *reception, const struct run *run, bool asks_for_ack);
void udp_send_owed_ack(struct reception *reception, bool may_hold);

/* response.c. The same. */
void udp_take_response(struct reception *reception, const struct run *run);

/* arrival.c. Whether a record of this kind is due. A flood of packets gets a few each second. */
bool arrival_is_worth_a_record(const struct lane *lane, enum arrival kind);
/* @qp may be NULL. */
__cold void arrival_record(const struct lane *lane, const struct qp *qp, enum failure_kind kind,
			   const struct net_header *net, const char *outcome,
			   const struct cause *cause);
/* Counts a packet that no QP takes, and may leave a record of it. */
__cold void arrival_drop(const struct lane *lane, enum arrival kind, const struct net_header *net,
			 const struct cause *cause);
