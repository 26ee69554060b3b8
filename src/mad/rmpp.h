/*
 * RMPP, the protocol that carries a long message as a window of 256-byte segments.
 *
 * These engines do no I/O and read no clock. They take a packet or a time, and say what to send
 * and when they next want to be woken.
 */
#pragma once

#include "base/clock.h"
#include "wire/mad.h"

#define RMPP_WINDOW 64
#define RMPP_ACK_TIMEOUT_MS 2000
#define RMPP_TOTAL_TIMEOUT_NS (40 * NS_PER_S)
#define RMPP_LINGER_NS (10 * NS_PER_S)

enum rmpp_progress {
	RMPP_GOING,
	RMPP_COMPLETE, /* said once, by the step that completes the transfer */
	RMPP_FAILED
};

struct rmpp_step {
	enum rmpp_progress progress;
	bool has_reply;
	union mad reply; /* an ACK, STOP or ABORT for the peer */
};

/* What is wrong with any packet whose RMPP header is active, as an ABORT's status; or 0. */
enum rmpp_status rmpp_check(const union mad *packet);

/* Builds the ACK, STOP or ABORT that answers @packet. */
void rmpp_ack(union mad *reply, const union mad *packet, u32 segment, u32 window);
void rmpp_refuse(union mad *reply, const union mad *packet, enum rmpp_status status);

struct rmpp_sender {
	const u8 *message; /* the caller's, until the transfer ends */
	size_t length;
	u32 segments;
	u32 acked, sent, window; /* segment numbers, which start at 1 */
	u32 retries, retries_left;
	u64 timeout;
	u64 deadline; /* for rmpp_sender_expire() */
};

/* @length covers the class's headers at least. @window is 1 unless the peer has offered more. */
void rmpp_sender_start(struct rmpp_sender *sender, const void *message, size_t length, u32 window,
		       u32 timeout_ms, u32 retries, u64 now);
/* The next segment that the window admits. Call it until it fails, after each of the others. */
bool rmpp_sender_next(struct rmpp_sender *sender, union mad *segment);
/* Takes an ACK, STOP or ABORT that rmpp_check() has passed. */
void rmpp_sender_take(struct rmpp_sender *sender, const union mad *packet, u64 now,
		      struct rmpp_step *step);
/* Goes back to the last segment acknowledged. Returns false once the retries are used up. */
bool rmpp_sender_expire(struct rmpp_sender *sender, u64 now);

struct rmpp_receiver {
	union mad first;
	u8 *message; /* whole once complete, and 256 bytes at least */
	size_t length, capacity;
	u32 received, acked, window;
	u32 last;  /* the last segment's number, once it has been seen */
	u64 early; /* bit N: segment received + 1 + N is here */
	u64 deadline;
};

/* @first is segment 1, which must then be taken like any other. */
void rmpp_receiver_start(struct rmpp_receiver *receiver, const union mad *first, u64 now);
/* Takes a DATA packet that rmpp_check() has passed. */
void rmpp_receiver_take(struct rmpp_receiver *receiver, const union mad *packet, u64 now,
			struct rmpp_step *step);
/* The deadline ends the receiver: it gives up, or has lingered long enough to answer repeats. */
void rmpp_receiver_expire(const struct rmpp_receiver *receiver, struct rmpp_step *step);
/* Frees the message. A complete receiver goes on answering repeats without it. */
void rmpp_receiver_release(struct rmpp_receiver *receiver);

static inline bool rmpp_receiver_complete(const struct rmpp_receiver *receiver)
{
	return receiver->last && receiver->received == receiver->last;
}
