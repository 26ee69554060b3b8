/*
 * A process's mailbox: the quick way for a request that has no data, and for its reply.
 *
 * The caller spins for a moment, and then waits on the socket. A reply that is too late, or that
 * has a descriptor, goes there. So the socket alone wakes callers, and tells of the daemon's death.
 */
#pragma once

#include "ipc/message.h"

enum mailbox_state {
	MAILBOX_EMPTY,
	MAILBOX_POSTED,
	MAILBOX_TAKEN,
	MAILBOX_ANSWERED,
};

/* The caller has it while it is empty or answered, and the daemon in between. */
struct mailbox {
	u32 state;
	struct rpc_request request;
	struct reply reply;
};

/* Or-ed into the state by either side. */
#define MAILBOX_BY_SOCKET BIT(2)

/* The caller's side, for one thread at a time. */
void mailbox_post(struct mailbox *mailbox, const struct rpc_request *request);
/* Returns false if the reply comes by the socket. */
bool mailbox_await(struct mailbox *mailbox, struct reply *reply);

/* The daemon's side. Returns false if there is no request. */
bool mailbox_take(struct mailbox *mailbox, struct rpc_request *request);
/* Returns false if the reply must be sent by the socket, as it must when @reply is NULL. */
bool mailbox_answer(struct mailbox *mailbox, const struct reply *reply);
