/* A picture of the fabric that this process has mapped, for Graphviz. */
#pragma once

#include "fabric/route.h"

#include <stdio.h>

/* Beyond this many adapters, the hosts of one switch become one box. */
#define GRAPH_MAX_SINGLE_HOSTS 40

struct graph_options {
	bool all_hosts;
	const u64 *sent;	   /* bytes, by port id */
	const char *period;	   /* over which they were sent */
	const struct route *route; /* or NULL */
	const struct port *from, *to;
};

/* Returns 0 or -ENOMEM. */
int graph_write(FILE *out, const struct graph_options *options);
