/* The sweep: which islands are ours, and what each change to a port calls for. */
#include "mgmt/sm/sm.h"

#include "base/log.h"
#include "mgmt/sm/lids.h"
#include "mgmt/sm/routes.h"
#include "net/change.h"

#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

/* In place of a home: the island has a manager that a user started. */
#define FOREIGN UINT32_MAX

/*
 * By port: its island's home or FOREIGN, and NO_PORT while it is down; now and before this sweep.
 */
static u32 *homes, *old_homes;
static u32 *island;
static bool held; /* changes call for no sweep: one is under way, or will follow */

DECLARE_TABLE(sweep_observers);

static struct port *home_in(const u32 *map, const struct port *port)
{
	u32 home = map ? map[port_id(port)] : NO_PORT;

	return home && home != FOREIGN ? port_at(home) : NULL;
}

struct port *sm_home(const struct port *port)
{
	return home_in(homes, port);
}

struct port *sm_previous_home(const struct port *port)
{
	return home_in(old_homes, port);
}

/* On an adapter, IsSM always belongs to the program that holds issmN. */
static bool has_foreign_manager(const struct port *port)
{
	return port->num && is_end_port(port) && port->cap_mask & IBV_PORT_SM;
}

static void join(const struct port *port, u32 home, u32 *size)
{
	if (!homes[port_id(port)]) {
		homes[port_id(port)] = home;
		island[(*size)++] = port_id(port);
	}
}

static void explore(const struct port *home)
{
	bool foreign = false;
	u32 size = 0;

	join(home, port_id(home), &size);
	for (u32 i = 0; i < size; i++) {
		const struct port *port = port_at(island[i]);

		foreign |= has_foreign_manager(port);
		join(end_port_of(port), port_id(home), &size);
		if (link_is_up(port))
			join(port_at(port->peer), port_id(home), &size);
		if (!port->num)
			for_each_port(external, port_node(port))
				if (link_is_up(external))
					join(external, port_id(home), &size);
	}
	for (u32 i = 0; foreign && i < size; i++)
		homes[island[i]] = FOREIGN;
}

static void find_islands(void)
{
	u32 *spare = old_homes;

	old_homes = homes;
	homes = memset(spare, 0, fabric()->num_ports * sizeof(*homes));
	for_each_node(node)
		if (node->type == NODE_SWITCH && !homes[node->first_port])
			explore(node_port(node, 0));
	for_each_fabric_port(port)
		if (link_is_up(port) && !homes[port_id(port)])
			explore(port);
}

static bool is_taken_over(const struct port *port)
{
	return sm_home(port) && old_homes[port_id(port)] == FOREIGN;
}

/* Returns whether any island changed hands. */
static bool inherit_routes(void)
{
	bool any = false;

	for_each_fabric_port(port) {
		if (is_end_port(port) && is_taken_over(port)) {
			sm_inherit_routes(port);
			any = true;
		}
	}
	return any;
}

static void unroute_lost_ports(void)
{
	for_each_fabric_port(port)
		if (port->state == PORT_DOWN && sm_previous_home(port) &&
		    sm_lid_owner(port->lid) == port)
			sm_unroute(port->lid, BIT(port->lmc));
}

static void mark_home(struct port *port)
{
	static const u16 full_member = IB_PKEY_DEFAULT;
	bool is_home = sm_home(port) == port;

	/* Another manager's partitions stay, but limited members must be able to reach the SA. */
	if (is_home && ib_pkeys_match(port_pkey(port, 0), full_member))
		port_set_pkeys(port, 0, &full_member, 1);
	if (!port->num && is_home != !!(port->cap_mask & IBV_PORT_SM)) {
		port->cap_mask ^= IBV_PORT_SM;
		port_changed(port, PORT_CHANGED_OTHER);
	}
}

static void configure_end_port(struct port *port, const struct port *home)
{
	unsigned int changes = is_taken_over(port) ? PORT_CHANGED_REREGISTER : 0;

	if (port->sm_lid != home->lid || port->sm_sl)
		changes |= PORT_CHANGED_SM;
	port->sm_lid = home->lid;
	port->sm_sl = 0;
	port->subnet_timeout = SM_SUBNET_TIMEOUT;
	if (changes)
		port_changed(port, changes);
}

static void activate_switch_ports(void)
{
	for_each_fabric_port(port)
		if (sm_home(port) && !is_end_port(port))
			port_set_state(port, PORT_ACTIVE);
}

static void activate_end_ports(void)
{
	for_each_fabric_port(port) {
		if (!is_end_port(port))
			continue;
		mark_home(port);
		if (sm_home(port) && port->lid) {
			configure_end_port(port, sm_home(port));
			port_set_state(port, PORT_ACTIVE);
		}
	}
}

/* @link is the port whose link has changed, or NULL if anything may have. */
static int sweep(const struct port *link)
{
	int new_lids, err;

	held = true;
	find_islands();
	new_lids = sm_assign_lids();
	if (new_lids < 0)
		log_error("the fabric needs more than the %u LIDs that a subnet has",
			  IB_LID_UNICAST_MAX);
	unroute_lost_ports();
	/* Links, then routes, then end ports: traffic uses each the moment that it is there. */
	activate_switch_ports();
	err = inherit_routes() || new_lids || !link ? sm_route_all() : sm_route_link(link);
	if (err)
		log_error("cannot route the fabric: %s", strerror(-err));
	activate_end_ports();
	for_each_registered(struct sweep_observer, observer, sweep_observers)
		observer->swept();
	held = false;
	return new_lids < 0 ? new_lids : err;
}

static void sm_port_changed(struct port *port, unsigned int changes)
{
	bool was_foreign = homes && homes[port_id(port)] == FOREIGN;

	if (!homes || held)
		return;
	/* Each end of a link reports its change, and one sweep will do. */
	if (changes & PORT_CHANGED_LINK && port->peer && link_is_up(port) != !!homes[port_id(port)])
		sweep(port);
	if ((changes & PORT_CHANGED_CAP_MASK && has_foreign_manager(port) != was_foreign) ||
	    (changes & PORT_CHANGED_LID && sm_home(port)))
		sweep(NULL);
}
ON_PORT_CHANGE(sm_port_changed);

void sm_hold(void)
{
	held = true;
}

void sm_release(void)
{
	held = false;
	if (homes)
		sweep(NULL);
}

int sm_start(void)
{
	if (!fabric()->options.builtin_sm)
		return 0;
	homes = calloc(fabric()->num_ports, sizeof(*homes));
	old_homes = calloc(fabric()->num_ports, sizeof(*old_homes));
	island = calloc(fabric()->num_ports, sizeof(*island));
	if (homes && old_homes && island)
		return sweep(NULL);
	sm_stop();
	return -ENOMEM;
}
AT_STARTUP(STARTUP_SUBNET, sm_start);

void sm_stop(void)
{
	free(homes);
	free(old_homes);
	free(island);
	homes = old_homes = island = NULL;
	sm_unroute(0, sm_top_lid() + 1);
	sm_forget_lids();
}
