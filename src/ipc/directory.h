/*
 * The directory: what a program needs to know about hosts even if it never touches RDMA.
 *
 * It is a file in the fabric's folder, so that resolving a name costs no call to the daemon.
 * Programs map it read-only. The daemon rewrites an entry when its port changes.
 */
#pragma once

#include "base/util.h"

#define DIRECTORY_FILE "directory"

/* A host, and the port behind its ib0. */
struct directory_entry {
	u64 subnet_prefix;
	u64 port_guid;
	bool active;
	char name[71];
};

struct directory {
	u32 first_address; /* of host 0, in host byte order; the others follow it */
	u32 num_hosts;
	bool private_ports;
	struct directory_entry hosts[];
};

static inline size_t directory_bytes(u32 num_hosts)
{
	return sizeof(struct directory) + num_hosts * sizeof(struct directory_entry);
}
