/* An InfiniBand port's GIDs: its subnet's prefix, and each of its GUIDs. For the daemon. */
#pragma once

#include "net/fabric.h"

/* Entry 0 is the port GUID, whatever @guids says. Tells the observers, if anything differs. */
int port_set_guids(struct port *port, const u64 guids[PORT_GUIDS]);
