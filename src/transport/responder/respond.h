/* What the responder's files share: moving on, and answering. */
#pragma once

#include "transport/keys.h"
#include "transport/qp_error.h"
#include "transport/responder/connection.h"

static inline u32 expected_psn(const struct responder *responder)
{
	return responder->sequence & IB_PSN_MASK;
}

static inline void count_requests(struct responder *responder, enum request_count kind, u32 n)
{
	store_relaxed(&responder->counts[kind], responder->counts[kind] + n);
}

__cold void responder_establish(struct connection *connection);

/* @packets have been executed, and have ended so many messages. */
static inline void responder_advance(struct responder *responder, u32 packets, u32 messages)
{
	struct responder_state *state = responder->connection->state;
	u64 next = responder->sequence + packets;

	if (likely(compare_exchange(&state->sequence, responder->sequence, next))) {
		state->msn += messages;
		state->nak_sent = false;
		if (unlikely(!state->established))
			responder_establish(responder->connection);
	}
	responder->sequence = next;
}

static inline void response_init(struct response *resp, const struct responder *responder, u32 psn)
{
	static const struct spans nothing;
	const struct connection *connection = responder->connection;

	resp->net = &connection->reply_net;
	resp->hdr = connection->reply;
	resp->hdr.psn = psn & IB_PSN_MASK;
	resp->hdr.msn = connection->state->msn;
	resp->packets = 1;
	resp->mtu = connection->mtu;
	resp->payload = &nothing;
	resp->cause = NULL;
	resp->uses_no_retry = false;
}

/* Acknowledges all that has been executed, in answer to so many requests. */
static inline void respond_ack(struct responder *responder, u32 requests)
{
	struct response resp;

	response_init(&resp, responder, expected_psn(responder) - 1);
	resp.packets = requests;
	responder->ops->respond(responder, &resp);
}

/* The reason is in responder->cause. */
__cold void respond_nak(struct responder *responder, u32 psn, u8 syndrome);

/* The same for a NAK that fails the responder too. @consumed says that a completion has told of it.
 */
__cold void responder_refuse(struct responder *responder, u32 psn, u8 syndrome, bool consumed);

/* R_Key validation. A request for no bytes needs no key. */
static inline bool check_rkey(struct responder *responder, enum operation operation,
			      struct sge range, struct spans *where)
{
	static const struct {
		u32 access;
		const char *what;
	} uses[] = {
		[OPERATION_WRITE] = { IBV_ACCESS_REMOTE_WRITE, "the write" },
		[OPERATION_READ] = { IBV_ACCESS_REMOTE_READ, "the read" },
		[OPERATION_COMPARE_SWAP] = { IBV_ACCESS_REMOTE_ATOMIC, "the atomic" },
		[OPERATION_FETCH_ADD] = { IBV_ACCESS_REMOTE_ATOMIC, "the atomic" },
	};
	const struct connection *connection = responder->connection;
	struct key_use use = key_use_of(connection->qp, connection->pd, uses[operation].access,
					uses[operation].what);
	struct span span = {};

	if (range.length && unlikely(!key_resolve(&use, range, &span, responder->cause)))
		return false;
	spans_of_span(where, span);
	return true;
}

/*
 * The verdict on a copy that has failed. The responder's own memory is at its end @own, and a fault
 * there is answered with a NAK of @syndrome.
 */
__cold struct verdict copy_verdict(struct responder *responder, struct copy_result result,
				   enum copy_end own, u8 syndrome);
