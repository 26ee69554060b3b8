/* IPoIB interfaces, in datagram mode and in the default partition. */
#pragma once

#include "net/netdev.h"

/* For the daemon. Gives an adapter's port the next of its host's interfaces: ib0, ib1 and so on. */
int ipoib_add(const struct port *port);
