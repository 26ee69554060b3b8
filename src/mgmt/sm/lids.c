#include "mgmt/sm/lids.h"

#include "mgmt/sm/routes.h"
#include "mgmt/sm/sm.h"
#include "net/change.h"
#include "net/ib/forwarding.h"

#include <string.h>

#define LMC_MAX 7

static u32 owners[LFT_ENTRIES];
static u16 top_lid;

struct port *sm_lid_owner(u16 lid)
{
	return lid < LFT_ENTRIES && owners[lid] ? port_at(owners[lid]) : NULL;
}

u16 sm_top_lid(void)
{
	return top_lid;
}

void sm_forget_lids(void)
{
	memset(owners, 0, (top_lid + 1) * sizeof(*owners));
	top_lid = 0;
}

static bool is_available(const struct port *port, unsigned int base)
{
	unsigned int count = port->lmc <= LMC_MAX ? BIT(port->lmc) : 0;

	if (!base || !count || base % count || base + count > LFT_ENTRIES)
		return false;
	for (unsigned int lid = base; lid < base + count; lid++)
		if (owners[lid] && owners[lid] != port_id(port))
			return false;
	return true;
}

/* Returns whether any of the port's LIDs is new to the table. */
static bool claim(const struct port *port)
{
	bool is_new = false;

	for (unsigned int lid = port->lid; lid < port->lid + BIT(port->lmc); lid++) {
		is_new |= !owners[lid];
		owners[lid] = port_id(port);
		top_lid = max(top_lid, lid);
	}
	return is_new;
}

/* A port that is down keeps its LID, to have it again when it comes back. */
static bool may_keep(const struct port *port, u16 lid)
{
	return port_owns_lid(port, lid) && is_available(port, port->lid) &&
	       (sm_home(port) || port->state == PORT_DOWN);
}

static void release_abandoned(void)
{
	for (unsigned int first = 1, lid = 1; first <= top_lid; first = ++lid) {
		while (sm_lid_owner(lid) && !may_keep(sm_lid_owner(lid), lid))
			owners[lid++] = NO_PORT;
		if (lid > first)
			sm_unroute(first, lid - first);
	}
}

struct allocation {
	unsigned int first_free;
	unsigned int assigned, refused;
};

static void assign(struct allocation *all, struct port *port)
{
	unsigned int lid;

	if (!is_end_port(port) || !sm_home(port) || is_available(port, port->lid))
		return;
	if (port->lmc > LMC_MAX)
		port->lmc = 0;
	while (all->first_free < LFT_ENTRIES && owners[all->first_free])
		all->first_free++;
	for (lid = all->first_free; lid < LFT_ENTRIES && !is_available(port, lid); lid++)
		;
	if (lid == LFT_ENTRIES) {
		port->lid = 0;
		all->refused++;
		return;
	}
	port->lid = lid;
	all->assigned += claim(port);
	port_changed(port, PORT_CHANGED_LID);
}

int sm_assign_lids(void)
{
	struct allocation all = { .first_free = 1 };

	release_abandoned();
	for_each_fabric_port(port)
		if (is_end_port(port) && sm_home(port) && is_available(port, port->lid))
			all.assigned += claim(port);

	/* Each host's first port goes first, so that hostN has LID N. */
	for (u32 host = 0; host < fabric()->num_hosts; host++)
		assign(&all, node_port(host_adapter(host_at(host), 0), 1));
	for_each_fabric_port(port)
		assign(&all, port);
	return all.refused ? -ENOSPC : (int)all.assigned;
}
