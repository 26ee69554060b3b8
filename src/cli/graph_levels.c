/*
 * The tier of each switch: its distance from the leaves. A leaf is not just any switch with a host,
 * since sites cable their subnet managers to spines and cores, and a leaf's own hosts may be off.
 */
#include "cli/graph.h"
#include "topology/hosts.h"

#include <stdlib.h>

/* A switch with no more hosts than this may be there for other switches. */
#define MAX_MANAGERS 2

enum {
	LEAF = 1,
	SPINE,
	CORE
};

struct tier {
	u32 level; /* 0 until the switch has been reached */
	u32 hosts;
	u32 mark; /* the id, plus 1, of the last leaf that has counted it as a neighbour */
	bool is_leaf;
};

/* The switch at the far end of a cable, or NULL. */
static const struct node *next_switch(const struct port *port)
{
	const struct node *peer = port->peer ? port_node(port_at(port->peer)) : NULL;

	return peer && peer->type == NODE_SWITCH ? peer : NULL;
}

/* Returns the most that one switch has. */
static u32 count_hosts(struct tier *tiers)
{
	u32 most = 0;

	for_each_node(node) {
		if (node->host == NO_HOST || describes_aggregation_node(node->description))
			continue;
		for_each_port(port, node) {
			if (next_switch(port)) {
				struct tier *tier = &tiers[node_id(next_switch(port))];

				tier->hosts++;
				most = max(most, tier->hosts);
			}
		}
	}
	return most;
}

/* A breadth-first search from the switches in @queue. */
static void spread(struct tier *tiers, u32 *queue, u32 queued)
{
	for (u32 i = 0; i < queued; i++) {
		for_each_port(port, node_at(queue[i])) {
			const struct node *peer = next_switch(port);

			if (!peer || tiers[node_id(peer)].level)
				continue;
			tiers[node_id(peer)].level = tiers[queue[i]].level + 1;
			queue[queued++] = node_id(peer);
		}
	}
}

static void measure_from_leaves(struct tier *tiers, u32 *queue)
{
	u32 queued = 0;

	for (u32 id = 0; id < fabric()->num_nodes; id++) {
		tiers[id].level = tiers[id].is_leaf ? LEAF : 0;
		if (tiers[id].is_leaf)
			queue[queued++] = id;
	}
	spread(tiers, queue, queued);
}

/* Whether the switches that @node is cabled to are @leaf's, and more than half of them. */
static bool is_cabled_like(struct tier *tiers, const struct node *node, const struct node *leaf)
{
	u32 mark = node_id(leaf) + 1, uplinks = 0, shared = 0;

	for_each_port(port, leaf) {
		if (next_switch(port)) {
			tiers[node_id(next_switch(port))].mark = mark;
			uplinks++;
		}
	}
	for_each_port(port, node) {
		if (next_switch(port) && tiers[node_id(next_switch(port))].mark != mark)
			return false;
		shared += !!next_switch(port);
	}
	return 2 * shared > uplinks;
}

/* Any such leaf is next to each of its neighbours, so one of them is enough to find it. */
static bool is_cabled_like_a_leaf(struct tier *tiers, const struct node *node,
				  const struct node *neighbour)
{
	for_each_port(port, neighbour) {
		const struct node *other = next_switch(port);

		if (other && tiers[node_id(other)].level == LEAF &&
		    is_cabled_like(tiers, node, other))
			return true;
	}
	return false;
}

/* Seen from the full leaves, one with few hosts lies beyond the spines, as a core does. */
static bool is_small_leaf(struct tier *tiers, const struct node *node)
{
	const struct tier *own = &tiers[node_id(node)];
	const struct node *neighbour = NULL;

	if (!own->level)
		return own->hosts;
	if (own->level < CORE)
		return false;
	for_each_port(port, node) {
		neighbour = next_switch(port) ?: neighbour;
		if (neighbour && tiers[node_id(neighbour)].level > own->level)
			return false;
	}
	if (own->hosts > (own->level == CORE ? MAX_MANAGERS : 0))
		return true;
	return neighbour && is_cabled_like_a_leaf(tiers, node, neighbour);
}

static void find_tiers(struct tier *tiers, u32 *queue)
{
	u32 most = count_hosts(tiers);

	for_each_node(node)
		tiers[node_id(node)].is_leaf = 4 * tiers[node_id(node)].hosts > most;
	measure_from_leaves(tiers, queue);
	for_each_node(node)
		tiers[node_id(node)].is_leaf |= is_small_leaf(tiers, node);
	measure_from_leaves(tiers, queue);

	/* What is left is on islands without a host. */
	for_each_node(node) {
		if (node->type != NODE_SWITCH || tiers[node_id(node)].level)
			continue;
		tiers[node_id(node)].level = LEAF;
		queue[0] = node_id(node);
		spread(tiers, queue, 1);
	}
}

int picture_level_switches(struct picture *p)
{
	struct tier *tiers = calloc(fabric()->num_nodes, sizeof(*tiers));
	u32 *queue = calloc(fabric()->num_nodes, sizeof(*queue));
	int err = tiers && queue ? 0 : -ENOMEM;

	if (!err) {
		find_tiers(tiers, queue);
		for_each_node(node)
			if (node->type == NODE_SWITCH)
				p->boxes[own_box(node)].level = tiers[node_id(node)].level;
	}
	free(tiers);
	free(queue);
	return err;
}
