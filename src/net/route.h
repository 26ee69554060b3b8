/* Where a packet goes: the cables that it crosses, and where it ends. */
#pragma once

#include "net/fabric.h"
#include "wire/packet.h"

#define ROUTE_MAX_HOPS 64

enum route_end {
	ROUTE_ARRIVED,
	ROUTE_PORT_DOWN, /* @last, or the far end of its cable, is in no state to carry it */
	ROUTE_NO_ENTRY,	 /* the switch that it entered by @last has no route */
	ROUTE_LOOP,
	ROUTE_WRONG_PORT,	/* it reached an adapter's port, @last, that has another address */
	ROUTE_FILTERED_INBOUND, /* by partition enforcement at @last */
	ROUTE_FILTERED_OUTBOUND,
	ROUTE_NO_DATA_VL,    /* @last maps its service level to no virtual lane for data */
	ROUTE_NOT_REQUESTER, /* an answer has arrived, at a port that did not ask */
	/* The rest are Ethernet's. */
	ROUTE_MIXED_FAMILIES, /* RoCE v2 from an IPv4 address to an IPv6 group, or the reverse */
	ROUTE_NO_SOURCE,      /* the sender's entry in the GID table is empty */
	ROUTE_OTHER_RAIL,     /* its MAC is not on this link */
	ROUTE_RAIL_APART,     /* it was routed, but no cables lead to the other rail */
	ROUTE_V1_AT_ROUTER,
	ROUTE_LINK_LOCAL_AT_ROUTER,
	ROUTE_HOP_LIMIT,
};

struct route {
	struct net_addr to;
	u32 first; /* the port that sent it */
	u32 last;  /* the port that takes it (0 of a switch), or where it was lost */
	u8 sl;
	u8 end;
	bool is_remote;		 /* it goes on from @last, over a real network */
	u8 mtu;			 /* the smallest on the way */
	u32 hops;		 /* cables crossed: none if a port sends to itself */
	u32 out[ROUTE_MAX_HOPS]; /* the port that it left by, for each */
};

/* Ends the route at a port. Returns whether the packet has arrived. */
static inline bool route_stop(struct route *route, const struct port *at, enum route_end end)
{
	route->last = port_id(at);
	route->end = end;
	return end == ROUTE_ARRIVED;
}

/* The adapter cannot make the packet, so not even its own QPs get a copy of a multicast. */
static inline bool route_is_never_taken(const struct route *route)
{
	return route->end == ROUTE_NO_SOURCE || route->end == ROUTE_MIXED_FAMILIES;
}

/* Adds packets to the counters along a route, and to the error counter where it ends early. */
void route_count(const struct route *route, u64 packets, u64 bytes);

/* The rule that a packet which did not arrive has broken, for an explanation. */
const char *route_rule(const struct route *route);
