/* This process's link to the daemon. */
#pragma once

#include "ipc/socket.h"

/*
 * Makes this a process of the fabric, unless it is one: connects, maps the arena and starts the
 * helper thread. Returns -ENODEV if there is no fabric, and -EIO once the daemon has gone.
 */
int link_attach(void);

/* One request, and its reply. */
struct rpc {
	struct rpc_request request;
	struct reply reply;
	const void *data;
	size_t data_size;
	void *reply_data;
	size_t reply_room;
	int fd; /* that came with the reply; or -1 */
};

/* Attaches if need be. Returns the reply's result. */
long link_call(struct rpc *rpc);

/*
 * Has the daemon build this host's sysfs, or update its counters. It does not attach. It fails only
 * if the daemon lacks space or descriptors, when a later call may succeed.
 */
int link_prepare_sysfs(bool counters);

bool link_is_attached(void);
bool link_is_lost(void);

/* For the helper thread. */
struct link_fds {
	int socket, arena, daemon_bell, helper_bell;
};

extern struct link_fds link_fds;

void link_set_lost(void);
