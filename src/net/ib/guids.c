#include "net/ib/guids.h"

#include "net/change.h"

static struct gid_entry make_entry(const struct port *port, unsigned int index, u64 alias)
{
	u64 guid = index ? alias : port->guid;

	return (struct gid_entry){
		.gid = { cpu_to_be64(port->subnet_prefix), cpu_to_be64(guid) },
		.type = GID_TYPE_IB,
		.valid = guid || port->subnet_prefix,
	};
}

int port_set_guids(struct port *port, const u64 guids[PORT_GUIDS])
{
	struct gid_entry table[PORT_GUIDS];
	bool same = true;
	int err;

	for (unsigned int i = 0; i < PORT_GUIDS; i++) {
		table[i] = make_entry(port, i, guids[i]);
		same &= table[i].gid.guid == port_gid(port, i).guid;
	}
	if (same)
		return 0;

	err = port_store_gids(port, table);
	if (!err)
		port_changed(port, PORT_CHANGED_GIDS);
	return err;
}

/* The prefix or the port GUID may have changed. */
static void guids_update(struct port *port, unsigned int changes)
{
	struct gid_entry table[PORT_GUIDS];

	if (!(changes & PORT_CHANGED_GIDS) || !port->gids ||
	    port_gid_entry(port, 0).type != GID_TYPE_IB)
		return;
	for (unsigned int i = 0; i < PORT_GUIDS; i++)
		table[i] = make_entry(port, i, be64_to_cpu(port_gid(port, i).guid));
	port_store_gids(port, table);
}
DERIVE_FROM_PORT(guids_update);
