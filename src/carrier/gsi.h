/* Datagrams from QP1, which lives in the daemon, to programs' UD QPs. */
#pragma once

#include "ipc/report.h"

/*
 * Hands a MAD that has reached datagram->port to the UD QP that it names, which checks the keys
 * and may drop it. The other direction is REPORT_DATAGRAM.
 */
void gsi_deliver(const struct datagram *datagram);
