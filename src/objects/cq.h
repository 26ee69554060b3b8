/* The shared record of a completion queue, and its events. */
#pragma once

#include "cq/device.h"
#include "shm/slot.h"

enum cq_arm {
	CQ_DISARMED,
	CQ_ARMED_SOLICITED,
	CQ_ARMED_NEXT
};

/* In @events_begun, once the CQ is being destroyed. */
#define CQ_EVENTS_CLOSED (1ULL << 63)

/* The @channel of a DevX CQ, whose events go to the daemon, for whoever has subscribed to them. */
#define CQ_SUBSCRIBERS UINT32_MAX

struct cq {
	/* The daemon's. */
	u32 number;
	u32 node;
	u32 owner;
	u32 channel; /* a completion channel's file, or 0 */
	u64 user_handle;
	u64 doorbell; /* in the owner's memory: its consumer index, then its request to arm */
	u64 mirror;   /* where the owner copies the ring to (engine/mirror.h); or 0 */
	u32 doorbell_key, mirror_key; /* by DevX: see engine/devx_memory.h */
	u32 uar; /* the id of the page on which it is armed; 0 if that is unknown */
	u16 moderation_count, moderation_us;
	bool ignore_overrun;
	bool timestamps;
	bool is_collapsed;
	u32 overrun; /* set once, by whoever finds the ring full */

	/* Under the lock. */
	struct lock lock __cacheline;
	u32 after_solicited; /* the index that follows the last solicited entry */
	struct cq_device ring;

	/* Anyone's, by atomic operations. */
	u32 arm __cacheline;
	u32 notified; /* entries before this index have had their event */
	u32 moderating;
	u32 mirrored; /* the owner's: the index up to which it has copied */
	/* Writes to the channel. They differ by those of threads that are, or died, in the call. */
	u64 events_begun, events_written;
};
_Static_assert(sizeof(struct cq) <= CQ_RECORD_BYTES, "it fits");

static inline struct cq *cq_find(u32 number)
{
	return record_find(objects()->cqs, CQ_SLOTS, number, sizeof(struct cq));
}

/* After posting an entry: sends the event, if the CQ is armed for it and it is due. */
void cq_notify(struct thread_slot *thread, struct cq *cq, bool solicited);
/* For a mirrored CQ, that only calls its owner, who does this once the program can see the entry.
 */
void cq_notify_shown(struct thread_slot *thread, struct cq *cq, bool solicited);

/* Arms the CQ. Entries that are unread and have had no event fire it at once. */
void cq_arm(struct thread_slot *thread, struct cq *cq, enum cq_arm arm, u32 consumer_index);

/* The moderation period has passed. */
void cq_end_moderation(struct thread_slot *thread, struct cq *cq);

/* Writes an event to the CQ's channel. Returns -EAGAIN if that cannot be done here and now. */
int cq_write_event(struct thread_slot *thread, struct cq *cq);
/* The same; but what this process cannot do, it leaves to the daemon. */
void cq_send_event(struct thread_slot *thread, struct cq *cq);

/* No event is begun after this. Returns whether any may still be on its way into the channel. */
bool cq_close_events(struct cq *cq);
