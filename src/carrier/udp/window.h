/*
 * How much a reliable QP may have on the wire.
 *
 * RoCE counts on a network that loses nothing, and a socket drops what does not fit. So the window
 * is kept as TCP's is: it doubles until a packet is lost, is then halved, and grows slowly again.
 * All of this counts packets, and does no I/O.
 */
#pragma once

#include "base/clock.h"

struct window {
	u32 size, threshold;
	u32 growth; /* packets acknowledged since it last grew */
	u32 unacked_psn, next_psn;

	/* One packet at a time is timed. */
	u32 timed_psn;
	u64 timed_since, round_trip;

	/* When to send again, ahead of the QP's timeout; or 0. */
	u64 probe_at;
	u8 probes; /* since the last progress */
	bool has_gone_back, is_lossy;
	bool is_answered; /* since the start, or the last timeout */
};

void window_init(struct window *window, u32 psn);

/*
 * Packets for an address that nobody has wait for ARP, and meanwhile fill the socket that all the
 * process's QPs send by. So a peer gets one packet until it answers.
 */
static inline u32 window_size(const struct window *window)
{
	return likely(window->is_answered) ? window->size : 1;
}

static inline void window_timed_out(struct window *window)
{
	window->is_answered = false;
}

/* The packets from @psn up to @end_psn are leaving. One that goes back shows a loss, unless
 * @is_rnr. */
void window_sent(struct window *window, u32 psn, u32 end_psn, bool is_rnr);
/* After any response: all before @psn is acknowledged. The window never grows past @most. */
void window_acknowledged(struct window *window, u32 psn, u32 most);

/*
 * A lost NAK, or the loss of a last packet, costs a whole timeout. So a connection that has
 * recovered from a loss sends again after a few round trips of silence. Returns when, or NEVER.
 */
u64 window_probe_time(struct window *window);
void window_probed(struct window *window);
