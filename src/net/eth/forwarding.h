/*
 * How Ethernet switches forward: along any shortest path of live links.
 *
 * Each switch that has a host knows how far every other switch is from it. The daemon brings those
 * distances up to date as soon as a link changes, as a routing protocol would a moment later.
 */
#pragma once

#include "net/fabric.h"

static inline bool node_forwards(const struct node *node)
{
	return node->host == NO_HOST;
}

/* The switch at the far end of a live link, or NULL. */
static inline const struct node *eth_next_switch(const struct port *port)
{
	const struct node *node = port_node(port_at(port->peer));

	return port->peer && port->state == PORT_ACTIVE && node_forwards(node) ? node : NULL;
}

/*
 * The port by which @at sends a flow towards the switch @leaf; or NULL if no path leads there. A
 * link that fails moves only the flows that were on it.
 */
const struct port *eth_forward(const struct node *at, const struct node *leaf, u64 flow_hash);

static inline u64 eth_hash(u64 hash, u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 32;
}

/* For the daemon, once the links are trained. It does nothing on InfiniBand. */
int eth_forwarding_start(void);
