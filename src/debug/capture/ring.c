#include "debug/capture/ring.h"

#include "base/sys.h"

#define RESERVED_SLOTS (CAPTURE_SLOTS / 2)
#define WRITER_SLEEP_NS (200 * NS_PER_US)

/* A slot's state is one of these, on a lap... */
enum phase {
	FREE,
	WRITING,
	READY,
	PHASES
};
/* ...or, off the laps, with a writer that the reader has passed over, or handed back by it. */
#define PASSED_OVER UINT64_MAX
#define HANDED_BACK (UINT64_MAX - 1)

static u64 state_for(u64 ticket, enum phase phase)
{
	return ticket / CAPTURE_SLOTS * PHASES + phase;
}

/* Once one writer has given up, the others do so at once, until the reader moves again. */
static bool wait_for_reader(struct capture_ring *ring, u64 tail)
{
	struct timespec pause = ns_to_timespec(WRITER_SLEEP_NS);
	u64 deadline = clock_now() + CAPTURE_WRITER_PATIENCE_NS;

	while (load_relaxed(&ring->tail) == tail) {
		if (load_relaxed(&ring->stalled) == tail + 1)
			return false;
		if (clock_now() > deadline)
			store_relaxed(&ring->stalled, tail + 1);
		sys_call(nanosleep, &pause, NULL);
	}
	return true;
}

static bool draw(struct capture_ring *ring, bool may_wait, u64 *ticket)
{
	for (;;) {
		/* Acquire: pairs with the reader's release, once it has freed the slot. */
		u64 tail = load_acquire(&ring->tail);

		*ticket = load_relaxed(&ring->head);
		if (*ticket - tail < CAPTURE_SLOTS - (may_wait ? RESERVED_SLOTS : 0)) {
			if (compare_exchange(&ring->head, *ticket, *ticket + 1))
				return true;
		} else if (load_relaxed(&ring->tail) == tail &&
			   (!may_wait || !wait_for_reader(ring, tail))) {
			return false;
		}
	}
}

static void copy_packet(struct wire_packet *to, const struct wire_packet *from)
{
	u32 length = load_relaxed(&from->length);

	to->length = min(length, IB_PACKET_MAX_BYTES - IB_ICRC_BYTES - IB_VCRC_BYTES);
	to->is_ethernet = from->is_ethernet;
	memcpy(to->bytes, from->bytes, to->length);
}

static bool fill(struct capture_ring *ring, u64 ticket, const struct wire_packet *packet)
{
	struct capture_slot *slot = &ring->slots[ticket % CAPTURE_SLOTS];

	if (!compare_exchange(&slot->state, state_for(ticket, FREE), state_for(ticket, WRITING)))
		return false;
	slot->time = clock_read(CLOCK_REALTIME);
	copy_packet(&slot->packet, packet);
	if (compare_exchange(&slot->state, state_for(ticket, WRITING), state_for(ticket, READY)))
		return true;
	store_release(&slot->state, HANDED_BACK);
	return false;
}

void capture_ring_post(struct capture_ring *ring, const struct wire_packet *packet, bool may_wait)
{
	u64 ticket;

	while (draw(ring, may_wait, &ticket))
		if (fill(ring, ticket, packet))
			return;
	add_relaxed(&ring->dropped, 1);
}

static void advance(struct capture_ring *ring)
{
	ring->waiting_since = 0;
	store_release(&ring->tail, ring->tail + 1);
}

/* For a slot that is not ready. Returns false while its writer still has time. */
static bool try_to_pass(struct capture_ring *ring, struct capture_slot *slot, u64 state, u64 now)
{
	u64 next_lap = state_for(ring->tail + CAPTURE_SLOTS, FREE);

	if (state == HANDED_BACK)
		store_relaxed(&slot->state, next_lap);
	if (state < HANDED_BACK) {
		ring->waiting_since = ring->waiting_since ?: now;
		if (now - ring->waiting_since < CAPTURE_READER_PATIENCE_NS ||
		    !compare_exchange(&slot->state, state,
				      state == state_for(ring->tail, WRITING) ? PASSED_OVER :
										next_lap))
			return false;
	}
	advance(ring);
	return true;
}

int capture_ring_take(struct capture_ring *ring, struct wire_packet *packet, u64 *time, u64 now)
{
	while (ring->tail != load_relaxed(&ring->head)) {
		struct capture_slot *slot = &ring->slots[ring->tail % CAPTURE_SLOTS];
		/* Acquire: pairs with the writer's last change of the state. */
		u64 state = load_acquire(&slot->state);

		if (state != state_for(ring->tail, READY)) {
			if (!try_to_pass(ring, slot, state, now))
				return -EAGAIN;
			continue;
		}
		*time = slot->time;
		copy_packet(packet, &slot->packet);
		store_relaxed(&slot->state, state_for(ring->tail + CAPTURE_SLOTS, FREE));
		advance(ring);
		return 0;
	}
	return -ENOENT;
}
