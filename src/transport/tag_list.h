/* A tag-matching SRQ's list of tagged buffers. */
#pragma once

#include "mlx5/wqe.h"
#include "shm/slot.h"
#include "transport/request.h"

/* The most that a rendezvous request may carry, with its two headers. */
#define TAGS_MAX_RENDEZVOUS_BYTES 64

static inline struct tag *tags_of(const struct srq *srq)
{
	return arena_at(srq->tags, srq->num_tags * sizeof(struct tag));
}

/* Adds to the list of the QP's SRQ, deletes from it, or synchronises it; and completes that. */
struct verdict tag_list_operate(struct thread_slot *thread, const struct qp *qp,
				const struct wqe *wqe, struct cause *cause);

/* The buffer that takes a message, or NULL. Under the queue's lock. */
struct tag *tag_list_match(const struct srq *srq, u64 wanted);
