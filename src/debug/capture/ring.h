/*
 * The ring between everyone who sends packets and one `ibweave capture`.
 *
 * A writer draws a ticket, which names a slot and a lap, claims the slot and fills it. It holds no
 * lock, so one that is killed or stopped cannot hold up the others. The reader waits a while for
 * such a ticket and then passes it over. The slot stays out of use until its writer comes back, if
 * ever, and that writer then draws again: nothing is torn and nothing lost.
 */
#pragma once

#include "base/clock.h"
#include "wire/packet.h"

#define CAPTURE_SLOTS 4096
/* How long the reader waits for a writer, and a writer for a reader that makes no progress. */
#define CAPTURE_READER_PATIENCE_NS (50 * NS_PER_MS)
#define CAPTURE_WRITER_PATIENCE_NS NS_PER_S

struct capture_slot {
	u64 state;
	u64 time; /* CLOCK_REALTIME */
	struct wire_packet packet;
} __cacheline;

/* It starts as all zeros. */
struct capture_ring {
	/* The writers'. */
	u64 head __cacheline;
	u64 dropped;
	u64 stalled; /* one more than the tail at which a writer last gave up waiting */

	/* The reader's. */
	u64 tail __cacheline;
	u64 waiting_since;

	struct capture_slot slots[CAPTURE_SLOTS];
};

/*
 * With @may_wait, a writer leaves the last slots to those that may not, and waits for room for as
 * long as the reader makes progress. A packet that finds no room is counted as dropped.
 */
void capture_ring_post(struct capture_ring *ring, const struct wire_packet *packet, bool may_wait);

/*
 * Copies out the next packet. Returns -ENOENT if there is none, and -EAGAIN if its writer has not
 * finished. @now is monotonic.
 */
int capture_ring_take(struct capture_ring *ring, struct wire_packet *packet, u64 *time, u64 now);

/* The reader has gone: nobody waits for it any more. */
static inline void capture_ring_close(struct capture_ring *ring)
{
	store_relaxed(&ring->stalled, load_relaxed(&ring->tail) + 1);
}
