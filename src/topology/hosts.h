/* Which adapters make a host, and what it is called. */
#pragma once

#include "topology/topology.h"

struct host_plan {
	struct host *hosts; /* in the order of the topology; first_adapter indexes @adapters */
	const struct topology_node **adapters;
	u32 num_hosts, num_adapters;
};

/* SHARP's engine, which looks like an adapter but is inside a switch. */
bool describes_aggregation_node(const char *description);

/* Returns 0 or -ENOMEM. The plan needs freeing either way. */
int host_plan_make(struct host_plan *plan, const struct topology *t);
void host_plan_free(struct host_plan *plan);

/* Gives the adapters of a host in the fabric their names and device indexes. */
void host_name_adapters(const struct host *host);
