/*
 * Shortest paths, found once for each destination switch and shared by the LIDs on it.
 *
 * Each switch plans a port for a LID as if every cable worked, by the destination's number modulo
 * the number of equally short ways. Only where that port is not on a shortest live path does it
 * take a detour. So the tables depend on the state of the links and not on its history: a failure
 * moves just the routes that it breaks, and a repair moves them back.
 */
#include "mgmt/sm/routes.h"

#include "mgmt/sm/graph.h"
#include "mgmt/sm/lids.h"
#include "mgmt/sm/sm.h"
#include "net/change.h"
#include "net/ib/forwarding.h"
#include "net/ib/route.h"

#include <stdlib.h>
#include <string.h>

/* A switch's ports, each with as many LIDs as LMC allows. */
#define MAX_TARGETS (256 * 128)

struct target {
	u32 number; /* of the end port */
	u16 lid;
	u8 path_bits;
	u8 last_port;
};

struct router {
	struct graph graph;
	/* By vertex. */
	u16 planned_hops[LFT_ENTRIES], live_hops[LFT_ENTRIES];
	u32 stride[LFT_ENTRIES];
	unsigned int link_ends[2]; /* the vertices, if one link has changed */
				   /* The LIDs being routed, and one switch's ports for them. */
	unsigned int num_targets;
	bool disinherited; /* one has lost its inherited routes just now */
	struct target targets[MAX_TARGETS];
	u8 ports[MAX_TARGETS];
};

static bool inherited[LFT_ENTRIES];

void sm_inherit_routes(const struct port *port)
{
	if (port->lid)
		memset(inherited + port->lid, true, BIT(port->lmc));
}

void sm_unroute(u16 first_lid, unsigned int count)
{
	static const u8 none = LFT_NO_ROUTE;

	memset(inherited + first_lid, false, count);
	for_each_node(node)
		if (node->lft && sm_home(node_port(node, 0)))
			for (unsigned int i = 0; i < count; i++)
				lft_set(node, first_lid + i, &none, 1);
}

static unsigned int queue_leaves(struct graph *graph, unsigned int min_end_ports)
{
	unsigned int leaves = 0;

	for (unsigned int i = 0; i < graph->num_vertices; i++)
		if (graph->vertices[i].num_end_ports >= min_end_ports)
			graph->queue[leaves++] = i;
	return leaves;
}

/* How many switches of the next level a switch is cabled to. */
static unsigned int count_parents(const struct vertex *vertex, const u16 *level, u16 own)
{
	unsigned int parents = 0;
	int last = -1;

	for_each_edge(edge, vertex) {
		if (edge->to <= last)
			break;
		last = edge->to;
		parents += level[edge->to] == own + 1;
	}
	return parents;
}

/*
 * A leaf with N parents sends each of them every Nth destination. A parent must divide by that
 * stride before it takes its own modulus, or it would use one of its ways alone.
 */
static void find_strides(struct router *router)
{
	struct graph *graph = &router->graph;
	u16 *level = router->planned_hops;
	/* One end port does not make a leaf: a spine may have an aggregation node. */
	unsigned int leaves = queue_leaves(graph, 2) ?: queue_leaves(graph, 1);
	unsigned int reached = graph_measure(graph, leaves, ALL_CABLES, level);

	for (unsigned int i = 0; i < graph->num_vertices; i++)
		router->stride[i] = 1;
	for (unsigned int i = 0; i < reached; i++) {
		unsigned int at = graph->queue[i];
		const struct vertex *vertex = &graph->vertices[at];
		u32 stride = router->stride[at] * count_parents(vertex, level, level[at]);

		for_each_edge(edge, vertex)
			if (level[edge->to] == level[at] + 1 && stride < LFT_ENTRIES)
				router->stride[edge->to] = max(router->stride[edge->to], stride);
	}
}

/* Whether the table entries for @target lead from switch @at to switch @destination. */
static bool delivers(const struct node *at, const struct node *destination,
		     const struct target *target)
{
	for (unsigned int hops = 0; at && hops < ROUTE_MAX_HOPS; hops++) {
		u8 num = target->lid <= at->lft_top ? lft_get(at, target->lid) : LFT_NO_ROUTE;

		if (at == destination)
			return num == target->last_port;
		if (!num || num > at->num_ports || !link_is_up(node_port(at, num)))
			return false;
		at = cabled_switch(node_port(at, num));
	}
	return false;
}

static bool keeps_inherited(struct router *router, const struct node *destination,
			    const struct target *target)
{
	const struct graph *graph = &router->graph;

	for (unsigned int i = 0; inherited[target->lid] && i < graph->num_vertices; i++) {
		if (router->live_hops[i] != UNREACHABLE &&
		    !delivers(graph->vertices[i].node, destination, target)) {
			inherited[target->lid] = false;
			router->disinherited = true;
		}
	}
	return inherited[target->lid];
}

static void add_targets(struct router *router, const struct port *last, u32 number)
{
	const struct port *end = last->num ? port_at(last->peer) : last;

	for (unsigned int bits = 0; end->lid && bits < BIT(end->lmc); bits++) {
		struct target target = { number, end->lid + bits, bits, last->num };

		if (!keeps_inherited(router, port_node(last), &target))
			router->targets[router->num_targets++] = target;
	}
}

static void find_targets(struct router *router, unsigned int destination)
{
	const struct vertex *vertex = &router->graph.vertices[destination];
	u32 number = vertex->first_end_port;

	router->num_targets = 0;
	router->disinherited = false;
	add_targets(router, node_port(vertex->node, 0), destination);
	for_each_port(port, vertex->node) {
		if (!port->peer || cabled_switch(port))
			continue;
		if (link_is_up(port))
			add_targets(router, port, number);
		number++;
	}
}

