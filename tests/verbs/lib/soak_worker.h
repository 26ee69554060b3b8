/* The parts of a soak worker: its connections, its datagrams, and what they share. */
#pragma once

#include "soak_board.h"

#include <infiniband/verbs.h>

#define SLOT_BYTES (64 << 10)
#define INBOX_DEPTH 16
#define SEND_DEPTH 8
#define INLINE_BYTES 64

/* A wr_id is one of these, a peer, and a serial number. */
enum queue {
	LINK_SEND,
	LINK_RECEIVE,
	DATAGRAM_SEND,
	DATAGRAM_RECEIVE
};

#define WR_ID(queue, peer, serial) ((uint64_t)(queue) << 40 | (uint64_t)(peer) << 32 | (serial))
#define WR_QUEUE(id) ((enum queue)((id) >> 40))
#define WR_PEER(id) ((uint8_t)((id) >> 32))

/* A receive queue, of a QP or shared, and its buffers. */
struct inbox {
	struct ibv_qp *qp;
	struct ibv_srq *srq;
	struct ibv_mr *mr; /* it starts with INBOX_DEPTH slots */
	enum queue queue;
	uint32_t posted, completed;
	uint64_t early; /* a bit for each receive after those, if it has completed */
};

/* Posts a receive for each free slot. */
void inbox_fill(struct inbox *inbox);
/* The buffer of a completion, which must be that of the oldest receive. */
const uint8_t *inbox_take(struct inbox *inbox, const struct ibv_wc *wc);

extern struct worker {
	int index;
	uint64_t random;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel; /* or NULL, if it polls */
	struct ibv_cq *cq;
	struct inbox shared;	/* in use if it has an SRQ */
	struct ibv_mr *counter; /* one word, in which each peer's atomics change one byte */
	struct ibv_qp *datagram_qp;
	struct port_address port;
} me;

/* As many are tiny, or empty, as are large. */
static inline uint32_t length_of(uint64_t key)
{
	return (key >> 32) % (SLOT_BYTES >> key % 5 * 4);
}

/* Fresh zeros, open to every access. */
struct ibv_mr *region_create(size_t size);
/* Handles all that is on the CQ. */
void worker_poll(void);

/* Takes the connection one step on: makes it, posts to it or ends it. Returns whether it did. */
bool link_advance(int peer);
void link_sent(const struct ibv_wc *wc);
void link_received(const struct ibv_wc *wc);
void link_last_receive_reached(const struct ibv_qp *qp);

void datagrams_open(void);
void datagram_send(const struct address *to);
void datagram_sent(const struct ibv_wc *wc);
void datagram_received(const struct ibv_wc *wc);

void threaded_worker_run(void) __attribute__((noreturn));
