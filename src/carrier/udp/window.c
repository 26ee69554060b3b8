#include "carrier/udp/window.h"

#include "wire/ib.h"

#define LEAST_PACKETS 16U
#define FIRST_PACKETS 64
#define LEAST_PROBE_NS (150 * NS_PER_US)
#define MOST_PROBES 12

void window_init(struct window *window, u32 psn)
{
	*window = (struct window){
		.size = FIRST_PACKETS,
		.threshold = UINT32_MAX,
		.unacked_psn = psn,
		.next_psn = psn,
	};
}

static bool is_before(u32 psn, u32 other)
{
	return ib_psn_distance(psn, other) - 1 < IB_PSN_WINDOW;
}

void window_sent(struct window *window, u32 psn, u32 end_psn, bool is_rnr)
{
	if (unlikely(is_before(psn, window->next_psn))) {
		window->size = window->threshold = max(window->size / 2, LEAST_PACKETS);
		window->has_gone_back |= !is_rnr;
		window->timed_since = window->probe_at = 0;
	} else if (!window->timed_since) {
		window->timed_psn = end_psn;
		window->timed_since = clock_now();
	}
	window->next_psn = end_psn;
}

/* A peer that has been waiting for a core says little about the next round trip. */
static void take_sample(struct window *window)
{
	u64 sample = clock_now() - window->timed_since, old = window->round_trip;

	window->round_trip = old ? (7 * old + min(sample, 4 * old)) / 8 : sample;
	window->timed_since = 0;
}

void window_acknowledged(struct window *window, u32 psn, u32 most)
{
	u32 packets = ib_psn_distance(window->unacked_psn, psn);

	window->is_answered = true;
	if (!packets)
		return;
	window->unacked_psn = psn;
	window->is_lossy |= window->has_gone_back;
	window->probe_at = window->probes = 0;
	if (window->timed_since && !is_before(psn, window->timed_psn))
		take_sample(window);

	window->growth += packets;
	if (window->size < window->threshold) {
		window->size += packets;
		window->growth = 0;
	} else if (window->growth >= window->size) {
		window->size += LEAST_PACKETS / 4;
		window->growth = 0;
	}
	window->size = min(window->size, max(most, LEAST_PACKETS));
}

u64 window_probe_time(struct window *window)
{
	if (likely(!window->is_lossy) || window->probes == MOST_PROBES)
		return NEVER;
	if (!window->probe_at)
		window->probe_at = clock_now() +
				   (max(3 * window->round_trip, LEAST_PROBE_NS) << window->probes);
	return window->probe_at;
}

void window_probed(struct window *window)
{
	window->probes++;
	window->probe_at = 0;
}
