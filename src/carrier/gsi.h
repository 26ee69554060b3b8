/* Datagrams from QP1, which lives in the daemon, to programs' UD QPs. */
#pragma once

#include "ipc/report.h"
#include "wire/packet.h"

/*
 * Hands a MAD that has reached datagram->port to the UD QP that it names, which checks the keys
 * and may drop it. The other direction is REPORT_DATAGRAM.
 */
void gsi_deliver(const struct datagram *datagram);

static inline struct headers gsi_headers(const struct datagram *datagram)
{
	return (struct headers){
		.service = IB_SERVICE_UD,
		.operation = OPERATION_SEND,
		.first = true,
		.last = true,
		.migrated = true,
		.pkey = datagram->pkey,
		.dest_qpn = datagram->dest_qpn,
		.qkey = datagram->qkey,
		.source_qpn = datagram->source_qpn,
	};
}
