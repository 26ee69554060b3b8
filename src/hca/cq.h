/* Completion queues. */
#pragma once

#include "hca/events.h"
#include "objects/cq.h"

struct hca_cq {
	struct hca_object object;
	struct cq *cq;
	struct ring *ring;
	u32 vector;
	struct moderation *moderation;
	u64 (*forget_events)(struct cq *cq);
};

struct hca_cq_buffer {
	u64 address;
	u32 entries; /* it has room for the next power of two above this */
	u32 entry_bytes;
};

struct hca_cq_attr {
	struct hca_event_target events;
	struct hca_cq_buffer buffer;
	u64 doorbell;
	u32 vector;
	u32 uar; /* the id of its UAR page, or 0 */
	bool ignore_overrun, timestamps;
	bool is_collapsed; /* every completion goes in the first entry */
	/* A completion channel, CQ_SUBSCRIBERS or 0; and what drops a CQ's unread events from it.
	 */
	u32 channel;
	u64 (*forget_events)(struct cq *cq);
};

int hca_create_cq(struct hca_cmd *cmd, const struct hca_cq_attr *attr, struct hca_cq **created);
int hca_resize_cq(struct hca_cmd *cmd, struct hca_cq *hcq, const struct hca_cq_buffer *buffer);
int hca_moderate_cq(struct hca_cmd *cmd, struct hca_cq *hcq, u16 count, u16 period_us);
/* Says how many asynchronous events the program has read, and so must acknowledge. */
int hca_destroy_cq(struct hca_cmd *cmd, struct hca_cq *hcq, u32 *async_events);

/* By its number; or NULL. */
struct hca_cq *hca_cq_find(u32 number);

static inline u32 hca_cq_entries(const struct hca_cq *hcq)
{
	return hcq->cq->ring.buffer.nent - 1;
}
