/* MADs on their way through the fabric, one packet each. */
#pragma once

#include "ipc/report.h"
#include "mad/mad.h"
#include "net/ib/route.h"

struct mad_packet {
	struct mad_packet *next;
	struct port *from;  /* an adapter's port, or port 0 of a switch */
	struct port *entry; /* on arrival, the port by which it came into the node */
	/* Its headers and payload. .port is where it arrived: port 0, if at a switch. */
	struct datagram datagram;
};

static inline union mad *packet_mad(struct mad_packet *packet)
{
	return (union mad *)packet->datagram.mad;
}

/* Whether @port can send this to that address: 0 or -errno. */
int packet_check(const struct port *port, const struct mad_address *to, const union mad *mad);

/* Queues a packet that packet_check() would pass. Without memory, it is lost. */
void packet_send(struct port *port, const struct mad_address *to, const union mad *mad);

/* Shows a leg of its way to the captures that want it. */
void packet_tap(const struct mad_packet *packet, const struct route *route);

/* Whether an injected fault takes a packet that would arrive now: to lose it, or until later. */
bool packet_meets_fault(struct mad_packet *packet, const struct route *route);

/* Takes a packet to the end of its route, where packet->datagram.port and .entry are set. */
void packet_arrive(struct mad_packet *packet);

/* Hands a packet that has reached QP0 or QP1 to whoever takes it there. */
void packet_receive(struct mad_packet *packet);

/*
 * A directed SMP goes in up to three legs: by LID to a switch, then along the ports that it lists,
 * then by LID again. Its response retraces them.
 */
int directed_check(const struct port *port, const struct umad_smp *smp);
/* The LID that the SMP's way starts or ends with, or IB_LID_PERMISSIVE if it has no such leg. */
u16 directed_first_lid(const struct umad_smp *smp);
u16 directed_last_lid(const struct umad_smp *smp);
/* Whether the directed leg is still to come. */
bool directed_pending(const struct umad_smp *smp);
/* Follows the directed leg from @from, recording the way back. Returns whether it arrives. */
bool directed_route(struct route *route, const struct port *from, struct umad_smp *smp);
