/* Where a packet goes: the forwarding tables, followed hop by hop. */
#pragma once

#include "net/fabric.h"

#define ROUTE_MAX_HOPS 64

/* Passed for a P_Key, it makes the packet an SMP: on VL15, which needs only a trained link. */
#define ROUTE_SMP (-1)

enum route_end {
	ROUTE_ARRIVED,
	ROUTE_PORT_DOWN, /* @last, or the far end of its cable, is in no state to carry it */
	ROUTE_NO_ENTRY,	 /* the switch that it entered by @last has no route */
	ROUTE_LOOP,
	ROUTE_WRONG_LID,	/* it reached an adapter's port, @last, that has another LID */
	ROUTE_FILTERED_INBOUND, /* by partition enforcement at @last */
	ROUTE_FILTERED_OUTBOUND,
};

struct route {
	u32 last; /* the port that takes the packet (0 of a switch), or where it was lost */
	u16 dlid;
	u8 end;
	u8 mtu;			 /* the smallest on the way */
	u32 hops;		 /* cables crossed: none if a port sends to itself */
	u32 out[ROUTE_MAX_HOPS]; /* the port that it left by, for each */
};

/* @from is an adapter's port, or port 0 of a switch. Returns whether the packet arrives. */
bool route_find(struct route *route, const struct port *from, u16 dlid, int pkey);

/* Adds packets to the counters along a route, and to the error counter where it ends early. */
void route_count(const struct route *route, u64 packets, u64 bytes);

/* Says why a packet did not arrive. Returns @text. */
char *route_describe_end(const struct route *route, char *text, size_t size);

/*
 * Sends one packet down a multicast tree, counting it on each cable, and calls @arrive for each
 * adapter port that it reaches. It never comes back to @from.
 */
void route_multicast(const struct port *from, u16 mlid, u16 pkey, u64 bytes,
		     void (*arrive)(const struct port *port, void *arg), void *arg);