/* The edges that lead one hop nearer. */
static unsigned int find_ways(const struct graph *graph, unsigned int at, const u16 *hops,
			      enum graph_view view, struct edge *ways)
{
	u16 nearer = hops[at] - 1;
	unsigned int count = 0;

	for_each_edge(edge, &graph->vertices[at])
		if (hops[edge->to] == nearer && (edge->up || view == ALL_CABLES))
			ways[count++] = *edge;
	return count;
}

static void choose_ports(struct router *router, unsigned int at)
{
	struct edge planned[UINT8_MAX], live[UINT8_MAX];
	const struct graph *graph = &router->graph;
	unsigned int num_planned = find_ways(graph, at, router->planned_hops, ALL_CABLES, planned);
	unsigned int num_live = 0;
	const u16 *hops = router->live_hops;

	for (unsigned int i = 0; num_planned && i < router->num_targets; i++) {
		const struct target *target = &router->targets[i];
		u32 turn = target->number / router->stride[at] + target->path_bits;
		struct edge way = planned[turn % num_planned];

		if (!way.up || hops[way.to] != hops[at] - 1) {
			num_live = num_live ?: find_ways(graph, at, hops, LIVE_LINKS, live);
			if (num_live)
				way = live[turn / num_planned % num_live];
		}
		router->ports[i] = way.port;
	}
}

static int write_ports(const struct router *router, struct node *node)
{
	const struct target *targets = router->targets;
	unsigned int end;
	int err = 0;

	for (unsigned int start = 0; !err && start < router->num_targets; start = end) {
		for (end = start + 1; end < router->num_targets; end++)
			if (targets[end].lid != targets[end - 1].lid + 1)
				break;
		err = lft_set(node, targets[start].lid, router->ports + start, end - start);
	}
	return err;
}

static int route_at(struct router *router, unsigned int at, unsigned int destination)
{
	if (at == destination)
		for (unsigned int i = 0; i < router->num_targets; i++)
			router->ports[i] = router->targets[i].last_port;
	else if (router->live_hops[at] == UNREACHABLE)
		memset(router->ports, LFT_NO_ROUTE, router->num_targets);
	else
		choose_ports(router, at);
	return write_ports(router, router->graph.vertices[at].node);
}

/* Whether the link that has just changed makes any switch nearer to the destination, or did. */
static bool moves_distances(const struct router *router, const struct port *link)
{
	unsigned int near = router->link_ends[0], far = router->link_ends[1];
	const u16 *hops = router->live_hops;
	struct edge ways[UINT8_MAX];

	if (hops[near] > hops[far]) {
		near = far;
		far = router->link_ends[0];
	}
	if (!link_is_up(link))
		return hops[far] - hops[near] > 1;
	return hops[far] > hops[near] &&
	       find_ways(&router->graph, far, hops, LIVE_LINKS, ways) == 1;
}

static int route_to(struct router *router, unsigned int destination, const struct port *link)
{
	struct graph *graph = &router->graph;
	int err = 0;

	graph->queue[0] = destination;
	graph_measure(graph, 1, ALL_CABLES, router->planned_hops);
	if (graph->degraded)
		graph_measure(graph, 1, LIVE_LINKS, router->live_hops);
	else
		memcpy(router->live_hops, router->planned_hops, graph->num_vertices * sizeof(u16));
	find_targets(router, destination);

	if (link && !router->disinherited && !moves_distances(router, link))
		return route_at(router, router->link_ends[0], destination) ?:
			       route_at(router, router->link_ends[1], destination);
	for (unsigned int at = 0; !err && at < graph->num_vertices; at++)
		err = route_at(router, at, destination);
	return err;
}

/* Returns false if either end is not in the graph. */
static bool find_link_ends(struct router *router, const struct port *link)
{
	const struct node *ends[] = { port_node(link), cabled_switch(link) };
	unsigned int found = 0;

	for (unsigned int i = 0; i < router->graph.num_vertices; i++) {
		for (unsigned int end = 0; end < ARRAY_SIZE(ends); end++) {
			if (router->graph.vertices[i].node == ends[end]) {
				router->link_ends[end] = i;
				found++;
			}
		}
	}
	return found == ARRAY_SIZE(ends);
}

static int route(const struct node *destination, const struct port *link)
{
	struct router *router = malloc(sizeof(*router));
	int err = router ? graph_build(&router->graph) : -ENOMEM;

	if (err) {
		free(router);
		return err;
	}
	find_strides(router);
	if (link && !find_link_ends(router, link))
		link = NULL;
	for (unsigned int i = 0; !err && i < router->graph.num_vertices; i++)
		if (!destination || router->graph.vertices[i].node == destination)
			err = route_to(router, i, link);
	for (unsigned int i = 0; i < router->graph.num_vertices; i++)
		router->graph.vertices[i].node->lft_top = sm_top_lid();
	fabric_changed();

	graph_free(&router->graph);
	free(router);
	return err;
}

int sm_route_all(void)
{
	return route(NULL, NULL);
}

int sm_route_link(const struct port *link)
{
	const struct port *peer = port_at(link->peer);
	const struct port *end = is_end_port(link) ? link : peer;

	if (!is_end_port(end))
		return route(NULL, link);
	return link_is_up(end) && cabled_switch(end) ? route(cabled_switch(end), NULL) : 0;
}
