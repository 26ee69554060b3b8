/* The managed switches and the cables between them, packed so that a search stays in the cache. */
#pragma once

#include "net/fabric.h"

#define UNREACHABLE UINT16_MAX

struct edge {
	u16 to;
	u8 port;
	bool up;
};

struct vertex {
	struct node *node;
	/*
	 * The first cable to each neighbour, in the neighbours' order; then the second; and so on.
	 */
	struct edge *edges;
	unsigned int num_edges;
	/* End ports are numbered along the cabling, whether their links are up or not. */
	u32 first_end_port, num_end_ports;
};

struct graph {
	struct vertex *vertices;
	unsigned int num_vertices;
	bool degraded; /* a cable's link is down */
	struct edge *edges;
	u16 *queue;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): @it is declared here. */
#define for_each_edge(it, vertex)                                                           \
	for (const struct edge *it = (vertex)->edges, *it##_end = it + (vertex)->num_edges; \
	     it < it##_end; it++)
/* NOLINTEND(bugprone-macro-parentheses) */

int graph_build(struct graph *graph);
void graph_free(struct graph *graph);

enum graph_view {
	ALL_CABLES,
	LIVE_LINKS
};

/*
 * Fills @hops with each vertex's distance from the nearest of the first @sources vertices in
 * graph->queue. Returns how many it reached; they are then in the queue, nearest first.
 */
unsigned int graph_measure(struct graph *graph, unsigned int sources, enum graph_view view,
			   u16 *hops);
