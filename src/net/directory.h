/*
 * The directory: what a program needs to know about hosts even if it never touches RDMA.
 *
 * It is a file in the fabric's folder, so that resolving a name costs no call to the daemon.
 * Programs map it read-only. It has copies of the arena's records of hosts and of interfaces, and
 * the daemon rewrites an interface's when its port changes.
 */
#pragma once

#include "net/netdev.h"

#define DIRECTORY_FILE "directory"

struct directory {
	struct ip_plan ip;
	u32 num_hosts, num_netdevs;
	u32 room; /* for interfaces, since VLANs come later */
	bool private_ports;
	struct host hosts[]; /* and then the interfaces */
};

static inline struct netdev *directory_netdevs(const struct directory *directory)
{
	return (struct netdev *)&directory->hosts[directory->num_hosts];
}

static inline size_t directory_bytes(u32 num_hosts, u32 room)
{
	return sizeof(struct directory) + num_hosts * sizeof(struct host) +
	       room * sizeof(struct netdev);
}
