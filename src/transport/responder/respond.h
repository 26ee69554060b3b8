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

static inline struct copy_result copy_payload(struct responder *responder, const struct spans *to,
					      const struct spans *from)
{
	if (unlikely(responder->ops->copy))
		return responder->ops->copy(responder, to, from);
	return copy_spans(responder->thread, to, from, &responder->progress->moved);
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
	const struct connection *connection = responder->connection;

	*resp = connection->ack;
	resp->hdr.psn = psn & IB_PSN_MASK;
	resp->hdr.msn = connection->state->msn;
	resp->packets = 1;
}

/* Acknowledges all that has been executed, in answer to so many requests. */
static inline void respond_ack(struct responder *responder, u32 requests)
{
	struct connection *connection = responder->connection;

	connection->ack.hdr.psn = (responder->sequence - 1) & IB_PSN_MASK;
	connection->ack.hdr.msn = connection->state->msn;
	connection->ack.packets = requests;
	responder->ops->respond(responder, &connection->ack);
}

/* The reason is in responder->cause. */
__cold void respond_nak(struct responder *responder, u32 psn, u8 syndrome);

/* The same for a NAK that fails the responder too. @consumed says that a completion has told of it.
 */
__cold void responder_refuse(struct responder *responder, u32 psn, u8 syndrome, bool consumed);

/* Asks for the requests from @psn on again, which is nobody's fault. */
__cold void respond_again(struct responder *responder, u32 psn, bool is_busy);

/* R_Key validation. A request for no bytes needs no key. */
static inline bool check_rkey(struct responder *responder, enum operation operation,
			      struct sge range, struct spans *where)
{
	static const struct key_purpose purposes[] = {
		[OPERATION_WRITE] = { IBV_ACCESS_REMOTE_WRITE, "the write" },
		[OPERATION_READ] = { IBV_ACCESS_REMOTE_READ, "the read" },
		[OPERATION_COMPARE_SWAP] = { IBV_ACCESS_REMOTE_ATOMIC, "the atomic" },
		[OPERATION_FETCH_ADD] = { IBV_ACCESS_REMOTE_ATOMIC, "the atomic" },
	};
	const struct connection *connection = responder->connection;

	where->count = !!range.length;
	where->length = where->span[0].length = range.length;
	return !range.length || key_resolve(connection->qp, connection->pd, &purposes[operation],
					    &range, where->span, responder->cause);
}

/*
 * The verdict on a copy that has failed. The responder's own memory is at its end @own, and a fault
 * there is answered with a NAK of @syndrome.
 */
__cold struct verdict copy_verdict(struct responder *responder, struct copy_result result,
				   enum copy_end own, u8 syndrome);
