/* Routes on InfiniBand: the forwarding tables, followed hop by hop. */
#pragma once

#include "net/route.h"

/* Passed for a P_Key, it makes the packet an SMP: on VL15, which needs only a trained link. */
#define ROUTE_SMP (-1)
/* Passed for a service level, it stands for one that carries data. */
#define ROUTE_ANY_SL 16

/* @from is an adapter's port, or port 0 of a switch. Returns whether the packet arrives. */
bool route_find_on_sl(struct route *route, const struct port *from, u16 dlid, int pkey, u8 sl);

static inline bool route_find(struct route *route, const struct port *from, u16 dlid, int pkey)
{
	return route_find_on_sl(route, from, dlid, pkey, ROUTE_ANY_SL);
}

/* As a link layer's multicast() (net/link_layer.h). */
void route_multicast_on_sl(const struct port *from, u16 mlid, u16 pkey, u8 sl, u64 bytes,
			   void (*arrive)(const struct port *port, void *arg), void *arg);

static inline void route_multicast(const struct port *from, u16 mlid, u16 pkey, u64 bytes,
				   void (*arrive)(const struct port *port, void *arg), void *arg)
{
	route_multicast_on_sl(from, mlid, pkey, ROUTE_ANY_SL, bytes, arrive, arg);
}

/* Says why a packet did not arrive. Returns @text. */
char *route_describe_end(const struct route *route, char *text, size_t size);

/* The port that has a LID, or NULL. */
const struct port *lid_owner(u16 lid);
