/*
 * The ICRC of RoCE v2, for one who has only a UDP socket.
 *
 * It covers the IP and UDP headers, which the kernel writes and strips. So they are made up again
 * from @net. @packet runs from the BTH to the end of the ICRC.
 */
#pragma once

#include "wire/packet.h"

/* @ip_id is IPv4's identification. The packet must be sent with Don't Fragment. */
void icrc_set(const struct net_header *net, u16 ip_id, u8 *packet, u32 length);

/*
 * A socket cannot see the identification. If it is not @likely_id, the CRC is solved for it, which
 * leaves 16 of its bits as a check.
 */
bool icrc_is_right(const struct net_header *net, u16 likely_id, const u8 *packet, u32 length);
