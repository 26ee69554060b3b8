/* What people call hosts, nodes and ports. */
#pragma once

#include "net/fabric.h"

/* Returned by value, so that a name can be an argument of printf(). It is printable. */
struct name {
	char text[112];
};

/* For the daemon. Finds the switches and routers whose description another of them has too. */
int names_find_repeats(void);

/* What tells a switch from others of its description: "lid:5", or its GUID while it has no LID. */
struct name node_address_name(const struct node *node);
/* "host1 mlx5_0"; or a switch's description in quotes, and then its address if that repeats. */
struct name node_name(const struct node *node);
/* The same, followed by " port 1". */
struct name port_name(const struct port *port);
/* An adapter's host, or else its node_name(). */
struct name node_owner_name(const struct node *node);

/* The name of the host that an adapter belongs to. */
static inline const char *host_of(u32 node)
{
	return host_at(node_at(node)->host)->name;
}

/* Returns the host's id, or -ENOENT. Letter case does not matter. */
int host_find(const char *name);

struct endpoint {
	struct node *node;
	struct port *port; /* NULL if the text names a whole node */
};

/*
 * Reads NODE[:PORT], where NODE is a host name (its first adapter), a node description,
 * "HOST ADAPTER", a GUID or lid:N. On failure it says in @why what is wrong and what the choices
 * are.
 */
int endpoint_parse(const char *text, struct endpoint *found, char *why, size_t why_size);
