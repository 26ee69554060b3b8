/* The daemon's side of lanes (carrier/udp/lane.h): making them, and handing them out. */
#pragma once

#include "carrier/udp/lane.h"
#include "ipc/report.h"

/*
 * As record_alloc(), but with a number that is hard to guess. A QP's names a lane of @process,
 * which gets one with its first CQ or QP. Returns NULL if there is no room for either.
 */
void *lanes_alloc_record(enum record_type type, u32 node, u32 process);
u32 lanes_random(void);

/* For FETCH_RECEIVER and FETCH_SENDER. The descriptor stays ours. */
int lanes_find_fd(enum fetch_kind kind, u32 number);

/* Makes an adapter's interface join a multicast group, or leave it. */
int lanes_set_membership(u32 node, const struct ib_gid *group, bool is_member);

/* Sends a MAD from QP1 of @node to another machine. */
void lanes_send_mad(u32 node, const struct datagram *datagram);
/* Whether the network has lately refused such MADs for @to; and if so, why. */
bool lanes_mads_were_refused(u32 node, const struct ib_gid *to, struct cause *why);
