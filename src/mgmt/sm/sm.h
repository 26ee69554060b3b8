/*
 * The built-in subnet manager. It writes the fabric's records directly, and sends no SMPs.
 *
 * Each island (ports that can reach one another) is a subnet of its own. Its manager has a home:
 * port 0 of its first switch or, where two adapters are back to back, the first of the two. An
 * island where a program has set IsSM is left to that program.
 */
#pragma once

#include "base/registry.h"
#include "mgmt/sma/end_port.h"

/* PortInfo's SubnetTimeOut and a path's PacketLifeTime: about a second, as under OpenSM. */
#define SM_SUBNET_TIMEOUT 18

/* Brings the whole fabric up, and from then on follows its changes. */
int sm_start(void);
void sm_stop(void);

/* Many links that change between these two cost one sweep, rather than one each. */
void sm_hold(void);
void sm_release(void);

/* The home of the built-in manager that is in charge of a port, or NULL. */
struct port *sm_home(const struct port *port);
/* The same, as it was before the last sweep. */
struct port *sm_previous_home(const struct port *port);

struct sweep_observer {
	void (*swept)(void);
};

#define AFTER_SWEEP(function)                                               \
	static const struct sweep_observer function##_entry = { function }; \
	REGISTER(sweep_observers, function##_entry)

static inline bool link_is_up(const struct port *port)
{
	return port->peer && port->state != PORT_DOWN;
}

/* The switch at the far end of a port's cable, or NULL. */
static inline struct node *cabled_switch(const struct port *port)
{
	struct node *node = port_node(port_at(port->peer));

	return port->peer && node->type == NODE_SWITCH ? node : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): @it is declared here. */
#define for_each_fabric_port(it) \
	for (struct port *it = port_at(1); it < port_at(fabric()->num_ports); it++)
/* NOLINTEND(bugprone-macro-parentheses) */
