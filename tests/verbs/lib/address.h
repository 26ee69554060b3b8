/* How to address a port on either link layer, as a portable program does. */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdlib.h>

/* RoCE v2 over IPv4, on a ConnectX. */
#define ROCE_GID_INDEX 3

/* A table that has no RoCE v1, as under --netdev, is half as long. */
static inline int roce_gid_index(void)
{
	return getenv("TEST_ROCE_V2_ONLY") ? ROCE_GID_INDEX / 2 : ROCE_GID_INDEX;
}

struct port_address {
	uint16_t lid;
	union ibv_gid gid; /* all zeros on InfiniBand */
};

static inline bool is_ethernet(struct ibv_context *context)
{
	struct ibv_port_attr port;

	return !ibv_query_port(context, 1, &port) && port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

/* Of port 1. Returns 0 or an errno. */
static inline int port_address_query(struct ibv_context *context, struct port_address *address)
{
	struct ibv_port_attr port;
	int err = ibv_query_port(context, 1, &port);

	*address = (struct port_address){ .lid = err ? 0 : port.lid };
	if (err || port.link_layer != IBV_LINK_LAYER_ETHERNET)
		return err;
	return ibv_query_gid(context, 1, roce_gid_index(), &address->gid) ? EIO : 0;
}

/* Sets the destination, and leaves the rest of @attr as it is. */
static inline void port_address_aim(struct ibv_ah_attr *attr, struct port_address to)
{
	attr->dlid = to.lid;
	attr->port_num = attr->port_num ?: 1;
	if (!to.gid.global.interface_id)
		return;
	attr->is_global = 1;
	attr->grh.dgid = to.gid;
	attr->grh.sgid_index = roce_gid_index();
	attr->grh.hop_limit = attr->grh.hop_limit ?: 64;
}

static inline struct ibv_ah_attr port_address_vector(struct port_address to)
{
	struct ibv_ah_attr attr = {};

	port_address_aim(&attr, to);
	return attr;
}
