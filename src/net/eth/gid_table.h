/*
 * An Ethernet port's GID table, kept as Linux's cache.c keeps it.
 *
 * Each address of the port's interfaces has a RoCE v1 entry and then a v2 one, in the first slots
 * that are free. The first two slots are for the default GID, which is made from the MAC. A slot
 * whose address has gone is not free while a QP, an AH or an rdma_cm id still holds it: that is how
 * indexes come to move.
 */
#pragma once

#include "net/names.h"
#include "net/netdev.h"

#include <string.h>

#define ROCE_GID_TABLE_LEN 255

static inline struct ib_gid gid_of_ip(const struct in6_addr *ip)
{
	struct ib_gid gid;

	memcpy(&gid, ip, sizeof(gid));
	return gid;
}

static inline struct in6_addr ip_of_gid(const struct ib_gid *gid)
{
	struct in6_addr ip;

	memcpy(&ip, gid, sizeof(ip));
	return ip;
}

/* "127.1.0.2" or "fe80::1". */
struct name ip_name(const struct in6_addr *ip);
struct name roce_gid_name(const struct ib_gid *gid);
/* "127.1.0.2, RoCE v2, on roce0". */
struct name roce_entry_name(const struct gid_entry *entry);

static inline int roce_version(enum gid_type type)
{
	return type == GID_TYPE_ROCE_V2 ? 2 : 1;
}

/* The index of a valid entry, or -ENOENT. @vlan is 0 for the port's own interface. */
int roce_gid_find(const struct port *port, const struct ib_gid *gid, enum gid_type type, u16 vlan);

/* The rest is for the daemon. */

/* Makes the table of @netdev's port, with the default GIDs and those of its addresses. */
int roce_gids_create(const struct netdev *netdev, const struct in6_addr *default_gid);
/* These two tell the port's observers of each entry. A full table takes no more, and is no error.
 */
void roce_gids_add(const struct netdev *netdev, const struct in6_addr *ip);
void roce_gids_delete(const struct netdev *netdev, const struct in6_addr *ip);

/* Lets go of what @hold had, and holds this entry. An InfiniBand port's need no holding. */
void gid_hold(struct gid_hold *hold, const struct port *port, u8 index);
void gid_release(struct gid_hold *hold);
