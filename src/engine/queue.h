/* What this process keeps for one of its CQs, QPs or SRQs. */
#pragma once

#include "base/list.h"
#include "base/mutex.h"
#include "base/sys.h"
#include "carrier/udp/sq.h"
#include "engine/tracepoints.h"
#include "ipc/message.h"

enum queue_type {
	QUEUE_CQ,
	QUEUE_QP,
	QUEUE_SRQ
};

/* Pages of the program's heap that are mapped from the arena. */
struct shared_ring {
	u64 address, size;
	u64 aside;	  /* where the pages that were there have gone, if they are pinned; or 0 */
	u64 alias;	  /* or a second mapping of them, if they are shared memory */
	arena_ref memory; /* 0 if there are none */
	bool may_have_gone; /* they are in a umem, which a program may unmap before the queue ends
			     */
};

struct queue {
	struct list link;
	u32 handle, node, number, file;
	enum queue_type type;
	bool is_devx; /* libibverbs has no object for it */
	struct shared_ring ring;
	u64 doorbell;	  /* a QP's send record; a CQ's, if it has a channel; else 0 */
	u32 doorbell_key; /* 0 unless DevX made it: see engine/devx_memory.h */

	/* It is watched until a hook sees it used: the program may ring its doorbell itself. */
	struct uar *uar; /* if it has a doorbell */
	struct list on_uar;
	bool hooked;

	u8 reported_full; /* see engine/posting.c */

	/* libmlx5's functions, which our hooks call. */
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	void (*wr_start)(struct ibv_qp_ex *qp);
	int (*wr_complete)(struct ibv_qp_ex *qp);
	void (*wr_abort)(struct ibv_qp_ex *qp);

	/* A QP's. */
	struct list paused;
	const void *poster; /* the thread that has the LEVEL_POST lock; or NULL */
	struct mutex sq_lock;
	u64 deadline;
	struct udp_sq *udp; /* NULL unless the network is real */
	struct local_sq local;
	struct sq_debug debug;
};

/* HANDLE_LIMIT entries, mapped by queues_init(). */
extern struct queue **queues_by_handle;

/* NULL for a queue that is not this process's own, as after fork(). */
static inline struct queue *queue_of(u32 handle)
{
	return likely(handle < HANDLE_LIMIT) ? load_acquire(&queues_by_handle[handle]) : NULL;
}

/* Whoever walks or changes the list of queues, or the watched ones, holds this. */
extern struct mutex queues_mutex;
extern struct list all_queues;

static inline void queues_lock(void)
{
	mutex_lock(&queues_mutex, LEVEL_QUEUES);
}

static inline bool queues_trylock(void)
{
	return mutex_trylock(&queues_mutex, LEVEL_QUEUES);
}

static inline void queues_unlock(void)
{
	mutex_unlock(&queues_mutex, LEVEL_QUEUES);
}
