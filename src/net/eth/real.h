/*
 * A real network, under --netdev.
 *
 * The fabric is then this machine alone. Each adapter is cabled to one switch, which stands for all
 * that lies beyond the interfaces. A route to another machine ends there, and is marked as remote.
 */
#pragma once

#include "net/fabric.h"
#include "wire/packet.h"

struct route;

static inline bool network_is_real(void)
{
	return fabric()->options.netdev;
}

/* Completes a route that eth_find_route() has begun. */
bool real_find_route(struct route *route, const struct port *from, const struct net_header *net);
