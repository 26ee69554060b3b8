/*
 * From an IP address to the MAC that frames for it go to, as Linux's addr.c finds it.
 *
 * No packets stand for ARP or neighbour discovery, and nothing is cached: a neighbour answers if a
 * frame would reach it now.
 */
#pragma once

#include "net/link_layer.h"
#include "net/netdev.h"

/* Linux's default, which takes the place of a connected QP's own. */
#define IP_DEFAULT_HOP_LIMIT 64

/* Returns -ETIMEDOUT if nobody would answer, and -ENETUNREACH if IPv6 has no route. */
int eth_find_neighbour(const struct netdev *own, const struct in6_addr *ip, u8 mac[ETH_MAC_BYTES],
		       struct cause *why);

/* An address vector must have a GRH, and name a valid entry: -EINVAL, or -ENODATA if it is empty.
 */
int roce_check_source(const struct port *port, const struct path *av, struct cause *why);

/*
 * ib_resolve_eth_dmac(): checks that, and fills in av->dmac. With @sets_hop_limit, a route that was
 * looked up sets av->hop_limit too.
 */
int roce_resolve(const struct port *port, struct path *av, bool sets_hop_limit, struct cause *why);

/* "; sgid_index 3 (127.1.0.1, RoCE v2, on roce0) would reach it", or the like; or nothing. */
struct advice {
	char text[176];
};

struct advice roce_advise(const struct port *port, const struct ib_gid *dgid);
