/* The machine's own interfaces, under --netdev. Their records and ports follow what the kernel
 * says. */
#pragma once

#include "net/netdev.h"

/* The interfaces that were asked for, in the order of their adapters. */
struct netdev_names {
	u32 count;
	char name[FABRIC_MAX_NETDEVS][NETDEV_NAME_BYTES];
};

/* The command sets this before it starts the daemon. */
extern struct netdev_names netdev_names;

/* What the kernel says of one now. */
struct interface {
	u32 index, mtu;
	u16 type;
	bool is_up, has_carrier;
	u8 mac[6];
	u8 num_addresses; /* those of IPv4 come first */
	struct ip_prefix addresses[NETDEV_ADDRESSES];
};

/* -ENODEV if there is none of that name. */
int interface_read(const char *name, struct interface *interface);

/* In place of eth_install(), for one host that has an adapter for each name. */
int interfaces_install(void);

/* The interface by which the kernel would send to @ip, if it has an adapter; or NULL. */
const struct netdev *interfaces_route(const struct in6_addr *ip);
