#include "mgmt/sm/graph.h"

#include "mgmt/sm/sm.h"

#include <stdlib.h>
#include <string.h>

static bool is_managed_switch(const struct node *node)
{
	return node && node->type == NODE_SWITCH && node_port(node, 0)->lid &&
	       sm_home(node_port(node, 0));
}

static int compare_keys(const void *a, const void *b)
{
	return (*(const u32 *)a > *(const u32 *)b) - (*(const u32 *)a < *(const u32 *)b);
}

/* @parallel is all zero, and is left so. */
static void add_edges(struct graph *graph, struct vertex *vertex, const u16 *index, u16 *parallel)
{
	u32 keys[UINT8_MAX];

	for_each_port(port, vertex->node) {
		const struct node *neighbour = cabled_switch(port);
		u32 to;

		vertex->num_end_ports += port->peer && !neighbour;
		if (!is_managed_switch(neighbour) || neighbour == vertex->node)
			continue;
		to = index[node_id(neighbour)];
		keys[vertex->num_edges++] = (u32)parallel[to]++ << 24 | to << 8 | port->num;
	}
	qsort(keys, vertex->num_edges, sizeof(*keys), compare_keys);
	for (unsigned int i = 0; i < vertex->num_edges; i++) {
		struct edge *edge = &vertex->edges[i];

		edge->to = keys[i] >> 8;
		edge->port = keys[i];
		edge->up = link_is_up(node_port(vertex->node, edge->port));
		graph->degraded |= !edge->up;
		parallel[edge->to] = 0;
	}
}

int graph_build(struct graph *graph)
{
	u16 *index = calloc(fabric()->num_nodes, sizeof(*index));
	u32 edges = 0, end_ports = 0;

	*graph = (struct graph){
		.vertices = calloc(fabric()->num_nodes, sizeof(*graph->vertices)),
		.edges = calloc(fabric()->num_ports, sizeof(*graph->edges)),
		.queue = calloc(fabric()->num_nodes, sizeof(*graph->queue)),
	};
	if (!index || !graph->vertices || !graph->edges || !graph->queue) {
		free(index);
		graph_free(graph);
		return -ENOMEM;
	}

	for_each_node(node) {
		if (is_managed_switch(node)) {
			index[node_id(node)] = graph->num_vertices;
			graph->vertices[graph->num_vertices++].node = node;
		}
	}
	for (unsigned int i = 0; i < graph->num_vertices; i++) {
		struct vertex *vertex = &graph->vertices[i];

		vertex->edges = graph->edges + edges;
		vertex->first_end_port = end_ports;
		add_edges(graph, vertex, index, graph->queue);
		edges += vertex->num_edges;
		end_ports += vertex->num_end_ports;
	}
	free(index);
	return 0;
}

void graph_free(struct graph *graph)
{
	free(graph->vertices);
	free(graph->edges);
	free(graph->queue);
	*graph = (struct graph){};
}

unsigned int graph_measure(struct graph *graph, unsigned int sources, enum graph_view view,
			   u16 *hops)
{
	unsigned int reached = sources;
	u16 *queue = graph->queue;

	memset(hops, 0xff, graph->num_vertices * sizeof(*hops));
	for (unsigned int i = 0; i < sources; i++)
		hops[queue[i]] = 0;

	for (unsigned int i = 0; i < reached && reached < graph->num_vertices; i++) {
		for_each_edge(edge, &graph->vertices[queue[i]]) {
			if (hops[edge->to] == UNREACHABLE && (edge->up || view == ALL_CABLES)) {
				hops[edge->to] = hops[queue[i]] + 1;
				queue[reached++] = edge->to;
			}
		}
	}
	return reached;
}
