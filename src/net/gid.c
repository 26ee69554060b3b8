/* Reading a port's GID table. */
#include "net/fabric.h"

struct gid_entry port_gid_entry(const struct port *port, unsigned int index)
{
	arena_ref table = load_acquire(&port->gids);

	if (table)
		return ((const struct gid_entry *)arena_at(table,
							   port_gid_table_bytes(port)))[index];
	return (struct gid_entry){
		.gid = { cpu_to_be64(port->subnet_prefix), cpu_to_be64(index ? 0 : port->guid) },
		.type = GID_TYPE_IB,
		.valid = !index || port->subnet_prefix,
	};
}

struct ib_gid port_gid(const struct port *port, unsigned int index)
{
	struct gid_entry entry = port_gid_entry(port, index);

	return entry.valid ? entry.gid : (struct ib_gid){};
}

/*
 * An InfiniBand port also answers to its GUIDs under the link-local prefix. An entry without a GUID
 * is valid to Linux's add_modify_gid(), but is no address of the port.
 */
static bool entry_matches(const struct gid_entry *entry, const struct ib_gid *gid)
{
	if (!entry->valid || entry->gid.guid != gid->guid)
		return false;
	if (entry->type != GID_TYPE_IB)
		return entry->gid.prefix == gid->prefix;
	return gid->guid && (entry->gid.prefix == gid->prefix ||
			     be64_to_cpu(gid->prefix) == IB_DEFAULT_SUBNET_PREFIX);
}

int port_find_gid(const struct port *port, const struct ib_gid *gid)
{
	for (int i = 0; i < port->gid_table_len; i++) {
		struct gid_entry entry = port_gid_entry(port, i);

		if (entry_matches(&entry, gid))
			return i;
	}
	return -ENOENT;
}
