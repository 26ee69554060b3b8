/* The physical layer: cables, and the training of links. */
#include "net/change.h"
#include "net/counters.h"

DECLARE_TABLE(link_limits);

static bool can_train(const struct port *port)
{
	return port->peer && !port->unplugged && port->phys_state == PHYS_POLLING;
}

/*
 * Each end reports its own width and speed, since the two ends of a cable can disagree in a real
 * cluster's dump. A limit that is enabled at either end holds for both.
 */
static void train_end(struct port *port, const struct port *peer)
{
	port->width = min(port->max_width, min(port->enabled_width, peer->enabled_width));
	port->speed = min(port->max_speed, min(port->enabled_speed, peer->enabled_speed));
	for_each_registered(struct link_limit, limit, link_limits)
		limit->apply(port);
	port->phys_state = PHYS_LINK_UP;
	port->state = port_is_ethernet(port) ? PORT_ACTIVE : PORT_INIT;
}

/* Observers hear of either end only once both have changed. */
static void train(struct port *port)
{
	unsigned int changes =
		PORT_CHANGED_LINK | (port_is_ethernet(port) ? PORT_CHANGED_ACTIVE : 0);
	struct port *peer = port_at(port->peer);

	if (!can_train(port) || !can_train(peer))
		return;
	train_end(port, peer);
	train_end(peer, port);
	port_changed(port, changes);
	port_changed(peer, changes);
}

static unsigned int drop_end(struct port *port)
{
	bool was_active = port->state == PORT_ACTIVE;

	port->state = PORT_DOWN;
	if (port->phys_state != PHYS_DISABLED)
		port->phys_state = PHYS_POLLING;
	counter_add(port, COUNTER_LINK_DOWNED, 1);
	return PORT_CHANGED_LINK | (was_active ? PORT_CHANGED_ACTIVE : 0);
}

static void drop(struct port *port)
{
	struct port *peer = port_at(port->peer);
	unsigned int changes, peer_changes;

	if (!port->peer || port->state == PORT_DOWN)
		return;
	changes = drop_end(port);
	peer_changes = drop_end(peer);
	port_changed(port, changes);
	port_changed(peer, peer_changes);
}

void link_reset(struct port *port)
{
	drop(port);
	train(port);
}

void link_set_plugged(struct port *port, bool plugged)
{
	if (!port->peer)
		return;
	port->unplugged = port_at(port->peer)->unplugged = !plugged;
	if (plugged)
		train(port);
	else
		drop(port);
}

void link_set_enabled(struct port *port, bool enabled)
{
	if (!port->num)
		return;
	port->phys_state = enabled ? PHYS_POLLING : PHYS_DISABLED;
	link_reset(port);
	port_changed(port, PORT_CHANGED_OTHER);
}

static void remove_cable(struct port *port)
{
	drop(port);
	if (port->peer)
		port_at(port->peer)->peer = NO_PORT;
	port->unplugged = false;
}

void link_connect(struct port *a, struct port *b)
{
	remove_cable(a);
	remove_cable(b);
	a->peer = port_id(b);
	b->peer = port_id(a);
	train(a);
}

void link_train_all(void)
{
	for_each_node(node)
		for_each_port(port, node)
			train(port);
}
