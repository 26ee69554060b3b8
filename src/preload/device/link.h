/* This process's link to the daemon. */
#pragma once

#include "ipc/socket.h"

/*
 * Makes this a process of the fabric, unless it is one: connects, and maps the arena. Returns
 * -ENODEV if there is no fabric, and -EIO once the daemon has gone.
 */
int link_attach(void);
/* In the child, after fork(). */
void link_detach(void);

bool link_is_attached(void);
bool link_is_lost(void);
/* Finds out whether the daemon has gone, or the program has closed our way to it. */
bool link_check_lost(void);

/* One request, and its reply. */
struct rpc {
	struct rpc_request request;
	struct reply reply;
	const void *data;
	size_t data_size;
	void *reply_data;
	size_t reply_room;
	int fd;	       /* that came with the reply; or -1 */
	int device_fd; /* of a call on a device file: the descriptor that the program gave */
	int passed_fd; /* goes with the request, if that has REQUEST_HAS_FD */
};

/*
 * Returns the reply's result. The process must be attached, and for a call on a device file it must
 * have its helper thread too: see device_call().
 */
long link_exchange(struct rpc *rpc);

/* One request on a connection of its own, with a copy of @fd unless that is -1. It does not attach.
 */
int link_hand_over(struct rpc_request request, int fd);

/* A new descriptor; or -errno. */
int link_fetch_fd(enum fetch_kind kind, u32 number);

/*
 * Has the daemon build this host's sysfs, or update its counters. It does not attach. It fails only
 * if the daemon lacks space or descriptors, when a later call may succeed.
 */
int link_prepare_sysfs(bool counters);
