/*
 * A send queue: a window of WQEs, which the requester sends and the completer retires.
 *
 * Usually a WQE is fetched, sent, acknowledged and completed within the call that rang the
 * doorbell. A missing receive, a lost packet or a lock in another process's hands leaves the queue
 * waiting, with a deadline. Its state is private to its process, and one thread at a time runs it.
 */
#pragma once

#include "base/clock.h"
#include "debug/failure.h"
#include "transport/request.h"
#include "transport/requester/route_cache.h"
#include "transport/requester/wr_ids.h"

#define SQ_WINDOW 64

struct sq;

/* What takes a send queue's requests away. It gives the responses to completer_receive(). */
struct carrier {
	/*
	 * VERDICT_OK says only that the request has left. With @is_lost, it is counted on its way
	 * and never arrives. Whatever else it returns has its reason in sq->scratch.
	 */
	struct verdict (*send)(struct sq *sq, const struct request *req, bool is_lost);
	/* No request comes right behind the last, after all. Returns whether that led to anything.
	 */
	bool (*flush)(struct sq *sq);
};

struct sent_wqe;

/* On a real network: what takes the requests for other machines. */
struct remote_carrier {
	/* How many more of the WQE's packets may leave now, or be asked for by a read. */
	u32 (*pace)(struct sq *sq, const struct sent_wqe *sent);
	struct verdict (*send)(struct sq *sq, const struct request *req, bool is_lost);
};

/* A WQE that has its PSNs, and has not been completed. */
struct sent_wqe {
	u32 psn, packets;
	u32 length;
	u16 index; /* of its first WQEBB */
	u8 opcode, device_opcode;
	u8 status;
	bool signaled;
	bool waits_for_reads; /* IBV_SEND_FENCE */
	bool waits_for_all;   /* it is executed here, or is known to fail */
	u8 data_size;	      /* of what a read or an atomic has brought for its CQE */
	u8 data[CQE_MAX_PAYLOAD];
};

/*
 * Where faults, strict mode and captures attach. They are called only while the fabric is watched.
 * Those that return a time hold the WQE back until then; they are asked again if the queue is run
 * sooner.
 */
struct tracepoints {
	/* The queue is about to run, and has WQEs up to WQEBB @posted. */
	void (*doorbell)(struct sq *sq, u16 posted);
	/* Before each transmission. Returns 0 or a time; or sets the WQE's status, and sq->scratch.
	 */
	u64 (*wqe_fetched)(struct sq *sq, struct sent_wqe *sent, const struct wqe *wqe);
	/*
	 * These return how many of the run's packets share the first one's fate, and set *@is_lost,
	 * with sq->scratch, if that is to be lost. They are asked again about the rest.
	 */
	u32 (*request_sent)(struct sq *sq, struct request *req, bool *is_lost);
	u32 (*response_received)(struct sq *sq, const struct response *resp, bool *is_lost);
	/* Before a WQE that has succeeded is completed. Returns 0 or a time. */
	u64 (*completing)(struct sq *sq, const struct sent_wqe *sent);

	/* Whether a multicast is lost on its way to one member's port. */
	bool (*multicast_is_lost)(struct sq *sq, const struct port *to);
	/* Packets that are not this queue's, but that one of its requests has led to. */
	void (*other_packets)(struct sq *sq, const struct run *run, const struct port *from,
			      const struct port *to);
};

struct sq {
	u32 node, qpn;
	const struct tracepoints *trace;
	const struct remote_carrier *remote; /* or NULL */

	/* For as long as it runs. */
	const struct carrier *carrier;
	struct thread_slot *thread;
	struct qp *qp;
	bool watched;

	u32 reset_generation; /* the QP's, when the rest was begun */
	u16 posted;	      /* the doorbell record, when it was last read */
	u16 fetched;	      /* the WQEBB that follows the window */

	/*
	 * The window, in WQEs that are counted from the start: those from @head on have yet to be
	 * completed, from @unacked on to be acknowledged, and from @next up to @tail to be sent.
	 */
	u16 head, unacked, next, tail;
	u32 acked, sent;	 /* packets of the WQEs at @unacked and @next */
	u32 end_psn;		 /* follows the last packet that was ever sent */
	u8 rd_atomics;		 /* sent and not answered */
	bool is_completing;	 /* the QP's record says so */
	struct sent_wqe *window; /* SQ_WINDOW of them, once one is not enough */
	struct sent_wqe only;

	/* Retries, which any progress gives back. */
	u8 retries, rnr_retries, times_busy;
	bool went_back; /* and nothing has come of it yet */
	u32 times_gone_back;
	u64 ack_deadline, rnr_until, busy_until; /* each 0 if unused */
	u64 held_until;				 /* by a tracepoint, in this run; or NEVER */
	u64 stalls_at; /* when a WQE that is retried for ever is worth a record */

	/* The fate of a run that has yet to leave, once a tracepoint has told it. */
	u32 traced_packets;
	bool traced_as_lost;

	u32 paced_packets; /* what the remote carrier allows of the run that is about to leave */

	/* Of the read response that is being copied. */
	u32 moved_psn;
	u64 moved;

	struct route_cache route;
	struct wr_ids wr_ids;

	/* Why the oldest unacknowledged WQE is getting nowhere. */
	enum {
		CAUSE_NONE,
		CAUSE_OLD, /* of an earlier transmission */
		CAUSE_REQUEST_DROPPED,
		CAUSE_RESPONSE_DROPPED,
	} has_cause;
	u32 cause_psn;
	struct cause cause;
	struct cause scratch; /* the latest reason, for any WQE */
};

/* Whether send queues must call their tracepoints. */
static inline bool sq_is_watched(void)
{
	return fabric_is_watched(WATCHED_CAPTURE | WATCHED_FAULTS);
}

static inline struct sent_wqe *sq_wqe(struct sq *sq, u16 n)
{
	return sq->window ? &sq->window[n % SQ_WINDOW] : &sq->only;
}

/* Where the oldest WQE that has yet to be completed starts. */
static inline u16 sq_first_wqebb(struct sq *sq)
{
	return sq->head == sq->tail ? sq->fetched : sq_wqe(sq, sq->head)->index;
}

/* The unacknowledged WQE that has a PSN; or NULL. */
struct sent_wqe *sq_wqe_with_psn(struct sq *sq, u32 psn);

/* Whether all that it has seen posted is completed. */
static inline bool sq_is_idle(const struct sq *sq)
{
	return sq->head == sq->tail && sq->fetched == sq->posted;
}

/*
 * The peer is about to see a message, and may reply before its completion here has been posted. On
 * hardware the ACK is ahead of any reply, so the QP's record asks the peer to wait for that.
 */
static inline void sq_completion_follows(struct sq *sq)
{
	store_relaxed(&sq->qp->completing, load_relaxed(&sq->thread->tid));
	sq->is_completing = true;
}

/* Completes the WQEs that have been acknowledged, as far as it can. Returns whether there were any.
 */
bool sq_complete(struct sq *sq);

/* Runs the queue as far as it goes. Returns when to run it again, or NEVER. */
u64 sq_run(struct sq *sq, struct thread_slot *thread, const struct carrier *carrier);

/* Another process has a lock that the queue needs. */
__cold void sq_back_off(struct sq *sq);

/* Leaves a failure record about the WQE at WQEBB @index. */
__cold void sq_record(struct sq *sq, u16 index, enum failure_kind kind, const char *outcome,
		      const struct cause *cause);

void sq_destroy(struct sq *sq);
