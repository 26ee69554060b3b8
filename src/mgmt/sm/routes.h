/* The built-in manager's linear forwarding tables. */
#pragma once

#include "net/fabric.h"

/* Neither removes the LIDs of a port that has gone down. */
int sm_route_all(void);
/* Does no more than it must, if all that has changed is the state of one port's link. */
int sm_route_link(const struct port *link);
void sm_unroute(u16 first_lid, unsigned int count);

/* Has a port's routes, which another manager chose, left alone for as long as they deliver. */
void sm_inherit_routes(const struct port *port);
