#include "net/change.h"

#include "base/heap.h"
#include "net/counters.h"
#include "net/netdev.h"

#include <infiniband/verbs.h>
#include <string.h>

#define ALL_PORTS_CAP_MASK                                                       \
	(IBV_PORT_TRAP_SUP | IBV_PORT_SL_MAP_SUP | IBV_PORT_SYS_IMAGE_GUID_SUP | \
	 IBV_PORT_EXTENDED_SPEEDS_SUP | IBV_PORT_CAP_MASK_NOTICE_SUP)
/* A ConnectX lists path migration among the device's flags, and not here. */
#define ADAPTER_CAP_MASK (IBV_PORT_CM_SUP | IBV_PORT_CLIENT_REG_SUP)

DECLARE_TABLE(port_derivers);
DECLARE_TABLE(port_observers);

int fabric_alloc(u32 hosts, u32 nodes, u32 ports)
{
	struct fabric *f = fabric();

	f->generation = 1;
	f->num_hosts = hosts;
	f->num_nodes = nodes;
	f->num_ports = ports + 1;
	f->hosts = heap_alloc(hosts * sizeof(struct host));
	f->nodes = heap_alloc(nodes * sizeof(struct node));
	f->ports = heap_alloc(f->num_ports * sizeof(struct port));
	f->counters = heap_alloc(f->num_ports * sizeof(struct port_counters));
	f->num_netdevs = 1;
	f->netdevs = heap_alloc((f->num_ports + NETDEV_VLANS) * sizeof(struct netdev));
	return f->hosts && f->nodes && f->ports && f->counters && f->netdevs ? 0 : -ENOMEM;
}

void node_init_ports(struct node *node, u32 first_port)
{
	bool is_switch = node->type == NODE_SWITCH;

	node->first_port = first_port;
	for (unsigned int num = 0; num <= node->num_ports; num++) {
		bool internal = is_switch && !num;

		*node_port(node, num) = (struct port){
			.guid = is_switch ? node->guid : node->guid + num,
			.subnet_prefix = IB_DEFAULT_SUBNET_PREFIX,
			.node = node_id(node),
			.cap_mask = ALL_PORTS_CAP_MASK | (is_switch ? 0 : ADAPTER_CAP_MASK),
			.gid_table_len = PORT_GUIDS,
			.num = num,
			.state = internal ? PORT_INIT : PORT_DOWN,
			.phys_state = internal ? PHYS_LINK_UP : PHYS_POLLING,
			.mtu = IBV_MTU_4096,
			.operational_vls = 3,
			.width = 4,
			.max_width = 4,
			.enabled_width = 12,
			.speed = internal ? SPEED_EDR : SPEED_SDR,
			.max_speed = SPEED_EDR,
			.enabled_speed = SPEED_XDR,
		};
	}
}

void fabric_changed(void)
{
	/* Release: a program that sees the new generation sees the change. */
	store_release(&fabric()->generation, fabric()->generation + 1 ?: 1);
}

void port_changed(struct port *port, unsigned int changes)
{
	for_each_registered(struct port_observer, deriver, port_derivers)
		deriver->changed(port, changes);
	if (port->lid != port->announced_lid) {
		port->former_lid = port->announced_lid ?: port->former_lid;
		port->announced_lid = port->lid;
	}
	fabric_changed();
	for_each_registered(struct port_observer, observer, port_observers)
		observer->changed(port, changes);
}

void port_set_state(struct port *port, enum port_state state)
{
	unsigned int changes = PORT_CHANGED_OTHER;

	if (port->state == state)
		return;
	if (port->state == PORT_ACTIVE || state == PORT_ACTIVE)
		changes |= PORT_CHANGED_ACTIVE;
	if (port->state == PORT_DOWN || state == PORT_DOWN)
		changes |= PORT_CHANGED_LINK;
	port->state = state;
	port_changed(port, changes);
}

/* A port gets a table of its own on the first write that differs from the default. */
static int store_table(arena_ref *table, const void *contents, size_t size)
{
	arena_ref ref = *table ?: heap_alloc(size);

	if (!ref)
		return -ENOMEM;
	memcpy(arena_at(ref, size), contents, size);
	store_release(table, ref);
	return 0;
}

int port_set_pkeys(struct port *port, unsigned int first, const u16 *pkeys, unsigned int count)
{
	u16 table[PORT_PKEYS];
	int err;

	if (!range_contains(0, PORT_PKEYS, first, count))
		return -EINVAL;
	for (unsigned int i = 0; i < PORT_PKEYS; i++)
		table[i] = port_pkey(port, i);
	if (!memcmp(table + first, pkeys, count * sizeof(*pkeys)))
		return 0;

	memcpy(table + first, pkeys, count * sizeof(*pkeys));
	err = store_table(&port->pkeys, table, sizeof(table));
	if (!err)
		port_changed(port, PORT_CHANGED_PKEYS);
	return err;
}

int port_store_gids(struct port *port, const struct gid_entry *table)
{
	return store_table(&port->gids, table, port_gid_table_bytes(port));
}
