/*
 * Hosts' network interfaces. A link layer makes them, and keeps them in step with their ports.
 *
 * The records are in the arena, and again in the directory (net/directory.h), under the same ids.
 */
#pragma once

#include "net/fabric.h"
#include "net/ip.h"

#define NETDEV_NAME_BYTES 16
#define NETDEV_HARDWARE_BYTES 20
#define NETDEV_ADDRESSES 16
/* In the whole fabric. */
#define NETDEV_VLANS 1024

struct netdev {
	char name[NETDEV_NAME_BYTES];
	u32 index;	/* ifindex: unique within the host */
	u32 host, port; /* NO_PORT once it has been removed */
	u32 next;	/* of the same host; or NO_NETDEV */
	/* The loopback address at which the kernel carries its sockets, whatever they were bound
	 * to. */
	struct in_addr carried_at;
	u16 rail; /* its port's place among the host's (net/ip_plan.h) */
	u16 type; /* ARPHRD_INFINIBAND, say */
	u16 mtu;
	u16 tx_queue_len;
	u16 pkey;
	u16 vlan;     /* its id, on a VLAN interface; else 0 */
	bool is_down; /* by order: its addresses then do not count */
	bool carrier;
	u8 hardware_len;
	u8 hardware[NETDEV_HARDWARE_BYTES], broadcast[NETDEV_HARDWARE_BYTES];
	u8 num_addresses;
	struct ip_prefix addresses[NETDEV_ADDRESSES];
};

/* All zeros for none. */
struct ip_route {
	const struct netdev *netdev;
	const struct ip_prefix *source;
	u8 length; /* of the prefix that matched */
	bool by_gateway;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): @it is declared here. */
#define for_each_netdev_address(it, netdev)                    \
	for (const struct ip_prefix *it = (netdev)->addresses; \
	     !(netdev)->is_down && it < (netdev)->addresses + (netdev)->num_addresses; it++)

#define for_each_netdev(it, host) \
	for (struct netdev *it = host_netdev(host); it; it = netdev_at(it->next))
/* NOLINTEND(bugprone-macro-parentheses) */

/* These need no arena, so they serve the directory's records too. */

/* The first address of a family, or NULL. */
const struct ip_prefix *netdev_address(const struct netdev *netdev, int family);
/* IFF_UP and the like. */
unsigned int netdev_flags(const struct netdev *netdev);
bool netdev_has_address(const struct netdev *netdev, const struct in6_addr *ip);
/* The one with the longest prefix, of @netdev's routes to @ip. */
struct ip_route netdev_route(const struct netdev *netdev, const struct in6_addr *ip);
/* Replaces @best if that one is longer; or as long, and saves the gateway. */
void netdev_improve_route(struct ip_route *best, const struct netdev *netdev,
			  const struct in6_addr *ip);
bool netdev_has_gateway_to(const struct netdev *netdev, const struct in6_addr *ip);
/* The address that a packet for @ip would come from; or NULL if it has none of that family. */
const struct ip_prefix *netdev_source(const struct netdev *netdev, const struct in6_addr *ip);
/* The interface that has @ip, among @count records from id 0 on; or NULL. */
const struct netdev *netdev_search(const struct netdev *all, u32 count, const struct ip_plan *plan,
				   const struct in6_addr *ip);

/* NULL for NO_NETDEV. */
static inline struct netdev *netdev_at(u32 id)
{
	return id ? (struct netdev *)(arena_base + arena_offset(fabric()->netdevs)) + id : NULL;
}

static inline u32 netdev_id(const struct netdev *netdev)
{
	return netdev - netdev_at(1) + 1;
}

/* A host's first interface, whose address its name resolves to. */
static inline struct netdev *host_netdev(u32 host)
{
	return netdev_at(host_at(host)->first_netdev);
}

/* Each of these returns NULL if there is none. */

/* The interface, of any host, that has @ip. */
const struct netdev *netdev_with_address(const struct in6_addr *ip);
const struct netdev *netdev_with_index(u32 host, u32 index);
/* The port's own, and no VLAN. */
const struct netdev *netdev_of_port(const struct port *port);

/*
 * For the daemon. Gives every adapter's port an interface, with an index, a rail and the addresses
 * that @set_up adds, which is the link layer's. Host N's first interface has the id N + 1.
 */
void netdevs_create(void (*set_up)(struct netdev *netdev));

/* For the daemon, and for VLANs. Gives a copy of @new an id and an index; NULL if there is no room.
 */
struct netdev *netdev_add(const struct netdev *new);
void netdev_remove(struct netdev *netdev);
