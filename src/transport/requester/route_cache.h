/* The route from a QP to its destination and back, remembered until something changes. */
#pragma once

#include "mlx5/wqe.h"
#include "shm/slot.h"

/* The routes themselves are in the QP's pending counters, where the daemon needs them. */
struct route_cache {
	/* What it was found for. */
	u32 fabric_generation, attr_generation;
	struct path av;

	const struct link_layer *layer;
	const struct port *from;
	struct net_header net, reply;
	struct headers hdr; /* all that a QP's requests have in common */
	u32 overhead;	    /* the link layer's, for each packet */
	u8 mtu;
	bool is_multicast;
	bool is_fresh; /* for the carrier to clear, when it has dropped what it knew of the old one
			*/
};

bool route_cache_fill(struct route_cache *cache, struct thread_slot *thread, struct qp *qp,
		      const struct path *av);

/*
 * Answers are taken to retrace the request, until the responder's own header for them is known.
 * Returns false if the daemon has a lock that it needs.
 */
bool route_cache_set_reply(struct route_cache *cache, struct thread_slot *thread, struct qp *qp,
			   const struct net_header *reply);

static inline bool route_cache_is_current(const struct route_cache *cache, const struct qp *qp)
{
	return cache->fabric_generation == load_acquire(&fabric()->generation) &&
	       cache->attr_generation == load_acquire(&qp->attr_generation);
}

/* Returns false if the daemon has a lock that it needs. */
static inline bool route_cache_update(struct route_cache *cache, struct thread_slot *thread,
				      struct qp *qp, const struct wqe *wqe)
{
	bool is_current = route_cache_is_current(cache, qp);

	if (likely(qp->type != QP_UD && qp->type != QP_DCI))
		return likely(is_current) || route_cache_fill(cache, thread, qp, &qp->path.av);

	if ((!is_current || !path_equal(&cache->av, &wqe->av)) &&
	    !route_cache_fill(cache, thread, qp, &wqe->av))
		return false;
	cache->hdr.dest_qpn = wqe->dest_qpn;
	cache->hdr.qkey = wqe->qkey & IB_QKEY_CONTROLLED ? qp->qkey : wqe->qkey;
	return true;
}

/* The port that a QP's latest request was for, whether or not it got there; or NULL. */
const struct port *route_cache_peer(const struct route_cache *cache, const struct qp *qp);
