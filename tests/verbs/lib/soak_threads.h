/* What the threads of a threaded worker share. Each posts to every QP and the SRQ, and polls. */
#pragma once

#include "soak_session.h"

#include <pthread.h>

/* More than the library has thread slots. */
#define MOST_THREADS 24
#define THREADED_WORKERS (WORKERS - PLAIN_WORKERS)
#define SRQ_DEPTH 32
#define MOST_MESSAGES (1 << 20)

/* The window has a slot for each thread of each peer. The outbox has two: to write, and to read. */
#define WINDOW_BYTES ((size_t)THREADED_WORKERS * MOST_THREADS * SLOT_BYTES)

struct shared_link {
	enum link_state state;
	struct session session;
	struct ibv_qp *qp;
	bool has_last_receive;
	_Atomic bool has_failed;
	_Atomic uint32_t messages;
	_Atomic uint64_t arrived[MOST_MESSAGES / 64];
	/* A thread has one send, or one write and its read, outstanding on each QP. */
	struct batch {
		_Atomic uint32_t outstanding; /* a bit for each request */
		uint64_t key;
		bool is_send;
	} batches[MOST_THREADS];
};

extern struct threaded {
	/*
	 * All threads hold this at once, so it keeps none from another inside the library. The
	 * first thread takes it for itself only to change a link's state.
	 */
	pthread_rwlock_t lock;
	struct shared_link links[THREADED_WORKERS];
	struct ibv_srq *srq;
	struct ibv_mr *inbox, *outbox, *window;
} threaded;

/* A verb may fail only if the device has died. Returns whether it worked. */
#define works(condition) \
	((condition) || (must(board->seats[me.index].device_is_dead && #condition), false))

void traffic_fill_srq(void);
/* These need the lock, and return whether there was anything to do. */
bool traffic_post(int thread, uint64_t *random);
bool traffic_poll(void);
