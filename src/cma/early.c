/*
 * Connection requests that come just before their listener.
 *
 * perftest and qperf tell their client to connect, and only then listen. On a cluster the server
 * has a core of its own, and wins that race. Here it may be waiting for one, so such a request is
 * held for a moment, as if the fabric had been slow.
 */
#include "cma/private.h"
#include "mad/timer.h"

#include <stdlib.h>

#define MOST_HELD 1024

struct early {
	struct list link;
	struct mad_timer timer;
	struct cm_peer from;
	struct umad_packet mad;
};

static LIST(held);
static unsigned int num_held;

static void forget(struct early *early)
{
	mad_timer_cancel(&early->timer);
	list_del(&early->link);
	num_held--;
	free(early);
}

static void deliver(struct mad_timer *timer, u64 now)
{
	struct early *early = container_of(timer, struct early, timer);

	cm_receive(cma_cm_of(port_node(port_at(early->from.port))), &early->from, &early->mad);
	forget(early);
}

static bool is_awaited(const struct cm_peer *from, const struct umad_packet *request)
{
	return cma_has_listener(port_node(port_at(from->port))->host,
				cm_get(request, CM_REQ_SERVICE_ID));
}

/* Its sender has given up, or has sent it again. */
static void forget_overtaken(const struct cm_peer *from, const struct umad_packet *mad)
{
	list_for_each_safe(struct early, early, &held, link)
		if (early->from.port == from->port && early->from.lid == from->lid &&
		    cm_get(&early->mad, CM_LOCAL_ID) == cm_get(mad, CM_LOCAL_ID))
			forget(early);
}

bool cma_hold_if_early(const struct cm_peer *from, const struct umad_packet *mad)
{
	struct early *early;

	forget_overtaken(from, mad);
	if (be16_to_cpu(mad->mad_hdr.attr_id) != UMAD_CM_ATTR_REQ || num_held == MOST_HELD ||
	    is_awaited(from, mad))
		return false;
	early = malloc(sizeof(*early));
	if (!early)
		return false;

	*early = (struct early){ .from = *from, .mad = *mad };
	list_add_tail(&held, &early->link);
	num_held++;
	mad_timer_init(&early->timer, deliver);
	mad_timer_set(&early->timer, clock_now() + CMA_LISTENER_GRACE_NS);
	return true;
}

void cma_release_early(void)
{
	list_for_each(struct early, early, &held, link)
		if (is_awaited(&early->from, &early->mad))
			mad_timer_set(&early->timer, 0);
}
