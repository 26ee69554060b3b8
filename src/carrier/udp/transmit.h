/*
 * From runs to packets on a socket. Each thread slot gathers them, so that one sendmmsg() takes
 * several datagrams, and UDP_SEGMENT cuts each of those into packets.
 */
#pragma once

#include "carrier/udp/lane.h"
#include "mem/copy.h"

/* The payload and the packets that fit one datagram. A list of spans has no more entries. */
#define BURST_BYTES (60 << 10)
#define BURST_PACKETS 60U

static inline u32 burst_packets(u32 mtu)
{
	return min(BURST_BYTES / max(mtu, 1U), BURST_PACKETS);
}

/*
 * Adds a run of at most one burst. Its last packet asks for an ACK if the run does. If the payload
 * cannot be read, nothing is added. What the kernel will not take is lost, as on a wire.
 */
struct copy_result transmit_run(struct thread_slot *thread, struct lane *lane,
				const struct run *run);
/* The same for the ACK that the lane holds, if any. */
void transmit_held_ack(struct thread_slot *thread, struct lane *lane);

/* Sends what has been added. It must come before the thread leaves its section. */
void transmit_flush(struct thread_slot *thread);

/* For a fork's child: what other threads had added is the parent's to send. */
void transmit_forget(void);

/* The bytes of a run's frames, as port counters see them. */
u64 run_frame_bytes(const struct run *run);
