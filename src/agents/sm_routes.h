/* The built-in manager's linear forwarding tables. */
#pragma once

#include "fabric/fabric.h"

/* Routes the LIDs of one switch and of the end ports on it; or, given NULL, all LIDs. */
int sm_route(const struct node *destination);
void sm_unroute(u16 first_lid, unsigned int count);

/* Has a port's routes, which another manager chose, left alone for as long as they deliver. */
void sm_inherit_routes(const struct port *port);
