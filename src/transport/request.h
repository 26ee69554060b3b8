/*
 * All that the two ends of a connection share: requests, and responses.
 *
 *   WQE - requester - request -> carrier -> responder - receive queue, memory, CQE
 *             ^                                 |
 *             +-- completer <---- response -----+
 *
 * Either is a run of packets of one message. The local carrier passes a whole message as one run,
 * whose payload is still where the program has it. A wire passes one packet at a time.
 */
#pragma once

#include "base/cause.h"
#include "mem/spans.h"
#include "wire/atomic.h"

#define RUN_FIELDS                                                                     \
	const struct net_header *net;                                                  \
	struct headers hdr; /* @first is of its first packet, and @last of its last */ \
	u32 packets;                                                                   \
	u32 mtu; /* the payload of each packet but the last, in bytes */               \
	const struct spans *payload

struct run {
	RUN_FIELDS;
};

struct request {
	union {
		struct run run;
		struct {
			RUN_FIELDS;
		};
	};

	/* What no wire would tell. All may be left zero. */
	bool more;	     /* another request comes right behind it */
	bool is_new;	     /* it has not been sent before */
	bool may_pass_reads; /* it is executed before the reads ahead of it fetch their data */
	bool unsequenced;    /* an adapter has made it by itself, and it uses up no PSN */
	u8 injected_nak;     /* the responder refuses it with this syndrome, for this cause */
	const struct cause *injected_cause;

	/* DC's headers, which are not public. Each message has a connection of its own. */
	u64 dc_key;
	u32 dc_connection, dc_first_psn;
	struct atomic_masks masks; /* nor are a masked atomic's. Set for atomics alone */
};

struct response {
	union {
		struct run run; /* an ACK's @packets is how many requests it answers */
		struct {
			RUN_FIELDS;
		};
	};

	/* What no wire would tell, again. */
	const struct cause *cause; /* of a NAK */
	bool uses_no_retry; /* a sequence NAK for requests that arrived, but must come again */
	bool is_busy;	    /* and not at once */
};

/* Leaves the first @packets of a run. Its payload is then in @room, where it may be already. */
static inline void run_keep_first(struct run *run, u32 packets, struct spans *room)
{
	spans_slice(room, run->payload, 0, (u64)packets * run->mtu);
	run->payload = room;
	run->hdr.last &= packets == run->packets;
	run->packets = packets;
}

/* Leaves all but those. */
static inline void run_skip(struct run *run, u32 packets, struct spans *room)
{
	spans_slice(room, run->payload, (u64)packets * run->mtu, UINT64_MAX);
	run->payload = room;
	run->hdr.first &= !packets;
	run->hdr.psn = ib_psn_add(run->hdr.psn, packets);
	run->packets -= packets;
}

/* Every packet of a message but the last is exactly one MTU long, by the receiver's measure. */
static inline bool run_fits_mtu(const struct run *run, u32 mtu)
{
	if (run->packets == 1 && run->hdr.last)
		return run->payload->length <= mtu;
	return run->mtu == mtu;
}

enum verdict_kind {
	VERDICT_OK,
	/* Nothing has happened, and no retry is used up. Only the local carrier can say these. */
	VERDICT_AGAIN,	     /* something changed underfoot: start again, at once */
	VERDICT_BUSY,	     /* another process has a lock: try soon */
	VERDICT_BAD_PAYLOAD, /* the requester's memory cannot be read */

	VERDICT_DROP,
	VERDICT_NAK,   /* @code is the syndrome, of an RNR NAK too */
	VERDICT_ERROR, /* of the requester's own: @code is an enum ibv_wc_status */
};

/* What becomes of a step. One that fails has left its reason in a struct cause. */
struct verdict {
	u8 kind;
	u8 code;
};

#define VERDICT(kind, code) ((struct verdict){ kind, code })

static inline struct verdict verdict_ok(void)
{
	return VERDICT(VERDICT_OK, 0);
}

static inline bool failed(struct verdict verdict)
{
	return unlikely(verdict.kind != VERDICT_OK);
}

/* These take the rule and the reason that `ibweave explain` prints. */
#define because(cause, verdict, ...) (cause_set(cause, __VA_ARGS__), verdict)
#define drop(cause, ...) because(cause, VERDICT(VERDICT_DROP, 0), __VA_ARGS__)
#define nak(cause, syndrome, ...) because(cause, VERDICT(VERDICT_NAK, syndrome), __VA_ARGS__)
#define local_error(cause, status, ...) because(cause, VERDICT(VERDICT_ERROR, status), __VA_ARGS__)
