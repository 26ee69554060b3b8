#include "net/eth/forwarding.h"

#include "base/heap.h"
#include "net/change.h"

#include <stdlib.h>
#include <string.h>

/* A distance counts the switches on the way, both ends included. */
#define UNREACHABLE 0

/* Adapters come first among the nodes. */
static u32 first_switch(void)
{
	const struct host *last = host_at(fabric()->num_hosts - 1);

	return last->first_adapter + last->num_adapters;
}

static u32 num_switches(void)
{
	return fabric()->num_nodes - first_switch();
}

static u32 switch_index(const struct node *node)
{
	return node_id(node) - first_switch();
}

static u8 *distances_to(const struct node *leaf)
{
	arena_ref table = load_acquire(&leaf->distances);

	return table ? arena_at(table, num_switches()) : NULL;
}

const struct port *eth_forward(const struct node *at, const struct node *leaf, u64 flow_hash)
{
	const u8 *distances = distances_to(leaf);
	const struct port *best = NULL;
	u64 best_weight = 0;

	if (!distances || distances[switch_index(at)] <= 1)
		return NULL;
	for_each_port(port, at) {
		const struct node *next = eth_next_switch(port);
		u64 weight;

		if (!next || distances[switch_index(next)] + 1 != distances[switch_index(at)])
			continue;
		weight = eth_hash(flow_hash, port_id(port));
		if (weight >= best_weight) {
			best = port;
			best_weight = weight;
		}
	}
	return best;
}

/* The daemon's scratch space, from when it starts to forward. */
static u32 *queue;
static u8 *measured;

static int measure(struct node *leaf)
{
	u32 count = 0;

	if (!leaf->distances)
		store_release(&leaf->distances, heap_alloc(num_switches()));
	if (!leaf->distances)
		return -ENOMEM;
	memset(measured, UNREACHABLE, num_switches());
	measured[switch_index(leaf)] = 1;
	queue[count++] = node_id(leaf);
	for (u32 i = 0; i < count && count < num_switches(); i++) {
		u8 distance = measured[switch_index(node_at(queue[i]))];

		for_each_port(port, node_at(queue[i])) {
			const struct node *next = eth_next_switch(port);

			if (next && distance < UINT8_MAX && !measured[switch_index(next)]) {
				measured[switch_index(next)] = distance + 1;
				queue[count++] = node_id(next);
			}
		}
	}
	memcpy(distances_to(leaf), measured, num_switches());
	return 0;
}

static bool has_host(const struct node *node)
{
	for_each_port(port, node)
		if (port->peer && !node_forwards(port_node(port_at(port->peer))))
			return true;
	return false;
}

/* Distances are right if each is one more than the least of its neighbours'. */
static bool is_settled(const struct node *node, const struct node *leaf)
{
	const u8 *distances = distances_to(leaf);
	unsigned int nearest = UINT8_MAX;

	for_each_port(port, node) {
		const struct node *next = eth_next_switch(port);

		if (next && distances[switch_index(next)])
			nearest = min(nearest, distances[switch_index(next)]);
	}
	return node == leaf || distances[switch_index(node)] == (u8)(nearest + 1);
}

/* In a tree with many paths, few links change any distance. Each end of a link comes here. */
static void follow_link(struct port *port, unsigned int changes)
{
	struct node *node = port_node(port);

	if (!queue || !(changes & PORT_CHANGED_LINK) || !node_forwards(node))
		return;
	if (!node->distances && has_host(node))
		measure(node);
	for (struct node *leaf = node_at(first_switch()); leaf < node_at(fabric()->num_nodes);
	     leaf++)
		if (leaf->distances && !is_settled(node, leaf))
			measure(leaf);
}
DERIVE_FROM_PORT(follow_link);

int eth_forwarding_start(void)
{
	if (!port_is_ethernet(port_at(1)))
		return 0;
	free(queue);
	queue = calloc(num_switches() + 1, sizeof(*queue) + sizeof(*measured));
	if (!queue)
		return -ENOMEM;
	measured = (u8 *)(queue + num_switches());
	for_each_node(node)
		if (node_forwards(node) && has_host(node) && measure(node))
			return -ENOMEM;
	fabric_changed();
	return 0;
}
AT_STARTUP(STARTUP_SUBNET, eth_forwarding_start);
