/* End ports: those that have a LID, a GUID, an M_Key and a subnet manager. */
#pragma once

#include "net/fabric.h"

/* An adapter's or a router's port, or port 0 of a switch. */
static inline bool is_end_port(const struct port *port)
{
	return (port_node(port)->type == NODE_SWITCH) == !port->num;
}

/* The one that stands for @port. */
static inline struct port *end_port_of(const struct port *port)
{
	return node_port(port_node(port), is_end_port(port) ? port->num : 0);
}
