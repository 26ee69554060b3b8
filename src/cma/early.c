/*
 * Connection requests that come just before their listener.
 *
 * perftest and qperf tell their client to connect, and only then listen. On a cluster the server
 * has a core of its own, and wins that race. Here it may be waiting for one, and for as long as it
 * is, such a request is held, as if the fabric had been slow.
 */
#include "cma/private.h"
#include "cma/runnable.h"

#include <stdlib.h>

#define MOST_HELD 1024
#define LOOK_EVERY_NS NS_PER_MS
/* Well before the request is sent again. */
#define LONGEST_HOLD_NS (2 * NS_PER_S)

struct early {
	struct list link;
	struct cm_peer from;
	struct umad_packet mad;
};

/* A host for which requests are held. */
struct late_host {
	struct list link, held;
	struct mad_timer timer;
	u32 host;
	u64 give_up;
	struct runnable seen;
};

static LIST(late_hosts);
static unsigned int num_held;

static void forget(struct early *early)
{
	list_del(&early->link);
	num_held--;
	free(early);
}

static bool is_awaited(u32 host, const struct umad_packet *request)
{
	return cma_has_listener(host, cm_get(request, CM_REQ_SERVICE_ID));
}

static void look(struct mad_timer *timer, u64 now)
{
	struct late_host *late = container_of(timer, struct late_host, timer);
	bool waits = now < late->give_up && host_waits_for_core(late->host, &late->seen);

	list_for_each_safe(struct early, early, &late->held, link) {
		if (waits && !is_awaited(late->host, &early->mad))
			continue;
		cm_receive(cma_cm_of(port_node(port_at(early->from.port))), &early->from,
			   &early->mad);
		forget(early);
	}
	if (list_empty(&late->held)) {
		list_del(&late->link);
		free(late);
	} else {
		mad_timer_set(timer, now + LOOK_EVERY_NS);
	}
}

static struct late_host *find_late_host(u32 host)
{
	list_for_each(struct late_host, late, &late_hosts, link)
		if (late->host == host)
			return late;
	return NULL;
}

/* Returns NULL unless the host is waiting for a core. */
static struct late_host *add_late_host(u32 host)
{
	struct late_host *late = calloc(1, sizeof(*late));
	u64 now = clock_now();

	if (!late || !host_waits_for_core(host, &late->seen)) {
		free(late);
		return NULL;
	}
	late->host = host;
	late->give_up = now + LONGEST_HOLD_NS;
	list_init(&late->held);
	list_add_tail(&late_hosts, &late->link);
	mad_timer_init(&late->timer, look);
	mad_timer_set(&late->timer, now + LOOK_EVERY_NS);
	return late;
}

/* Its sender has given up, or has sent it again. */
static void forget_overtaken(struct late_host *late, const struct cm_peer *from,
			     const struct umad_packet *mad)
{
	list_for_each_safe(struct early, early, &late->held, link)
		if (early->from.port == from->port && early->from.lid == from->lid &&
		    ib_gid_equal(&early->from.gid, &from->gid) &&
		    cm_get(&early->mad, CM_LOCAL_ID) == cm_get(mad, CM_LOCAL_ID))
			forget(early);
}

bool cma_hold_if_early(const struct cm_peer *from, const struct umad_packet *mad)
{
	u32 host = port_node(port_at(from->port))->host;
	struct late_host *late = find_late_host(host);
	struct early *early;

	if (late)
		forget_overtaken(late, from, mad);
	if (be16_to_cpu(mad->mad_hdr.attr_id) != UMAD_CM_ATTR_REQ || num_held == MOST_HELD ||
	    is_awaited(host, mad))
		return false;
	late = late ?: add_late_host(host);
	early = late ? malloc(sizeof(*early)) : NULL;
	if (!early)
		return false;

	*early = (struct early){ .from = *from, .mad = *mad };
	list_add_tail(&late->held, &early->link);
	num_held++;
	return true;
}
