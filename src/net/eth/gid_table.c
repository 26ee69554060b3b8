#include "net/eth/gid_table.h"

#include "base/heap.h"
#include "net/change.h"
#include "net/eth/real.h"

#include <arpa/inet.h>
#include <stdio.h>

/* A real network carries only RoCE v2, so its tables are as Soft-RoCE's. */
static int entries_per_address(void)
{
	return network_is_real() ? 1 : 2;
}

static enum gid_type nth_type(int n)
{
	return n + 1 < entries_per_address() ? GID_TYPE_ROCE_V1 : GID_TYPE_ROCE_V2;
}

struct name ip_name(const struct in6_addr *ip)
{
	struct name name;

	inet_ntop(ip_family(ip), ip_family(ip) == AF_INET ? (const void *)&ip->s6_addr32[3] : ip,
		  name.text, sizeof(name.text));
	return name;
}

struct name roce_gid_name(const struct ib_gid *gid)
{
	struct in6_addr ip = ip_of_gid(gid);

	return ip_name(&ip);
}

struct name roce_entry_name(const struct gid_entry *entry)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%.46s, RoCE v%d, on %s",
		 roce_gid_name(&entry->gid).text, roce_version(entry->type),
		 entry->netdev ? netdev_at(entry->netdev)->name : "no interface");
	return name;
}

static struct gid_entry *table_of(const struct port *port)
{
	return arena_at(port->gids, port_gid_table_bytes(port));
}

int roce_gid_find(const struct port *port, const struct ib_gid *gid, enum gid_type type, u16 vlan)
{
	const struct gid_entry *table = table_of(port);

	for (int i = 0; i < port->gid_table_len; i++)
		if (load_acquire(&table[i].valid) && table[i].type == type &&
		    table[i].vlan == vlan && ib_gid_equal(&table[i].gid, gid))
			return i;
	return -ENOENT;
}

static void fill(struct gid_entry *entry, const struct netdev *netdev, const struct ib_gid *gid,
		 enum gid_type type)
{
	*entry = (struct gid_entry){
		.gid = *gid,
		.netdev = netdev_id(netdev),
		.vlan = netdev->vlan,
		.type = type,
	};
	/* Release: pairs with the acquire in roce_gid_find(). */
	store_release(&entry->valid, true);
}

/* Returns whether the table has changed. */
static bool add(const struct netdev *netdev, const struct in6_addr *ip, enum gid_type type)
{
	const struct port *port = port_at(netdev->port);
	struct gid_entry *table = table_of(port);
	struct ib_gid gid = gid_of_ip(ip);

	if (roce_gid_find(port, &gid, type, netdev->vlan) >= 0)
		return false;
	for (int i = entries_per_address(); i < port->gid_table_len; i++) {
		if (!table[i].valid && !table[i].holders) {
			fill(&table[i], netdev, &gid, type);
			return true;
		}
	}
	return false;
}

int roce_gids_create(const struct netdev *netdev, const struct in6_addr *default_gid)
{
	struct port *port = port_at(netdev->port);
	struct ib_gid gid = gid_of_ip(default_gid);

	port->gid_table_len = ROCE_GID_TABLE_LEN;
	port->gids = heap_alloc(port_gid_table_bytes(port));
	if (!port->gids)
		return -ENOMEM;
	for (int i = 0; i < entries_per_address(); i++)
		fill(&table_of(port)[i], netdev, &gid, nth_type(i));
	for_each_netdev_address(address, netdev)
		for (int i = 0; i < entries_per_address(); i++)
			add(netdev, &address->ip, nth_type(i));
	return 0;
}

void roce_gids_add(const struct netdev *netdev, const struct in6_addr *ip)
{
	for (int i = 0; i < entries_per_address(); i++)
		if (add(netdev, ip, nth_type(i)))
			port_changed(port_at(netdev->port), PORT_CHANGED_GIDS);
}

/* An entry keeps its GID, so that an explanation can say what it was. */
void roce_gids_delete(const struct netdev *netdev, const struct in6_addr *ip)
{
	struct port *port = port_at(netdev->port);
	struct ib_gid gid = gid_of_ip(ip);

	for (int i = 0; i < entries_per_address(); i++) {
		int index = roce_gid_find(port, &gid, nth_type(i), netdev->vlan);

		if (index < entries_per_address())
			continue;
		store_release(&table_of(port)[index].valid, false);
		table_of(port)[index].netdev = NO_NETDEV;
		port_changed(port, PORT_CHANGED_GIDS);
	}
}

void gid_hold(struct gid_hold *hold, const struct port *port, u8 index)
{
	gid_release(hold);
	if (!port_is_ethernet(port))
		return;
	*hold = (struct gid_hold){ port_id(port), index };
	table_of(port)[index].holders++;
}

void gid_release(struct gid_hold *hold)
{
	if (hold->port)
		table_of(port_at(hold->port))[hold->index].holders--;
	*hold = (struct gid_hold){};
}
