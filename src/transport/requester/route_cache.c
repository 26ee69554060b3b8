#include "transport/requester/route_cache.h"

static const u8 services[QP_TYPES] = {
	[QP_RC] = IB_SERVICE_RC,       [QP_UC] = IB_SERVICE_UC,	 [QP_UD] = IB_SERVICE_UD,
	[QP_XRC_INI] = IB_SERVICE_XRC, [QP_DCI] = IB_SERVICE_DC,
};

static void find_route_back(const struct route_cache *cache, struct pending_counters *pending)
{
	struct route *back = &pending->back;

	if (cache->layer->find_route(back, port_at(pending->out.last), &cache->reply,
				     cache->hdr.pkey) &&
	    back->last != port_id(cache->from))
		back->end = ROUTE_NOT_REQUESTER;
}

static void find_routes(struct route_cache *cache, struct qp *qp)
{
	struct pending_counters *pending = &qp->pending;

	cache->reply = net_header_of_reply(&cache->net);
	if (cache->layer->find_route(&pending->out, cache->from, &cache->net, cache->hdr.pkey) &&
	    qp_is_reliable(qp))
		find_route_back(cache, pending);
}

/* What was sent so far went the old way, so it is counted first. */
bool route_cache_fill(struct route_cache *cache, struct thread_slot *thread, struct qp *qp,
		      const struct path *av)
{
	if (!lock_try(thread, &qp->pending.lock, RANK_COUNTERS))
		return false;
	pending_counters_fold(&qp->pending);

	cache->fabric_generation = load_acquire(&fabric()->generation);
	cache->attr_generation = load_acquire(&qp->attr_generation);
	cache->av = *av;
	cache->from = port_at(qp->path.port);
	cache->layer = link_layer_of(cache->from);
	cache->layer->address(&cache->net, cache->from, &cache->av);
	cache->overhead = cache->layer->overhead(&cache->net);
	cache->is_multicast = qp->type == QP_UD && cache->layer->is_multicast(&cache->net.dst);
	cache->mtu = qp->type == QP_UD ? cache->from->mtu : qp->mtu;
	cache->hdr = (struct headers){
		.service = services[qp->type],
		.first = true,
		.last = true,
		.migrated = load_relaxed(&qp->migration) == IBV_MIG_MIGRATED,
		.ack_request = qp_is_reliable(qp),
		.pkey = port_pkey(cache->from, qp->path.pkey_index),
		.dest_qpn = qp->dest_qpn,
		.source_qpn = qp->number,
	};
	find_routes(cache, qp);
	cache->is_fresh = true;

	lock_release(&qp->pending.lock);
	return true;
}

bool route_cache_set_reply(struct route_cache *cache, struct thread_slot *thread, struct qp *qp,
			   const struct net_header *reply)
{
	if (likely(!memcmp(reply, &cache->reply, sizeof(*reply))))
		return true;
	if (!lock_try(thread, &qp->pending.lock, RANK_COUNTERS))
		return false;
	pending_counters_fold(&qp->pending);
	cache->reply = *reply;
	find_route_back(cache, &qp->pending);
	lock_release(&qp->pending.lock);
	return true;
}

const struct port *route_cache_peer(const struct route_cache *cache, const struct qp *qp)
{
	const struct route *route = &qp->pending.out;

	if (!cache->layer)
		return NULL;
	return route->end == ROUTE_ARRIVED ? port_at(route->last) : cache->layer->owner(&route->to);
}
