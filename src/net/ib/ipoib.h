/* IPoIB interfaces, in datagram mode and in the default partition. */
#pragma once

#include "net/netdev.h"

/* For netdevs_create(). The interfaces are ib0, ib1 and so on. */
void ipoib_set_up(struct netdev *netdev);
