/* What a responder remembers from one packet to the next. It is in the QP's shared record. */
#pragma once

#include "wire/ib.h"

#define RESPONDER_RESOURCES 16U
#define SEQUENCE_BITS 48

/* A QP has one peer, whose send queue one thread runs at a time. So this needs no lock. */
struct responder_state {
	/*
	 * The expected PSN, counted on past its 24 bits. Above it is the QP's reset generation, so
	 * that a peer which was stopped across a reset cannot advance it.
	 */
	u64 sequence;
	u64 first_sequence; /* what the program set it to */
	u32 msn;
	u32 established;
	bool nak_sent; /* what is out of sequence gets no other, until the expected PSN comes */

	/* A message of which the first packets have come, and the last has not. */
	bool in_message;
	u8 operation;
	u32 offset;
	u32 rkey, length;
	u64 address;

	/* The buffer that such a message has taken. Under its receive queue's lock. */
	struct reservation {
		u16 held;
		u16 index; /* of the receive; or of the tag, if @is_tag */
		u32 srq;
		bool is_tag;
		u8 tag_event;
		u8 tag_header[16];
	} reserved;

	/* The latest reads and atomics, for their duplicates. */
	u32 num_resources;
	struct resource {
		u32 psn, packets; /* no packets for an atomic */
		u64 atomic_original;
	} resources[RESPONDER_RESOURCES];
};

static inline u32 responder_expected_psn(const struct responder_state *state)
{
	return load_relaxed(&state->sequence) & IB_PSN_MASK;
}

static inline void responder_expect_psn(struct responder_state *state, u32 reset_generation,
					u32 psn)
{
	state->first_sequence = (u64)reset_generation << SEQUENCE_BITS | (psn & IB_PSN_MASK);
	store_release(&state->sequence, state->first_sequence);
}

static inline void responder_reset(struct responder_state *state, u32 reset_generation)
{
	responder_expect_psn(state, reset_generation, 0);
	state->msn = state->established = state->num_resources = state->reserved.held = 0;
	state->nak_sent = state->in_message = false;
}
